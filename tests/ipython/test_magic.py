"""The `%%ubunye_task` line, the extension's life, and `%ubunye`."""

import json
import sys

import pytest
from support.commands import program, record
from support.kernel import stored_receipts, stored_text


@pytest.mark.parametrize(
    ("line", "phrase"),
    [
        ("", "needs a name"),
        ("t --verison 2", "--version"),
        ("t --version", "requires an argument"),
        ("t --version soon", "not a version"),
        ("t --hash md5", "rows-x1"),
        ("t --var region", "NAME=VALUE"),
        ("t --var mode=PROD", "--profile"),
        ("t --var 'a=b", "never closed"),
        ("two words", "extra argument"),
        ("../up", "'..'"),
        ("a/b/c/d", "too many parts"),
        ("what?", "'?'"),
        ("NUL", "Windows"),
    ],
)
def test_a_usage_error_is_one_line_and_nothing_runs(kernel, line, phrase):
    failed, later = kernel.run_all(f"%%ubunye_task {line}\nprint('ran')", "print(1)")
    assert failed.status == "error"
    assert later.status == "aborted"
    assert failed.stdout == ""
    assert failed.traceback == ""
    (message,) = failed.stderr.splitlines()
    assert phrase in message
    assert kernel.receipts() == []


@pytest.mark.parametrize(
    ("cell", "phrase"),
    [
        ("%%ubunye_task t\n\n", "has no code"),
        ("x = 1\n%%ubunye_task t\nprint('ran')", "top of a cell"),
        ("%%ubunye_task a\nprint('ran')\n%%ubunye_task b\nout = src", "one task"),
        ("%%ubunye_task a\n%%ubunye_task b\nprint('ran')", "one task"),
    ],
)
def test_a_misplaced_line_says_where_it_goes(kernel, cell, phrase):
    ran = kernel.run(cell)
    assert ran.status == "error"
    assert ran.stdout == ""
    assert phrase in ran.stderr


@pytest.mark.parametrize(
    "head",
    [
        "# why\n%%ubunye_task t",
        "\n\n%%ubunye_task t",
        "%%ubunye_task t  # it's fine",
        "%%ubunye_task\tt\r",
    ],
)
def test_comments_and_blank_lines_around_the_line_are_fine(kernel, head):
    kernel.ok(f"{head}\nout = src")
    assert kernel.receipt["task_path"] == "notebooks/default/t"
    assert kernel.names("outputs") == ["out"]


def test_the_line_inside_a_string_is_left_alone(kernel):
    kernel.ok('text = """\n%%ubunye_task x\n"""')
    assert kernel.value("text") == "\n%%ubunye_task x\n"
    assert kernel.receipts() == []


def test_flags_reach_the_receipt_and_the_body_as_typed(kernel):
    kernel.ok("lot = 7; import ubunye_core")
    line = r'sales/日次/t --version 1.10 -dt 2026-11-01 --profile PROD --var note="bin {lot} $lot" --var at=C:\x#1'
    kernel.task("seen = dict(ubunye_core.variables())\nout = src", line)
    expected = {"dt": "2026-11-01", "mode": "PROD", "note": "bin {lot} $lot", "at": r"C:\x#1"}
    receipt = kernel.receipt
    assert receipt["variables"] == kernel.value("seen") == expected
    assert receipt["task_path"] == "sales/日次/t"
    assert receipt["version"] == "1.10"
    assert receipt["profile"] == "PROD"
    assert "only while a task runs" in kernel.run("ubunye_core.variables()").evalue


def test_in_adds_an_input_and_out_replaces_the_outputs(kernel):
    kernel.ok("other = src.tail(1)")
    kernel.task("a = src.head(2)\n_b = a.head(1)", "t --in other --out _b")
    assert kernel.names("inputs") == ["other", "src"]
    assert kernel.names("outputs") == ["_b"]


@pytest.mark.parametrize(
    ("flag", "phrase", "stdout"),
    [
        ("--in scr", "no variable scr before the cell runs. Did you mean src?", ""),
        ("--in pd", "its type is module", ""),
        ("--out uot", "no variable uot after the cell. Did you mean out?", "ran\n"),
    ],
)
def test_a_missing_declared_frame_fails_the_cell_in_one_line(kernel, flag, phrase, stdout):
    failed, later = kernel.run_all(f"%%ubunye_task t {flag}\nprint('ran')\nout = src", "print(1)")
    assert failed.status == "error"
    assert later.status == "aborted"
    assert failed.stdout == stdout
    (message,) = failed.traceback.splitlines()
    assert phrase in message
    assert kernel.receipt["status"] == "error"


