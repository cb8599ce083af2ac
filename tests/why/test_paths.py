"""The causes and the paths that `why` gives, in a real kernel."""

import pandas as pd
import pytest
from support.shop import CELLS, Shop, orders, raised, why


@pytest.fixture
def shop(kernel):
    return Shop(kernel)


def kinds(shop, result):
    return [(cause["kind"], cause["name"]) for cause in shop.why(result)["causes"]]


def test_it_gives_the_path_from_an_edit_with_columns_and_rows_at_each_step(shop):
    shop.change(("RATE = 2", "RATE = 3"))
    found, kept = shop.why("fees"), int((orders().amount > 5).sum())
    (cause,) = found["causes"]
    assert cause["change"].endswith("RATE = 2 → 3")
    assert [found["steps"][n]["name"] for n in cause["path"]] == ["RATE", "kept", "fees"]
    assert found["steps"][1]["columns"] == ["fee"]
    assert found["steps"][1]["rows"] == {"added": 0, "removed": 0, "changed": kept}
    assert shop.why("revenue")["changed"] is False


def test_all_causes_that_meet_are_given_and_those_that_do_not_reach_it_are_not(shop):
    shop.write("orders", raised(orders(), region="east"))
    shop.write("staff", pd.DataFrame({"desk": range(5)}))
    shop.change(("RATE = 2", "RATE = 3"), ("FLOOR = 5", "FLOOR = 20"))
    paths = {words.split(": ")[-1]: path for words, path in shop.causes("revenue").items()}
    assert paths.pop("FLOOR = 5 → 20") == ["FLOOR", "kept", "revenue"]
    assert list(paths.values()) == [["orders", "kept", "revenue"]]
    assert len(shop.causes("fees")) == 3
    assert kinds(shop, "heads") == [("source", "staff.csv")]


def test_an_edit_to_another_line_of_the_cell_is_no_cause(shop):
    shop.change(("FLOOR = 5", "FLOOR = 20"), ("len(staff)", "len(staff) + 1"))
    assert list(shop.causes("revenue").values()) == [["FLOOR", "kept", "revenue"]]


def test_a_source_whose_changed_column_is_not_used_is_no_cause(shop):
    shop.write("orders", orders().assign(channel="web"))
    shop.change(("FLOOR = 5", "FLOOR = 20"))
    assert list(shop.causes("revenue").values()) == [["FLOOR", "kept", "revenue"]]
    assert len(shop.causes("kept")) == 2


def test_grouping_by_a_formula_uses_only_its_columns(kernel):
    sums = "sums = kept.groupby(kept.region.str.upper()).amount.sum()"
    shop = Shop(kernel, CELLS | {"sums": sums})
    shop.change(("FLOOR = 5", "FLOOR = 20"), ("RATE = 2", "RATE = 3"))
    assert list(shop.causes("sums").values()) == [["FLOOR", "kept", "sums"]]


def test_the_default_is_the_last_two_runs_that_differ_and_any_two_can_be_named(shop):
    shop.change(("RATE = 2", "RATE = 3"))
    shop.change(("FLOOR = 5", "FLOOR = 20"))
    shop.change(("kept.fee.sum()", "0 + kept.fee.sum()"))
    assert [path[0] for path in shop.causes("fees").values()] == ["FLOOR"]
    assert [path[0] for path in shop.causes("fees@2").values()] == ["RATE"]
    assert shop.causes("fees@1..3") == shop.causes("fees@1 fees@3")
    assert {path[0] for path in shop.causes("fees@3 fees@1").values()} == {"FLOOR", "RATE"}
    assert shop.why("fees@3 fees@4")["changed"] is False


def test_a_cell_that_is_put_in_or_taken_out_is_the_cause(shop):
    before = dict(shop.cells)
    *first, last = before.items()
    shop.save(dict([*first, ("more", 'kept = kept[kept.region != "east"]'), last]))
    shop.run_all()
    ((words, path),) = shop.causes("revenue").items()
    assert (words.endswith("now changes kept"), path) == (True, ["kept", "revenue"])
    shop.save(before)
    shop.run_all()
    assert [w.endswith("no longer changes kept") for w in shop.causes("revenue")] == [True]


def test_a_cell_that_ran_twice_is_the_cause(kernel):
    cells = CELLS | {"tax": 'kept["amount"] = kept.amount * 2', "net": "net = kept.amount.sum()"}
    shop = Shop(kernel, cells)
    for _ in range(3):
        shop.run("tax")
        shop.run("net")
        assert kinds(shop, "net") == [("rerun", "kept")]


def test_a_renamed_variable_is_still_followed(shop):
    shop.write("orders", raised(orders(), region="east"))
    shop.save({key: text.replace("kept", "large") for key, text in shop.cells.items()})
    shop.run_all()
    assert ("source", "orders.csv") in kinds(shop, "revenue")


