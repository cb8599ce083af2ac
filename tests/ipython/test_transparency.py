"""A cell behaves exactly as it would without the magic."""

import re

import pytest
from support.commands import write_notebook


def observed(kernel, cell):
    ran = kernel.run(cell)
    others = [shown for shown in ran.displays if shown not in ran.cards]
    return ran.status, ran.ename, ran.evalue, ran.stdout, ran.stderr, ran.results, others


@pytest.mark.parametrize(
    "body",
    [
        "out = src.head(1)\nlen(out)",
        "out = src.head(1)\nlen(out);",
        "out = src.head(1)\nlen(out);  # quiet",
        "out = src.head(1)\nout",
        "'only a string'",
        "import sys\nprint('to stdout')\nprint('to stderr', file=sys.stderr)\ndisplay(src)",
        "import asyncio\nawait asyncio.sleep(0)\nout = src.tail(1)\nout.qty.item()",
        "word = 'fig'\n!echo {word}\nlines = !echo a\nlines",
        "%env UNUSED=1\nwhere = %pwd\nwhere == __import__('os').getcwd()",
        "    out = src.head(1)\n    len(out)",
        "from __future__ import annotations\ndef f(x: Undefined): return 1\nf(0)",
        "def f():\n    global made\n    made = 5\nf()\n[made + n for n in range(2)]",
        "text = '''\n%%ubunye_task inner\n'''\ntext",
        "import random, numpy as np\nrandom.seed(1); np.random.seed(1)\nrandom.random(), np.random.rand()",
        "out = src.head(1)\n{}['gone']",
        "import sys; sys.exit(3)",
        "%nosuchmagic",
        "pwd",
    ],
)
def test_a_body_shows_and_returns_the_same(kernel, body):
    plain = observed(kernel, body)
    assert observed(kernel, f"%%ubunye_task t\n{body}") == plain
    assert kernel.receipt["status"] == ("success" if plain[0] == "ok" else "error")


def test_the_namespace_gains_only_what_the_body_binds(kernel):
    visible = "sorted(n for n in globals() if not __import__('re').fullmatch(r'_i?\\d+', n))"
    before = kernel.value(visible)
    kernel.task("out = src.head(1)")
    assert set(kernel.value(visible)) ^ set(before) == {"out"}


def test_the_last_expression_is_shown_once_and_sets_the_underscore(kernel):
    assert kernel.task("out = src.head(3)\nlen(out)").results == ["3"]
    assert kernel.value("_") == 3


def test_recording_draws_no_random_numbers(kernel):
    state = "[hash(random.getstate()), int(np.random.get_state()[2])]"
    kernel.ok("import random, numpy as np")
    before = kernel.value(state)
    kernel.task("out = src.head(1)")
    assert kernel.value(state) == before


def test_an_input_is_freed_when_the_body_deletes_it(kernel):
    kernel.ok("import weakref; alive = weakref.ref(src)")
    assert kernel.task("out = src.copy()\ndel src\nalive() is None").results == ["True"]
    assert kernel.names("inputs") == ["src"]
    assert kernel.names("outputs") == ["out", "display 1"]


def test_an_awaiting_cell_is_recorded(kernel):
    kernel.task("import asyncio\nawait asyncio.sleep(0)\nout = src.tail(1)")
    assert kernel.dataset("outputs", "out")["row_count"] == 1


def test_a_traceback_has_the_same_frames_and_line_numbers(kernel):
    body = "\n\n\n\ndef f():\n    return {}['gone']\nout = src.head(1)\nf()"
    plain, task = (kernel.run(first + body).traceback for first in ("pass", "%%ubunye_task t"))
    assert re.sub(r"In\[\d+\]", "", task) == re.sub(r"In\[\d+\]", "", plain)
    assert "----> 8 f()" in task
    assert kernel.receipt["error"] == "KeyError at line 6"


def test_debug_opens_in_the_failed_frame(kernel):
    kernel.run("%%ubunye_task t\ndef f(divisor):\n    return 1 / divisor\nf(0)")
    ran = kernel.run("%debug", answers=["p ('seen', divisor)", "q"])
    assert "('seen', 0)" in ran.stdout


def test_input_reaches_the_body(kernel):
    assert kernel.run("%%ubunye_task t\ninput('name? ')", answers=["fig"]).results == ["'fig'"]


def test_an_error_stops_run_all(kernel):
    failed, later = kernel.run_all("%%ubunye_task t\nout = src.head(1)\n{}['gone']", "print(1)")
    assert failed.ename == "KeyError"
    assert later.status == "aborted"
    assert kernel.receipt["status"] == "error"
    assert kernel.receipt["outputs"] == []
    assert failed.card.startswith("✗ t · failed: KeyError at line 3")