def test_hash_flags_and_quiet(kernel):
    assert kernel.task("out = src", "t --hash rows-v1 --no-hash-inputs --quiet").displays == []
    assert kernel.dataset("outputs", "out")["hash_method"] == "rows-v1"
    assert kernel.dataset("inputs", "src")["data_hash"] is None


def test_an_exceptions_message_stays_out_of_the_store_and_the_card(kernel):
    kernel.ok("src['email'] = 'someone@example.org'")
    ran = kernel.run("%%ubunye_task t\nsrc.email.astype(int)")
    assert "someone@example.org" in ran.traceback
    assert "someone" not in stored_text(kernel.folder) + ran.html


def test_a_store_that_cannot_be_written_does_not_stop_the_cell(kernel):
    (kernel.folder / ".ubunye").write_text("in the way")
    ran = kernel.task("out = src.head(1)\nlen(out)", "t --quiet")
    assert ran.results == ["1"]
    assert "no receipt: cannot write" in ran.card


def test_the_receipt_is_saved_as_running_before_the_body(kernel):
    ran = kernel.task("!cat .ubunye/lineage/*/*/*/*.json")
    assert json.loads(ran.stdout)["status"] == "running"
    assert [receipt["status"] for receipt in kernel.receipts()] == ["success"]


def test_reload_records_once_into_the_same_store_and_unload_leaves_nothing(new_kernel, project):
    kernel = new_kernel()
    shell = "get_ipython()"
    hooks = (
        f"dict(transformers=len({shell}.input_transformers_cleanup),"
        f"entry_point=hasattr({shell}, 'ubunye_task'),"
        f"callbacks=[f.__module__ for each in {shell}.events.callbacks.values() for f in each],"
        f"magics=[sorted(m for m in kind if 'ubunye' in m) for kind in {shell}.magics_manager.magics.values()])"
    )
    loaded = kernel.value(hooks)
    (project / "sub").mkdir()
    kernel.ok("%cd -q sub\n%reload_ext ubunye_nb\n%load_ext ubunye_nb")
    assert kernel.value(hooks) == loaded
    kernel.task("out = src")
    assert len(stored_receipts(project)) == 1

    kernel.ok("%unload_ext ubunye_nb")
    unloaded = kernel.value(hooks)
    assert unloaded["transformers"] == loaded["transformers"] - 1
    assert not unloaded["entry_point"]
    assert unloaded["magics"] == [[], []]
    assert unloaded["callbacks"] == [m for m in loaded["callbacks"] if not m.startswith("ubunye")]
    assert "not found" in kernel.run("%%ubunye_task t\nout = src").stderr


def test_help_lists_the_flags(kernel):
    assert "--no-hash-inputs" in kernel.value(
        "get_ipython().find_cell_magic('ubunye_task').__doc__"
    )


def test_a_terminal_shows_the_card_as_one_line_of_text():
    cell = "%%ubunye_task t\nimport pandas as pd\nout = pd.DataFrame({'a': [1]})"
    ran = program(sys.executable, "-m", "IPython", "--ext", "ubunye_nb", "-c", cell)
    assert "✓ t · out 1 row · first run" in ran.out


def test_loading_imports_no_data_library():
    check = "import sys; print(sorted({'pandas', 'numpy', 'pyarrow'} & set(sys.modules)))"
    assert program(sys.executable, "-m", "IPython", "--ext", "ubunye_nb", "-c", check).out.endswith(
        "[]\n"
    )


def test_the_line_magic_gates_this_kernels_tasks_and_stops_run_all(new_kernel):
    record("elsewhere", fail=True)
    kernel = new_kernel()
    for _ in range(2):
        kernel.task("out = src")
    assert "The gate passes: 1 result compared" in kernel.ok("%ubunye gate").card
    assert "elsewhere" in kernel.ok("%ubunye lineage list").html
    assert len(json.loads(kernel.ok("%ubunye lineage list -t t --json").stdout)) == 2
    assert "lineage" in kernel.ok("%ubunye --help").stdout

    kernel.task("out = src.head(1)")
    failed, later = kernel.run_all("%ubunye gate", "print(1)")
    assert failed.status == "error"
    assert later.status == "aborted"
    assert "task t: 1 line of code edited\n  └ out  4 -> 1 row: 3 rows removed" in failed.card
    assert kernel.run("%ubunye gate -t tt").traceback == "No task matches tt. Did you mean t?"
