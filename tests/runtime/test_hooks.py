"""A hook takes, or the run says that it did not."""

import ast
import sys
from pathlib import Path

import pytest
from support import REPOSITORY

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
