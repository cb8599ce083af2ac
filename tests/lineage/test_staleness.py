"""Which tasks are stale, and what refresh reruns."""

import json

import pytest
from support.commands import write_notebook


@pytest.fixture
def chain(kernel):
    """A makes `base` from `src` and `floor`, and B reads it."""
    kernel.ok("floor = 2\ndef scale(frame): return frame.qty * 2")
    kernel.task("base = src[src.qty > floor].copy()", "A")
    kernel.task("out = scale(base).to_frame()", "B")
    return kernel


def status(kernel):
    found = json.loads(kernel.ok("%ubunye status --json").stdout)["tasks"]
    return {t["task"].rpartition("/")[2]: "; ".join([t["state"], *t["reasons"]]) for t in found}


def refresh(kernel, words=""):
    """Run a refresh, and return the tasks that it reran and the text that it showed."""
    known = len(kernel.receipts())
    ran = kernel.run(f"%ubunye refresh {words}")
    text = "\n".join([*(shown["text/plain"] for shown in ran.displays), ran.evalue or ""])
    return [receipt["task_name"] for receipt in kernel.receipts()[known:]], text


def test_looking_and_an_identical_rerun_make_nothing_stale(chain):
    chain.ok("base.describe(); base.qty.max(); repr(base); src.describe()")
    chain.task("base = src[src.qty > floor].copy()", "A")
    assert status(chain) == {"A": "fresh", "B": "fresh"}
    tasks, text = refresh(chain)
    assert tasks == []
    assert text == "Nothing is stale.\n"


def test_an_edit_through_an_alias(chain):
    chain.ok("view = base; view.loc[1, 'qty'] = 50")
    assert status(chain) == {"A": "fresh", "B": "stale; base has changed in memory"}
    assert "base is no longer what A made" in chain.ok("%ubunye status").displays[0]["text/plain"]
    stored = chain.value("__import__('ubunye_core').read_table('base@HEAD').qty.tolist()")
    assert stored == [4, 6, 8]
    assert refresh(chain)[0] == ["B"]
    assert chain.value("out.qty.tolist()") == [100, 12, 16]


@pytest.mark.parametrize(
    ("change", "expected", "reran"),
    [
        (
            "floor = 4",
            {"A": "stale; parameter floor has changed", "B": "stale; A is stale"},
            ["A", "B"],
        ),
        ("floor = 3", {"A": "stale; parameter floor has changed", "B": "stale; A is stale"}, ["A"]),
        (
            "src = src[:2]",
            {"A": "stale; src has changed in memory", "B": "stale; A is stale"},
            ["A", "B"],
        ),
        (
            "def scale(frame): return frame.qty",
            {"A": "fresh", "B": "stale; code of scale has changed"},
            ["B"],
        ),
        (
            "%%ubunye_task A\nbase = src[:1]",
            {"A": "fresh", "B": "stale; it read A.base@1, and there is now A.base@2"},
            ["B"],
        ),
    ],
)
def test_only_what_is_stale_is_rerun_and_never_by_itself(chain, change, expected, reran):
    chain.ok(change)
    assert status(chain) == expected
    nothing, plan = refresh(chain, "--dry-run")
    assert nothing == []
    assert f"{reran[0]} · would rerun: " in plan
    tasks, text = refresh(chain)
    assert tasks == reran
    assert "rerunning: " in text
    assert status(chain) == {"A": "fresh", "B": "fresh"}


def test_a_flipped_order_is_stale_and_is_blamed(kernel):
    kernel.task("base = src.sort_values('qty', ignore_index=True)", "A")
    kernel.task("top = base.head(1)", "B")
    kernel.task("base = src.sort_values('qty', ascending=False, ignore_index=True)", "A")
    assert status(kernel)["B"].startswith("stale")
    assert "cause: order or row labels of input base" in refresh(kernel)[1]


def test_a_source_file_and_a_target_task(kernel):
    kernel.ok("src.to_csv('a.csv'); n = 1")
    kernel.task("raw = pd.read_csv('a.csv')", "A")
    kernel.task("pass", "globbed --in every=*.csv")
    kernel.task("out = raw[:n]", "B")
    kernel.ok("src.to_csv('a.csv')")
    assert set(status(kernel).values()) == {"fresh"}
    kernel.ok("src[1:].to_csv('a.csv')")
    assert status(kernel) == {
        "A": "stale; a.csv has changed",
        "globbed": "stale; *.csv has changed",
        "B": "stale; A is stale",
    }
    assert refresh(kernel, "B")[0] == ["A", "B"]


