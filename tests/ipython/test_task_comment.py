"""`# ubunye: task NAME`, in a real kernel and under a real ruff."""

from pathlib import Path

import pytest
from support.commands import program, write_notebook

from ubunye_nb.notebooks.files import code_cells


@pytest.mark.parametrize(
    "head",
    [
        "# ubunye: task t --version 2",
        "#ubunye:task t --version 2  # noqa: E501",
        "# why\n\n# Ubunye: Task t --version 2\r\n# how",
        "# ubunye: task t --version 2\n%%time",
        "# ubunye: task t --version 2\n# how\n\n%%time",
        "%%time\n# ubunye: task t --version 2",
    ],
)
def test_the_comment_is_the_same_task_as_the_magic(kernel, head):
    kernel.task("out = src[src.qty > 2]", "t --version 2")
    ran = kernel.ok(f"{head}\nout = src[src.qty > 2]")
    by_magic, by_comment = kernel.receipts()
    assert "same as last run" in ran.card
    for key in ("task_path", "version", "code_hash"):
        assert by_comment[key] == by_magic[key]
    assert kernel.names("inputs") == ["src"]


def test_it_works_above_capture_and_bash(kernel):
    assert kernel.ok("# ubunye: task a\n%%capture\nout = src\nprint('hidden')").stdout == ""
    assert "out" in kernel.names("outputs")
    assert kernel.ok("# ubunye: task b\n%%bash\necho $((6 * 7))").stdout == "42\n"
    assert kernel.run("# ubunye: task c\n%%bash\nexit 3").status == "error"
    outcomes = [(receipt["task_name"], receipt["status"]) for receipt in kernel.receipts()]
    assert outcomes == [("a", "success"), ("b", "success"), ("c", "error")]


def test_it_works_above_sql(new_kernel):
    pytest.importorskip("sql")
    kernel = new_kernel(PLOOMBER_STATS_ENABLED="false", PLOOMBER_VERSION_CHECK_DISABLED="true")
    kernel.ok("%load_ext sql\n%sql sqlite:///shop.db\n%sql create table t as select 1 n")
    kernel.ok(cell := "# ubunye: task shown\n%%sql\nselect * from t")
    kernel.ok("%sql insert into t values (2)")
    assert "cause: input shop.db:t" in kernel.ok(cell).card
    assert kernel.receipt["outputs"][-1]["row_count"] == 2


@pytest.mark.parametrize(
    ("cell", "phrase"),
    [
        ("# ubunye: tsak t\nprint('ran')", "Write `# ubunye: task NAME`"),
        ("# ubunye task t\nprint('ran')", "Write `# ubunye: task NAME`"),
        ("## ubuyne: task t\nprint('ran')", "Write `# ubunye: task NAME`"),
        ("# ubunye: task\nprint('ran')", "needs a name"),
        ("# ubunye: task t --verison 2\nprint('ran')", "--version"),
        ("# ubunye: task t", "has no code"),
        ("print('ran')\n# ubunye: task t\nout = src", "top of a cell"),
        ("!echo it's ran\nout = src  # ubunye: task t", "top of a cell"),
        ("%%bash\n# ubunye: task t\necho ran", "top of a cell"),
        ("# ubunye: task a\n# ubunye: task b\nprint('ran')", "one task"),
        ("# ubunye: task a\n%%ubunye_task b\nprint('ran')", "one task"),
        ("%%ubunye_task a\n%%time\nprint('ran')\n# ubunye: task b\nout = src", "one task"),
    ],
)
def test_a_near_miss_is_one_line_and_nothing_runs(kernel, cell, phrase):
    failed, later = kernel.run_all(cell, "print(1)")
    assert (failed.status, later.status) == ("error", "aborted")
    assert failed.stdout == failed.traceback == ""
    (message,) = failed.stderr.splitlines()
    assert phrase in message
    assert kernel.receipts() == []


def test_the_comment_inside_a_string_or_a_written_file_is_left_alone(kernel):
    kernel.ok('text = """\n# ubunye: task x\n"""  # ubunye records this')
    assert kernel.value("text") == "\n# ubunye: task x\n"
    kernel.ok("%%writefile job.py\n# ubunye: task x\nout = 1")
    assert (kernel.folder / "job.py").read_text() == "# ubunye: task x\nout = 1\n"
    assert kernel.receipts() == []


def test_a_comment_that_came_too_early_for_the_extension_says_so(kernel):
    kernel.ok("%unload_ext ubunye_nb")
    ran = kernel.ok("# ubunye: task t\n%load_ext ubunye_nb\nout = src")
    assert "cell of its own" in ran.stderr
    assert kernel.receipts() == []


def test_a_stale_task_is_refreshed(kernel):
    kernel.run_all("# ubunye: task a\nbig = src[src.qty > 2]", "# ubunye: task b\nn = len(big)")
    kernel.ok("# ubunye: task a\nbig = src[src.qty > 6]")
    assert "stale" in kernel.run("%ubunye status").card
    kernel.ok("%ubunye refresh")
    assert kernel.value("n") == 1


def test_ruff_keeps_the_imports_that_only_tasks_use_and_the_line_at_the_top():
    cells = [
        "import math\nimport os",
        "# ubunye: task a\nimport sys\nimport json\nout=pd.Series([math.pi, json, sys])",
        "# ubunye: task b\n%%sql\nselect * from t",
    ]
    write_notebook("a.ipynb", *cells)
    checked = program("ruff", "check", "--isolated", "--fix", "--select", "F401,I", "a.ipynb")
    assert checked.code == program("ruff", "format", "--isolated", "a.ipynb").code == 0
    first, imports, task, query = code_cells(Path("a.ipynb"))
    assert "import pandas" in first
    assert imports == "import math"
    assert task.startswith("# ubunye: task a\nimport json\nimport sys\n\nout = pd")
    assert query == cells[2]
