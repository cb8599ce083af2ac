"""A hook takes, or the run says that it did not."""

import ast
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import REPOSITORY

import ubunye_core
from ubunye_core.plugins.integrations import Calls, Integration
from ubunye_core.runtime import hooks

BROKEN_SDK = "import openai; del openai._base_client.AsyncAPIClient\nreal = pd.read_csv.__code__"


@pytest.mark.parametrize(
    "replacement",
    [
        "functools.partial(pd.read_csv, sep=',')",
        "(lambda real: lambda *a, **k: real(*a, **k))(pd.read_csv)",
    ],
)
def test_a_reader_that_the_user_replaced_is_still_recorded(new_kernel, replacement):
    kernel = new_kernel()
    Path("a.csv").write_text("n\n1\n")
    kernel.ok(f"import functools\npd.read_csv = {replacement}")
    kernel.task("out = pd.read_csv('a.csv')")
    Path("a.csv").write_text("n\n2\n")
    assert "a.csv has changed" in kernel.ok("%ubunye status").card


def test_an_sdk_that_cannot_be_patched_does_not_touch_a_pandas_task(new_kernel):
    kernel = new_kernel()
    kernel.ok(BROKEN_SDK)
    assert "first run" in kernel.task("out = src.head(2)").card
    assert "failed_hooks" not in kernel.receipt
    assert kernel.value("pd.read_csv.__code__ is real")


def test_a_task_that_uses_it_says_so_and_is_not_fresh(new_kernel):
    kernel = new_kernel()
    kernel.ok(BROKEN_SDK)
    assert "could not watch: openai" in kernel.task("client = openai.OpenAI(api_key='k')").card
    assert "unknown" in kernel.ok("%ubunye status").card


@pytest.mark.parametrize("setting", ["UBUNYE_LLM_MODE=replay", "UBUNYE_LLM_MAX_USD=1"])
def test_under_a_replay_or_a_limit_its_body_does_not_run(new_kernel, setting):
    kernel = new_kernel()
    kernel.ok(f"%env {setting}\n{BROKEN_SDK}")
    ran = kernel.run("%%ubunye_task t\nprint('ran'); client = openai.OpenAI(api_key='k')")
    assert "neither replayed nor limited" in ran.traceback
    assert ran.stdout == ""


def test_a_pandas_cell_loads_nothing_that_records_spark_or_models(new_kernel):
    kernel = new_kernel()
    kernel.task("out = src.head(2)\nout.to_csv('out.csv')")
    loaded = kernel.value("list(__import__('sys').modules)")
    assert "ubunye_core.adapters.pandas.listener" in loaded
    assert "ubunye_core.adapters.spark.tracker" not in loaded
    assert "ubunye_core.adapters.llm.ledger" not in loaded


def test_the_traceback_of_our_own_fault_is_printed_only_on_request(new_kernel):
    kernel = new_kernel()
    kernel.ok(
        "import logging; logging.basicConfig(level='INFO')\n"
        "import ubunye_core.runtime.run as run; run.record_outputs = lambda *given: 1 / 0"
    )
    quiet = kernel.task("out = src.head(2)")
    assert "UBUNYE_DEBUG=1" in quiet.card
    assert quiet.stderr == ""
    kernel.ok("%env UBUNYE_DEBUG=1")
    assert "ZeroDivisionError: division by zero" in kernel.task("out = src.head(2)").stderr


def test_the_patcher_needs_only_the_standard_library():
    tree = ast.parse((REPOSITORY / "ubunye_core/runtime/patching.py").read_text())
    nodes = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {(getattr(n, "module", None) or n.names[0].name).partition(".")[0] for n in nodes}
    assert names <= sys.stdlib_module_names


def test_a_writer_that_cannot_be_patched_leaves_the_others_recorded(new_kernel):
    kernel = new_kernel()
    kernel.ok("pd.DataFrame.to_feather = lambda self, path: None")
    kernel.task("src.to_pickle('a.pkl')")
    assert kernel.names("outputs") == ["a.pkl"]
    assert kernel.receipt["failed_hooks"] == ["pandas"]


def test_a_task_that_starts_in_another_thread_makes_no_hook_seem_failed(new_kernel):
    kernel = new_kernel()
    kernel.ok(
        "import threading, time, ubunye_core\n"
        "from ubunye_core.runtime import cell, hooks\n"
        "patch, unread = hooks._patch_module, cell.CellBody.unread_inputs\n"
        "patching = threading.Event()\n"
        "other = threading.Thread(target=ubunye_core.task('other', quiet=True)(lambda: None))\n"
        "def slow_patch(module):\n"
        "    patching.set(); time.sleep(0.3); patch(module)\n"
        "def start_other(body):\n"
        "    hooks._patch_module = slow_patch; other.start(); patching.wait()\n"
        "    return unread(body)\n"
        "cell.CellBody.unread_inputs = start_other"
    )
    kernel.task("out = src.head(2)")
    assert "failed_hooks" not in kernel.receipts()[0]


def test_a_users_module_named_like_a_library_is_no_failed_hook(new_kernel):
    kernel = new_kernel()
    Path("delta.py").write_text("STEP = 1")
    kernel.ok("import delta")
    kernel.task("text = open('delta.py').read()")
    assert "failed_hooks" not in kernel.receipt