def test_a_failure_stops_it_and_fails_the_cell(chain):
    chain.ok("floor = 'x'")
    assert chain.run("%ubunye refresh").evalue.startswith("Stopped at A. It failed")
    assert [receipt["status"] for receipt in chain.receipts()[2:]] == ["error"]
    chain.ok("floor = 4")
    assert refresh(chain)[0] == ["A", "B"]


def test_a_task_that_changes_its_input_is_never_applied_twice(kernel):
    kernel.ok("rate = 2; n = 4")
    kernel.task("df = src[:n].copy()", "load")
    kernel.task("df['qty'] *= rate", "markup")
    kernel.task("df = df.assign(qty=df.qty + 1)", "fee")
    kernel.task("total = df.qty.to_frame().sum()", "total")
    assert set(status(kernel).values()) == {"fresh"}
    kernel.ok("rate = 3")
    tasks, text = refresh(kernel)
    assert tasks == ["markup", "fee", "total"]
    assert "restoring df from load.df@1" in text
    assert kernel.value("df.qty.tolist()") == [7, 13, 19, 25]
    # load comes out the same, and must not leave df at its own, earlier stage.
    kernel.ok("n = 9")
    assert refresh(kernel)[0] == ["load"]
    assert kernel.value("df.qty.tolist()") == [7, 13, 19, 25]
    assert set(status(kernel).values()) == {"fresh"}


def test_even_after_the_user_has_applied_it_twice(kernel):
    kernel.ok("rate = 2")
    kernel.task("df = src.copy()", "load")
    for _ in range(2):
        kernel.task("df['qty'] *= rate", "markup")
    kernel.ok("rate = 10")
    assert refresh(kernel)[0] == ["markup"]
    assert kernel.value("df.qty.tolist()") == [20, 40, 60, 80]


def test_a_plain_cell_is_run_again_for_a_task_that_changes_what_it_made(kernel):
    kernel.ok("rate = 2")
    number = kernel.ok("df = src.copy()").count
    kernel.task("df['qty'] *= rate", "markup")
    kernel.ok("rate = 3")
    tasks, text = refresh(kernel)
    assert tasks == ["markup"]
    assert f"cell [{number}] (df = src.copy()) · rerunning: markup needs what it makes" in text
    assert kernel.value("int(df.qty[1])") == 12


@pytest.mark.parametrize(
    ("between", "body", "expected"),
    [
        ("mid = base.dropna()[1:]", "last = mid[:1]", [8]),
        ("base['qty'] = base.qty * 2", "last = base[:1]", [12]),
        ("base = base.dropna()", "last = base[:1]", [6]),
        ("bump(base)", "last = base[:1]", [7]),
        ("vars()['base']['qty'] += 1; base", "last = base[:1]", [7]),
        ("most = int(base.qty.min())", "last = src[src.qty > most]", [8]),
        ("base.to_csv('mid.csv')", "last = pd.read_csv('mid.csv')", [6, 8]),
    ],
)
def test_a_plain_cell_between_two_tasks_is_run_too(kernel, between, body, expected):
    kernel.ok("floor = 2\ndef bump(frame): frame['qty'] += 1")
    kernel.task("base = src[src.qty > floor].copy()", "A")
    kernel.ok(between)
    kernel.task(body, "B")
    kernel.ok("floor = 4")
    assert status(kernel)["B"] == "stale; A is stale"
    assert refresh(kernel)[0] == ["A", "B"]
    assert kernel.value("last.qty.tolist()") == expected
    assert set(status(kernel).values()) == {"fresh"}


@pytest.mark.parametrize(
    ("plain", "state"),
    [
        ("mine = pd.DataFrame({'price': [10.0]})", "fresh"),
        ("from ubunye_core import read_table; mine = read_table('base@HEAD')", "unknown"),
    ],
)
def test_a_frame_that_only_equals_a_tasks_output_is_not_linked_to_it(kernel, plain, state):
    kernel.ok("price = 10.0")
    kernel.task("base = pd.DataFrame({'price': [price]})", "A")
    kernel.ok(plain)
    kernel.task("out = mine * 1.2", "B")
    kernel.ok("price = 20.0")
    assert refresh(kernel)[0] == ["A"]
    assert kernel.value("out.price.tolist()") == [12.0]
    assert status(kernel)["B"].startswith(state)


def test_nor_is_one_that_equals_another_kernels_output(new_kernel):
    here, other = new_kernel(), new_kernel()
    here.task("base = pd.DataFrame({'price': [10.0]})", "A")
    other.task("base = pd.DataFrame({'price': [10.0]})", "theirs")
    here.task("out = base * 1.2", "B")
    other.task("base = pd.DataFrame({'price': [20.0]})", "theirs")
    assert status(here)["B"] == "fresh"
    assert refresh(here) == ([], "Nothing is stale.\n")


