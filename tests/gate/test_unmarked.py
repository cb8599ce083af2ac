"""Notebooks with no line of ours, run in real kernels, and judged against their run before."""

import json
from pathlib import Path

import nbformat
import pytest
from support.commands import write_notebook, write_unmarked
from support.kernel import stored_receipts

START = "import pandas as pd\ndf = pd.DataFrame({'shop': list('abab'), 'units': [1, 2, 3, 4]})"


@pytest.fixture
def gate(cli):
    """Run the old cells and the new ones, and return the gate's exit code and findings."""

    def run(old, new, *flags, write=write_unmarked, **options):
        for cells in (old, new):
            write("a.ipynb", *cells, **options)
            assert (ran := cli("run", "a.ipynb")).code == 0, ran
        return cli("gate", "--json", *flags)

    return run


def failures(done):
    found = (f for task in done.json["tasks"] for f in task["findings"])
    return {f["output"]: f["detail"] for f in found if f["status"] != "ok"}


# Each is the cells before an edit, and after it.
HARMLESS = {
    "rename": (
        ["a1 = df.units * 2", "a2 = a1.sum()"],
        ["doubled = df.units * 2", "total = doubled.sum()"],
    ),
    "names that trade places": (
        ["b = df.head(3)\nb2 = b.units.cumsum()"],
        ["b0 = df.head(3)\nb = b0.units.cumsum()"],
    ),
    "split": (
        ["c = df.copy()\nc.units.max()\nc['twice'] = c.units * 2\nprint(c.twice.sum())"],
        ["c = df.copy()\nc.units.max()", "c['twice'] = c.units * 2", "print(c.twice.sum())"],
    ),
    "merge": (
        ["d = df[df.units > 1]\nd.head()", "d = d.assign(one=1)", "d.describe()"],
        ["d = df[df.units > 1]\nd.head()\nd = d.assign(one=1)\nd.describe()"],
    ),
    "move cells that reuse a name": (
        ["e = df.units.min()", "e = df.units.max()"],
        ["e = df.units.max()", "e = df.units.min()"],
    ),
    "insert": ([], ["## Notes", "df.tail(1)", "fresh = len(df) + 100"]),
    "extract a function": (
        ["low, high = 10, 20\nprint('low', low)\nprint('high', high)"],
        ["def say(word, n):\n    print(word, n)", "say('low', 10)\nsay('high', 20)"],
    ),
    "inline": (["g = df.units.std()\nprint(round(g, 2))"], ["print(round(df.units.std(), 2))"]),
    "another intermediate": (
        ["h = df.assign(spare=1)", "h.units.median()"],
        ["h = df.assign(spare=2)", "h.units.median()"],
    ),
    "an unused constant goes": (["UNUSED = 12345"], []),
    "a file is renamed": (["df.to_csv('old.csv')"], ["df.to_csv('new.csv')"]),
}


@pytest.mark.parametrize("ids", [False, True])
def test_harmless_edits_pass_with_no_warning(gate, cli, ids):
    # With ids, the edits also leave most cells under another cell's id.
    old, new = ([START, *(c for pair in HARMLESS.values() for c in pair[n])] for n in (0, 1))
    done = gate(old, new, ids=ids)
    assert failures(done) == {}
    assert done.code == 0
    text = cli("gate").out
    assert "a2 → total" in text
    assert len(text.splitlines()) <= 6


@pytest.mark.parametrize(("total", "code"), [("sum(reversed(c))", 0), ("sum(c[1:])", 1)])
def test_a_display_that_is_moved_and_reworded_is_still_compared(gate, total, code):
    start = "a = [0.1, 0.2, 0.3]\nb = sorted(a)\nc = b[:]"
    done = gate([start, "total = sum(c)\ntotal"], [f"{start}\namount = {total}\namount"])
    assert done.code == code


CHANGED = {
    "a": (["a = df.units.sum()"], ["a = df.units.sum() + 1"]),
    "swapped": (["swapped, other = df.shape"], ["other, swapped = df.shape"]),
    "kept": (["kept = df.units.mean()"], ["was = df.units.mean()\nkept = was * 2"]),
    "anew": (["named = df.units.prod() * 7"], ["anew = df.units.prod() * 8"]),
    "peeked": (["peeked = df * 3\npeeked.head(1)"], ["peeked = df.head(3) * 3\npeeked.head(1)"]),
    "reworked": (["reworked = df * 5"], ["reworked = df * 5", "reworked = reworked.tail(2)"]),
    "glanced": (["seen = df * 9\nseen.head(1)"], ["glanced = df.head(2) * 9\nglanced.head(1)"]),
    "gone": (["gone = df.units.var()"], []),
    "out.csv": (["df.to_csv('out.csv')"], ["df.to_csv('out.csv')", "df.head(1).to_csv('out.csv')"]),
}


def test_each_changed_result_fails_under_the_cell_that_was_edited(gate):
    old, new = ([START, *(c for pair in CHANGED.values() for c in pair[n])] for n in (0, 1))
    done = gate(old, new)
    assert done.code == 1
    assert failures(done).keys() == {*CHANGED, "other"}
    causes = {r["output"]: g["roots"] for g in done.json["causes"] for r in g["results"]}
    assert [root.partition(":")[0] for root in causes["a"]] == ["cell 2"]