def test_marked_tasks_are_followed_through_plain_cells_functions_and_files(kernel):
    cells = {
        "settings": "FLOOR = 5\ndef tidy(frame):\n    return frame[frame.amount > FLOOR]",
        "clean": '%%ubunye_task clean\nkept = tidy(pd.read_csv("orders.csv"))',
        "plain": "doubled = kept.assign(amount=kept.amount * 2)",
        "write": '%%ubunye_task write\ndoubled.to_parquet("out.parquet")',
        "total": '%%ubunye_task total\ntotal = pd.read_parquet("out.parquet").amount.sum()',
    }
    shop = Shop(kernel, cells, auto=False)
    shop.change(("FLOOR = 5", "FLOOR = 9"))
    assert shop.causes("total") == {"FLOOR 5 → 9": ["kept", "out.parquet", "total"]}
    shop.change(("> FLOOR", "> FLOOR + 1"))
    assert kinds(shop, "total") == [("code", "tidy")]
    shop.change(("* 2", "* 3"))
    ((words, path),) = shop.causes("total").items()
    assert words.startswith("doubled, from code that was not recorded")
    assert path == ["out.parquet", "total"]


def test_a_plain_cell_between_two_tasks_is_named_beside_a_known_cause(kernel):
    cells = {
        "settings": "FLOOR = 5",
        "clean": '%%ubunye_task clean\nkept = pd.read_csv("orders.csv").query("amount > @FLOOR")',
        "plain": "doubled = kept.assign(amount=kept.amount * 2)",
        "total": "%%ubunye_task total\ntotal = doubled.amount.sum()",
    }
    shop = Shop(kernel, cells, auto=False)
    shop.change(("FLOOR = 5", "FLOOR = 9"), ("* 2", "* 3"))
    found = shop.why("total")
    assert [cause["name"] for cause in found["causes"]] == ["FLOOR"]
    assert found["untracked"] == ["the cells that made doubled"]


def test_each_days_file_takes_the_place_of_the_last(kernel):
    for day in (1, 2):
        orders(seed=day).to_csv(kernel.folder / f"orders_{day}.csv", index=False)
        kernel.ok(f"day = {day}")
        kernel.task(
            'total = pd.read_csv(f"orders_{day}.csv").amount.sum()', f"t -dt 2026-03-0{day}"
        )
    found = why(kernel, "total@2026-03-02")
    changes = [cause["change"] for cause in found["causes"]]
    assert any(change.startswith("orders_1.csv → orders_2.csv") for change in changes)
    assert "day 1 → 2" in changes


def test_chance_and_what_is_untracked_are_not_passed_off_as_causes(kernel):
    shop = Shop(
        kernel, {"id": "import secrets\ndrawn = secrets.randbits(60)", "n": "n = drawn + 1"}
    )
    shop.run_all()
    ((words, path),) = shop.causes("n").items()
    assert path == ["drawn", "n"]
    assert "not deterministic" in words or "untracked" in words


def test_another_order_of_rows_is_the_cause_if_nothing_else_is(kernel):
    shop = Shop(kernel, {"load": CELLS["load"], "first": "first = orders.amount.iloc[0]"})
    shop.write("orders", orders()[::-1])
    shop.run_all()
    assert kinds(shop, "first") == [("source", "orders.csv")]


def test_a_figure_and_a_written_file_have_a_why(kernel):
    more = {"plot": "kept.amount.plot();", "save": 'kept.to_csv("kept.csv")\nother = RATE + 1'}
    shop = Shop(kernel, CELLS | more)
    shop.change(("FLOOR = 5", "FLOOR = 20"))
    assert [path[0] for path in shop.causes("'figure 1'").values()] == ["FLOOR"]
    assert list(shop.causes("kept.csv").values()) == [["FLOOR", "kept", "kept.csv"]]


def test_without_snapshots_the_paths_come_from_the_receipts(shop):
    shop.change(("FLOOR = 5", "FLOOR = 20"))
    shop.kernel.ok("__import__('shutil').rmtree('.ubunye/private')")
    assert ["FLOOR", "kept", "revenue"] in shop.causes("revenue").values()


def test_a_model_is_followed_past_a_cell_that_fits_a_step_that_it_shares(kernel):
    cells = {
        "load": CELLS["load"],
        "first": "from sklearn.linear_model import Ridge\n"
        "from sklearn.pipeline import make_pipeline\n"
        "from sklearn.preprocessing import StandardScaler\n"
        'scale = StandardScaler()\nmodel = make_pipeline(scale, Ridge(1)).fit(orders[["units"]], orders.amount)',
        "second": 'other = make_pipeline(scale, Ridge()).fit(orders[["units"]][:50], orders.amount[:50])',
        "score": 'score = model.score(orders[["units"]], orders.amount)',
    }
    shop = Shop(kernel, cells)
    shop.change(("Ridge(1)", "Ridge(9000)"))
    ((words, path),) = shop.causes("score").items()
    assert ("{1 → 9000}" in words, path) == (True, ["model", "score"])