def test_a_name_that_a_later_plain_cell_took_is_restored_time_after_time(chain):
    chain.ok("base = src.tail(1).copy()")
    for floor, expected in ((4, [12, 16]), (6, [16]), (4, [12, 16])):
        chain.ok(f"floor = {floor}")
        assert refresh(chain)[0] == ["A", "B"]
        assert chain.value("out.qty.tolist()") == expected


def test_a_cycle_is_reported(kernel):
    kernel.task("x = src[['qty']]", "A")
    kernel.task("y = x + 1", "B")
    kernel.task("x = y + 1", "A")
    tasks, text = refresh(kernel)
    assert tasks == []
    assert "It reads y, which no cell above it makes" in text


def test_untracked_inputs_are_unknown_and_rerun_only_once_made_anew(kernel):
    kernel.ok("n = 2")
    kernel.task("rows = iter(range(n, 9))", "A")
    kernel.task("out = src[: next(rows)]", "B")
    assert status(kernel)["B"] == "unknown; untracked: rows"
    assert refresh(kernel)[0] == []
    kernel.ok("n = 3")
    assert refresh(kernel)[0] == ["A", "B"]


def test_a_task_that_reads_by_reference(kernel):
    kernel.task("base = src", "A")
    kernel.task("out = old[:9]", "B --in old=base@HEAD")
    kernel.task("out = mine[1:]", "B --in mine=out@HEAD --in old=base@HEAD")
    assert status(kernel)["B"] == "fresh"
    kernel.task("base = src[:1]", "A")
    assert status(kernel)["B"] == "stale; base@HEAD now means A.base@2"


def test_the_command_line_sees_files_and_saved_cells_and_admits_the_rest(cli, project):
    def states():
        return [(t["state"], *t["reasons"]) for t in cli("status", "--json").json["tasks"]]

    (project / "a.csv").write_text("n\n1\n")
    cells = [
        "%%ubunye_task A\nraw = pd.read_csv('a.csv')",
        "%%ubunye_task B\nout = raw + 1",
        "k = 2",
        "%%ubunye_task C\nmore = raw * k",
    ]
    write_notebook("n.ipynb", *cells)
    cli("run", "n.ipynb")
    assert states() == [("fresh",), ("fresh",), ("unknown", "cannot see k from here")]
    write_notebook("n.ipynb", cells[0] + "  # a comment", cells[1] + "0", *cells[2:])
    assert states()[:2] == [("fresh",), ("stale", "its cell has been edited since it ran")]
    (project / "a.csv").unlink()
    assert states()[::2] == [("stale", "a.csv has changed"), ("stale", "A is stale")]
    cli("refresh").refused("works in a notebook")


def test_a_task_that_has_read_its_own_output_still_follows_its_producer(kernel):
    kernel.task("df = src.copy()", "load")
    for _ in range(2):
        kernel.task("df = df.dropna()", "tidy")
    kernel.task("df = src[:2]", "load")
    assert refresh(kernel)[0] == ["tidy"]


def test_a_name_that_is_used_again_for_a_later_task_is_left_alone(kernel):
    kernel.ok("r = 1")
    kernel.task("df = src.copy()", "load")
    kernel.run_as("first", "n = 1")
    kernel.task("a = df.qty[:n] * r", "a")
    kernel.run_as("second", "n = 2; df['qty'] *= 100")
    kernel.task("b = df[:n]", "b")
    assert status(kernel)["a"].startswith("unknown; cell [")
    assert refresh(kernel)[0] == []
    assert kernel.value("a.tolist()") == [2]
    kernel.ok("r = 3")
    assert refresh(kernel)[0] == ["a"]
    assert kernel.value("[a.tolist(), n]") == [[6], 2]
    kernel.run_as("first", "n = 2")
    assert refresh(kernel)[0] == ["a"]
    assert kernel.value("a.tolist()") == [6, 12]
    assert kernel.value("int(df.qty[0])") == 200


@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (["%%ubunye_task m\ndf['qty'] *= 10"], [20, 40, 60, 80]),
        (["%%ubunye_task other\ndf = src.tail(2)", "%%ubunye_task b\nb = df.head(1)"], [6, 8]),
    ],
)
@pytest.mark.parametrize("change", ["r = 2", "n = 9"])
def test_a_later_tasks_variable_is_put_back(kernel, later, expected, change):
    kernel.ok("r = 1; n = 4")
    kernel.task("df = src[:n].copy()", "load")
    kernel.task("a = df.head(r).copy()", "a")
    for cell in [*later, change]:
        kernel.ok(cell)
    assert len(refresh(kernel)[0]) == 1
    assert kernel.value("df.qty.tolist()") == expected
    assert set(status(kernel).values()) == {"fresh"}