def test_a_missing_file_with_brackets_in_its_name_is_not_several_files(kernel):
    kernel.task("try:\n    pd.read_csv('cache[v2].csv')\nexcept OSError:\n    out = src.head(1)")
    assert "several" not in str(kernel.receipt["untracked"])
    assert kernel.receipt["status"] == "success"


def test_a_run_interrupted_as_it_ends_keeps_its_source_for_refresh(new_kernel):
    kernel = new_kernel()
    kernel.ok(
        "from ubunye_core.inference.block import Block\n"
        "real = Block.dependencies\n"
        "def interrupted(block):\n"
        "    Block.dependencies = real\n"
        "    raise KeyboardInterrupt\n"
        "Block.dependencies = interrupted"
    )
    kernel.run("%%ubunye_task t\nout = src.head(2)")
    assert kernel.receipt["status"] == "interrupted"
    kernel.ok("%ubunye refresh")
    assert kernel.receipt["status"] == "success"


def test_a_decorated_task_does_not_keep_its_frames_alive(kernel):
    kernel.ok(
        "import weakref, ubunye_core\n"
        "@ubunye_core.task('t')\n"
        "def top(rows):\n"
        "    rows.to_csv('a.csv')\n"
        "    return rows.head(1)\n"
        "result = weakref.ref(top(src))\n"
        "is_freed = result() is None"
    )
    assert kernel.value("is_freed")


def test_an_object_whose_class_cannot_be_hashed_does_not_stop_recording(kernel):
    kernel.ok("class Meta(type):\n    __eq__ = type.__eq__\nodd = Meta('Odd', (), {})()")
    kernel.task("out = src.head(2)")
    assert kernel.receipt["status"] == "success"


def test_a_reader_that_another_library_maps_over_paths_is_recorded(kernel):
    kernel.ok("import numpy as np\nsrc.to_csv('a.csv')")
    kernel.task("np.vectorize(pd.read_csv, otypes=[object])(['a.csv']);")
    assert kernel.names("inputs") == ["a.csv"]


def test_a_plugins_value_that_allows_no_weak_reference_is_recorded(new_kernel):
    kernel = new_kernel()
    kernel.ok(
        "from collections import namedtuple\n"
        "from ubunye_core.plugins import registry, values\n"
        "class Points(values.ValueAdapter):\n"
        "    name, classes, content = 'point', ['__main__.Point'], list\n"
        "registry._specific_adapters().append(Points())\n"
        "Point = namedtuple('Point', 'x y')\n"
        "here = Point(1, 2)"
    )
    kernel.task("there = here._replace(x=3)")
    assert kernel.names("inputs") == ["here"]
    assert kernel.names("outputs") == ["there"]


def test_two_threads_in_one_task_object_each_end_their_own_run():
    shared, entered, ended = ubunye_core.task("t"), threading.Event(), threading.Event()

    def other():
        with shared as run:
            entered.set()
            ended.wait(60)
            run.output("out", pd.DataFrame({"n": [2]}))
        return run.receipt

    with ThreadPoolExecutor(1) as pool:
        with shared as first:
            second = pool.submit(other)
            entered.wait(60)
        status = first.receipt.status
        ended.set()
    assert status == "success"
    assert [output.name for output in second.result().outputs] == ["out"]


@pytest.fixture
def observe(monkeypatch):
    """Watches the given calls alone, and gives a list of the calls that were seen."""

    @contextmanager
    def watch(calls):
        declared = {calls.module: [(Integration(calls.module, [calls]), calls)]}
        monkeypatch.setattr(hooks, "_by_module", lambda: declared)
        seen = []
        with hooks.watching(seen.append):
            assert hooks.failed_integrations() == []
            yield seen

    return watch


def test_a_native_method_is_recorded_and_then_put_back(observe):
    real, array = vars(np.ndarray)["tofile"], np.arange(3)
    with observe(Calls("write", "numpy:ndarray", "tofile")) as seen:
        array.tofile("a.txt", sep=",")
    (call,) = seen
    assert call.receiver is array
    assert call.arguments[call.parameters[0]] == "a.txt"
    assert call.arguments["sep"] == Path("a.txt").read_text()[1] == ","
    assert vars(np.ndarray)["tofile"] is real


def test_a_native_function_sees_its_callers_variables(observe):
    duckdb, rows = pytest.importorskip("duckdb"), pd.DataFrame({"n": [1, 2]})
    with observe(Calls("read", "duckdb", "sql")) as seen:
        assert duckdb.sql("select sum(n) from rows").fetchall() == [(rows.n.sum(),)]
    assert len(seen) == 1


@pytest.mark.skipif(sys.version_info < (3, 11), reason="a bare raise puts the frames back")
def test_the_error_of_a_native_function_has_no_frame_of_ours(observe):
    with (
        observe(Calls("write", "numpy:ndarray", "tofile")),
        pytest.raises(FileNotFoundError) as raised,
    ):
        np.arange(3).tofile("missing/a.txt")
    assert len(raised.traceback) == 1