def test_an_interrupt_leaves_an_interrupted_receipt_and_a_usable_kernel(kernel):
    cell = "%%ubunye_task t\nimport time\nprint('asleep', flush=True)\nwhile True: time.sleep(0.05)"
    stopped, later = kernel.run_all(cell, "print(1)", interrupt_on="asleep")
    assert stopped.ename == "KeyboardInterrupt"
    assert later.status == "aborted"
    assert kernel.receipt["status"] == "interrupted"
    assert "first run" in kernel.task("out = src").card


def test_an_interrupt_during_an_await_does_too(kernel):
    cell = "%%ubunye_task t\nimport asyncio\nprint('asleep', flush=True)\nwhile True: await asyncio.sleep(0.05)"
    assert kernel.run(cell, interrupt_on="asleep").status == "error"
    assert kernel.receipt["status"] == "interrupted"


SLOW_TO_HASH = """
import time, uuid
class Slow(uuid.UUID):
    def __str__(self):
        print("hashing", flush=True)
        while True: time.sleep(0.05)
slow = lambda: pd.DataFrame({"v": [Slow(int=1)]})
frame = slow()
"""


@pytest.mark.parametrize(("body", "ran"), [("out = slow()", True), ("out = frame.head(0)", False)])
def test_an_interrupt_during_hashing_fails_the_cell(kernel, body, ran):
    kernel.ok(SLOW_TO_HASH)
    stopped, later = kernel.run_all(f"%%ubunye_task t\n{body}", "print(1)", interrupt_on="hashing")
    assert stopped.status == "error"
    assert later.status == "aborted"
    assert stopped.traceback == "Interrupted while the task was being recorded."
    assert kernel.receipt["status"] == "interrupted"
    assert kernel.value("'out' in globals()") == ran


def test_a_syntax_error_is_reported_as_usual_and_claims_no_later_cell(kernel):
    ran = kernel.run("%%ubunye_task t\nout = = 1")
    assert ran.ename == "SyntaxError"
    assert "line 2" in ran.traceback
    assert kernel.ok("out = src").cards == []
    assert kernel.receipts() == []


@pytest.mark.parametrize("magic", ["%%time", "%%capture shown", "%%prun -q"])
@pytest.mark.parametrize("layout", ["{magic}\n%%ubunye_task t", "%%ubunye_task t\n{magic}"])
def test_another_cell_magic_works_above_and_below(kernel, magic, layout):
    head = layout.format(magic=magic)
    for _ in range(2):
        ran = kernel.ok(f"{head}\nprint('hello')\nout = src")
        assert kernel.names("inputs") == ["src"]
        is_hidden = head.endswith("%%capture shown")
        assert kernel.names("outputs") == (["out"] if is_hidden else ["out", "print 1"])
    assert "hello" in (kernel.value("shown.stdout") if "capture" in magic else ran.stdout)
    assert ("Wall time" in ran.stdout) == (magic == "%%time")

    kernel.run(f"{head}\nout = src\n1 / 0")
    assert [receipt["status"] for receipt in kernel.receipts()] == ["success", "success", "error"]


@pytest.mark.parametrize(
    "head",
    [
        "%%timeit\n%%ubunye_task t",
        "%%ubunye_task t\n%%time --no-raise-error",
        "%%time --no-raise-error\n# ubunye: task t",
    ],
)
def test_a_magic_that_would_repeat_the_task_or_hide_its_error_is_refused(kernel, head):
    assert "cannot go with this magic" in kernel.run(f"{head}\nout = src").stderr
    assert kernel.receipts() == []


def test_tasks_in_a_notebook_that_a_task_runs_are_recorded_too(kernel):
    inner = ["%%ubunye_task first\na = src.head(1)", "%%ubunye_task second\nb = a"]
    write_notebook(kernel.folder / "inner.ipynb", *inner)
    kernel.task("%run inner.ipynb", "outer")
    recorded = {
        r["task_name"]: (r["status"], [o["name"] for o in r["outputs"]]) for r in kernel.receipts()
    }
    assert recorded == {
        "outer": ("success", ["a", "b"]),
        "first": ("success", ["a"]),
        "second": ("success", ["b"]),
    }


def test_run_cell_magic_records_and_fails_like_a_typed_cell(kernel):
    kernel.ok("get_ipython().run_cell_magic('ubunye_task', 't', 'out = src.head(2)')")
    assert kernel.dataset("outputs", "out")["row_count"] == 2
    assert kernel.run("get_ipython().run_cell_magic('ubunye_task', 't', '1 / 0')").status == "error"