# Each is the cells before an edit and after it, under a heading of its own.
ONLY_SHOWN = {
    "swapped prints": (
        ["x, y = 1, 2", "print(x > y)\nprint(x < y)"],
        ["x, y = 2, 1", "print(x > y)\nprint(x < y)"],
    ),
    "an alert": (
        ["top = 9", "if top > 10:\n    print('alert')"],
        ["top = 11", "if top > 10:\n    print('alert')"],
    ),
    "a ranking in a loop": (
        ["r = [30, 10]", "for n in r:\n    display(n)"],
        ["r = [10, 30]", "for n in r:\n    display(n)"],
    ),
    "merged and changed": (["z = len('a')\nz", "print(0)"], ["z = len('ab')\nz\nprint(0)"]),
}


def test_a_change_that_only_shows_in_what_is_displayed_fails(gate):
    old, new = (
        [cell for name, pair in ONLY_SHOWN.items() for cell in (f"## {name}", *pair[side])]
        for side in (0, 1)
    )
    tasks = gate(old, new).json["tasks"]
    assert {task["heading"] for task in tasks if not task["ok"]} == ONLY_SHOWN.keys()


def test_a_change_is_traced_through_other_cells_to_the_one_that_was_removed(gate):
    cells = [START, "df = df[df.units > 1]", "mid = df.units * 2", "## Total", "total = mid.sum()"]
    done = gate(cells, [cells[0], *cells[2:]])
    (cause,) = done.json["causes"]
    assert cause["roots"] == ["the base's cell 2: removed"]
    assert [result["output"] for result in cause["results"]] == ["total"]
    assert [(t["cell"], t["heading"]) for t in done.json["tasks"] if not t["ok"]] == [(4, "Total")]


def test_a_setting_is_blamed_for_the_text_that_it_changes(gate):
    def cells(digits):
        return [
            f"import pandas as pd\npd.set_option('display.precision', {digits})",
            "print(pd.Series([1 / 3]))",
        ]

    done = gate(cells(2), cells(4))
    assert done.code == 1
    assert "pandas.set_option changed" in done.json["causes"][0]["roots"]


def test_unseeded_random_numbers_warn_until_an_edit_reaches_them(gate, cli):
    def cells(scale):
        return ["import random", f"drawn = random.random() * {scale}", "twice = drawn * 2"]

    done = gate(cells(1), cells(1))
    assert done.code == 0
    assert "volatile" in failures(done)["twice"]
    write_unmarked("a.ipynb", *cells(2))
    assert cli("run", "a.ipynb").code == 0
    assert cli("gate").code == 2


def test_marked_tasks_that_are_renamed_or_merged_pass_and_a_bump_excuses_what_follows(gate, cli):
    def cells(name, merged, floor=1, flags=""):
        first, second = "kept = df[df.units > 0]", "kept = kept.assign(one=1)"
        middle = [f"{first}\n{second}"] if merged else [first, second]
        tasks = [f"%%ubunye_task step{n}\n{code}" for n, code in enumerate(middle)]
        top = f"%%ubunye_task {name}{flags}\n{name} = df[df.units > {floor}]"
        return [START, *tasks, top, f"%%ubunye_task count\ntotal = {name}.units.sum()"]

    done = gate(cells("big", False), cells("large", True), write=write_notebook)
    assert (done.code, failures(done)) == (0, {})
    assert cli("lineage", "export", "-o", "receipts").code == 0
    write_notebook("a.ipynb", *cells("large", True, 2, " --version 0.2.0"))
    assert cli("run", "a.ipynb").code == 0
    done = cli("gate")
    assert done.code == 0, done
    assert "total" in done.out
    assert "version 0.1.0 → 0.2.0" in done.out
    assert "left out 1 unmarked cell" in done.out
    assert cli("gate", "--all-cells").code == 2

    assert cli("gate", "--baseline", "receipts").code == 1
    accepted = cli("accept", "--baseline", "receipts")
    assert "total" in accepted.out
    assert cli("gate", "--baseline", "receipts").code == 0


def test_recording_leaves_the_cells_their_text_line_numbers_and_magics(cli):
    cells = [
        "%load_ext ubunye_nb\n%reload_ext ubunye_nb",
        "%%time\nx = 1",
        "%%bash\necho hi",
        "# only a comment",
    ]
    write_unmarked(
        "a.ipynb",
        *cells,
        "print(In[2])",
        "\nimport sys\nsys._getframe().f_lineno",
        "1 / 0",
        "y = x + 1",
    )
    notebook = json.loads(Path("a.ipynb").read_text())
    notebook["cells"][6]["metadata"]["tags"] = ["raises-exception"]
    Path("a.ipynb").write_text(json.dumps(notebook))
    for _ in range(2):
        assert "ran 7 cells" in cli("run", "a.ipynb", "-o", "out.ipynb").out
    shown = [cell.outputs for cell in nbformat.read("out.ipynb", 4).cells]
    assert (shown[0], shown[2][0].text) == ([], "hi\n")
    assert shown[4][0].text == "get_ipython().run_cell_magic('time', '', 'x = 1\\n')\n"
    assert shown[5][0].data["text/plain"] == "2"
    assert {r["cell"]["number"] for r in stored_receipts(".")} == {1, 2, 3, 5, 6, 7, 8}
    assert cli("gate").code == 0


def test_a_cell_that_escapes_recording_fails_the_run(cli):
    write_unmarked("a.ipynb", "get_ipython().ast_transformers.clear()", "x = 1")
    done = cli("run", "a.ipynb")
    assert done.code == 1
    assert "Cell 2 was not recorded" in done.err
