"""Badges, reruns, edits and completions, on what a real kernel recorded."""

import pytest

from ubunye_core.model.errors import UbunyeError
from ubunye_core.store import Store
from ubunye_nb.server.edits import as_task, bumped
from ubunye_nb.server.listing import Filter
from ubunye_nb.server.notebook import OpenCell, OpenNotebook

A = "%%ubunye_task a\nbase = src[src.qty > 2].copy()"
B = "# ubunye: task b\nout = base.head(2)"


def opened(kernel, *sources):
    cells = [OpenCell(str(number), source) for number, source in enumerate(sources)]
    return OpenNotebook(Store(kernel.folder), kernel.folder / "a.ipynb", cells)


def states(kernel, *sources):
    return [found.row.badge.state for found in opened(kernel, *sources).rows(Filter())]


@pytest.mark.parametrize(
    ("edited", "expected"),
    [
        (A, ["same", "same"]),
        (f"{A}  # a remark", ["same", "same"]),
        (A.replace("> 2", "> 4"), ["stale", "stale"]),
        (A.replace("task a", "task a --var n=1"), ["stale", "stale"]),
        (f"{A}\nif (", ["stale", "stale"]),
        (A.replace("task a", "task renamed"), ["not run", "same"]),
    ],
)
def test_a_badge_follows_the_cell_as_it_now_reads(kernel, edited, expected):
    kernel.run_all(A, B, A, B)
    assert states(kernel, edited, B) == expected


@pytest.mark.parametrize(
    ("first", "second", "state"),
    [
        ("out = src", "out = src.iloc[::-1]", "changed"),
        ("out = src\nmore = src", "out = src", "changed"),
        ("out = src.assign(o=object())", "out = src.assign(o=object())", "unknown"),
        ("len(src);", "len(src);", "no outputs"),
        ("len(src)", "len(src)", "same"),
        ("len(src)", "len(src) + 1", "changed"),
        ("out = src", "1 / 0", "failed"),
    ],
)
def test_a_badge_says_same_only_of_the_same(kernel, first, second, state):
    kernel.task(first)
    kernel.run(cell := f"%%ubunye_task t\n{second}")
    assert states(kernel, cell) == [state]


def test_reruns_go_in_dependency_order_and_never_apply_a_change_twice(kernel):
    double = "%%ubunye_task b\nbase['qty'] *= 2"
    kernel.run_all(A, double, last := "%%ubunye_task c\ntotal = base[['qty']].sum().to_frame()")
    cells = [last, double.replace("2", "3"), A]
    reruns = opened(kernel, *cells).reruns()
    assert [rerun.cell for rerun in reruns] == ["1", "0"]
    for rerun in reruns:
        kernel.ok(rerun.preparation)
        kernel.ok(cells[int(rerun.cell)])
    assert kernel.value("int(total.iloc[0, 0])") == 54
    assert states(kernel, *cells) == ["changed", "changed", "first run"]


def test_a_notebook_that_is_behind_its_cells_neither_passes_the_gate_nor_is_exported(kernel):
    kernel.run_all(A, B, A, B)
    folder = kernel.folder / "receipts"
    assert opened(kernel, A, B).gate(None).outcome == 0
    for cells in ((A, f"{B}.tail(1)"), (A, B, "%%ubunye_task new\npass")):
        assert opened(kernel, *cells).gate(None).outcome == 2
        with pytest.raises(UbunyeError, match="Nothing was exported"):
            opened(kernel, *cells).export(folder)

    assert len(opened(kernel, A, B).export(folder).tasks) == 2
    kernel.run_all(changed := f"{B}.tail(1)", changed)
    assert opened(kernel, A, changed).gate(folder).outcome == 1


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("t", "t --version 0.2.0"),
        ("'my t' --quiet # --version 9", "'my t' --version 0.2.0 --quiet # --version 9"),
        ("t --version 1.4.2 --no-keep", "t --version 1.5.0 --no-keep"),
        ("t --quiet --version='2'", "t --quiet --version 2.1.0"),
    ],
)
@pytest.mark.parametrize("mark", ["%%ubunye_task", "# ubunye: task", "%%time\n#Ubunye:task"])
def test_a_bump_changes_only_the_version(mark, line, expected):
    cell = f"# about\n{mark} {{}}\nout = src\n"
    assert bumped(Store(), cell.format(line)) == cell.format(expected)


def test_a_new_task_is_named_after_its_result_and_never_takes_a_name_in_use(kernel):
    kernel.task("out = src", "adults")
    store = Store(kernel.folder)
    assert (
        as_task(store, "x = 1\nadults = x", ["%%ubunye_task adults_2\n"])
        == "# ubunye: task adults_3\nx = 1\nadults = x"
    )
    assert as_task(store, "print(", []) == "# ubunye: task task\nprint("
    with pytest.raises(UbunyeError, match="a task already"):
        as_task(store, A, [])
    with pytest.raises(UbunyeError, match="top of a cell"):
        as_task(store, f"x = 1\n{B}", [])


@pytest.mark.parametrize(
    ("cells", "warns"),
    [
        (["%load_ext ubunye_nb", B], False),
        ([B], True),
        (["# %load_ext ubunye_nb", B], True),
        ([B, "%load_ext ubunye_nb"], True),
        ([f"{B}\n%load_ext ubunye_nb"], True),
    ],
)
def test_a_badge_says_when_nothing_loads_the_extension_for_its_cell(kernel, cells, warns):
    (found,) = opened(kernel, *cells).rows(Filter())
    assert ("%load_ext ubunye_nb" in found.row.badge.reason) is warns


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("%%ubunye_task t --no-k", "%%ubunye_task t --no-keep"),
        ("%%ubunye_task t --hash rows-v", "%%ubunye_task t --hash rows-v1"),
        ("%%ubunye_task sales/cl", "%%ubunye_task sales/clean"),
        ("%%ubunye_task t --in old=ba", "%%ubunye_task t --in old=base@HEAD"),
        ("# ubunye: task sales/cl", "# ubunye: task sales/clean"),
        ("# ubunye: task t --no-k", "# ubunye: task t --no-keep"),
        ("%ubunye lineage exp", "%ubunye lineage export"),
        ("%ubunye diff base@HEAD base@2", "%ubunye diff base@HEAD base@2"),
        ("%ubunye gate -t sal", "%ubunye gate -t sales/clean"),
        ("read_table('ba", "read_table('base@HEAD"),
        (
            "%%ubunye_task t --quiet\nout = src.drop_dup",
            "%%ubunye_task t --quiet\nout = src.drop_duplicates",
        ),
    ],
)
def test_the_kernel_completes(kernel, typed, completed):
    kernel.run_all(*[A.replace("task a", "task sales/clean")] * 2)
    reply = kernel.client.complete(typed, reply=True, timeout=60)["content"]
    assert [typed[: reply["cursor_start"]] + match for match in reply["matches"]] == [completed]