def test_so_is_a_plain_cells_and_one_that_built_on_the_old_value_is_run(kernel):
    kernel.ok("n = 4")
    kernel.task("df = src[:n].copy(); other = src[:n]", "load")
    kernel.ok("other = 'precious'")
    kernel.ok("df['double'] = df.qty * 2")
    kernel.ok("n = 2")
    refresh(kernel)
    assert kernel.value("df.double.tolist()") == [4, 8]
    assert kernel.value("other") == "precious"
    assert kernel.value("len(df)") == 2


def test_objects_and_numbers_link_tasks_too(kernel):
    kernel.ok("n = 4")
    kernel.task("groups = src[:n].groupby('item'); top = int(src[:n].qty.max())", "A")
    kernel.task("sums = groups.sum()", "B")
    kernel.task("below = src[src.qty < top]", "C")
    kernel.ok("n = 2")
    assert refresh(kernel)[0] == ["A", "B", "C"]
    assert kernel.value("len(sums)") == 2
    assert kernel.value("len(below)") == 1


def test_two_names_for_one_frame_are_one_frame_again(kernel):
    kernel.ok("r = 2")
    kernel.task("raw = src.copy()", "load")
    kernel.ok("df = raw; df['qty'] += 1")
    kernel.task("df['qty'] *= r", "c")
    kernel.ok("r = 3")
    assert refresh(kernel)[0] == ["c"]
    assert kernel.value("[df is raw, raw.qty.tolist()]") == [True, [9, 15, 21, 27]]


def test_a_stale_task_of_another_kernel_is_named(new_kernel, project):
    (project / "a.csv").write_text("n\n1\n")
    new_kernel().task("pd.read_csv('a.csv').to_csv('b.csv')", "far")
    here = new_kernel()
    here.task("out = pd.read_csv('b.csv')", "near")
    (project / "a.csv").write_text("n\n2\n")
    tasks, text = refresh(here)
    assert tasks == []
    assert "far · not rerun: it is stale, and has not run in this kernel" in text


@pytest.mark.parametrize(
    ("line", "body"),
    [
        ("", "out = src.head(n); out.to_csv('ledger.csv', mode='a', header=False)"),
        (
            "",
            "out = src.head(n)\nwith open('ledger.csv', 'a') as file: file.write(out.to_csv(header=False))",
        ),
        ("", "out = src.head(n)\n!echo a >> ledger.csv"),
        (
            "",
            "out = src.head(n); out.to_sql('t', sqlite3.connect('ledger.db'), if_exists='append')",
        ),
        ("--out out=ledger.delta#mode=append", "out = src.head(n)"),
    ],
)
def test_refresh_stops_at_a_task_that_appends_unless_it_is_allowed(kernel, line, body):
    def ledger():
        files = (
            f for folder in kernel.folder.glob("ledger*") for f in (folder, *folder.rglob("*"))
        )
        return [file.read_bytes() for file in files if file.is_file()]

    kernel.ok("import sqlite3\nn = 1")
    kernel.task(body, f"post {line}")
    kernel.ok("n = 2")
    before = ledger()
    assert "so a rerun would add its rows again" in kernel.run("%ubunye refresh post").evalue
    assert ledger() == before
    kernel.ok("%ubunye refresh post --allow-append")
    assert ledger() != before


def test_refresh_reruns_a_task_that_appends_only_to_what_it_has_just_replaced(kernel):
    kernel.ok("n = 1")
    kernel.task(
        "src.head(n).to_csv('a.csv')\nsrc.tail(1).to_csv('a.csv', mode='a', header=False)", "chunks"
    )
    kernel.ok("n = 2")
    kernel.ok("%ubunye refresh chunks")
    assert len((kernel.folder / "a.csv").read_text().splitlines()) == 4


def test_an_edit_with_no_cell_id_goes_to_the_cell_that_last_set_the_name(kernel):
    kernel.ok("n = 1")
    kernel.task("a = src[:n]", "a")
    kernel.ok("n = 2")
    kernel.task("b = src[:n]", "b")
    for n in (3, 4, 3):
        kernel.ok(f"n = {n}")
        assert refresh(kernel)[0] == ["b"]
    assert kernel.value("[len(a), len(b)]") == [1, 3]


def test_and_stays_an_edit_after_a_new_task_has_read_it(kernel):
    kernel.ok("n = 1")
    kernel.task("a = src[:n]", "a")
    kernel.ok("n = 2")
    assert refresh(kernel)[0] == ["a"]
    kernel.task("b = src[:n]", "b")
    kernel.ok("n = 3")
    assert refresh(kernel)[0] == ["a", "b"]
    assert kernel.value("[len(a), len(b)]") == [3, 3]
