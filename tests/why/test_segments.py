"""Where a change sits: said when a few segments explain it, and never otherwise."""

import numpy as np
import pandas as pd
import pytest
from support.shop import CELLS, Shop, orders, raised

from ubunye_core.why.measures import Measure
from ubunye_core.why.segments import concentration


def found(old, new, aggregate="total"):
    values = tuple(side.amount.to_numpy(float) for side in (old, new))
    where = concentration(old, new, Measure(aggregate, values, frozenset(["amount"])))
    return where and {s.column: sorted(map(str, s.values)) for s in where.segments}, where


@pytest.mark.parametrize("aggregate", ["total", "mean"])
@pytest.mark.parametrize("seed", range(5))
def test_the_planted_segment_is_found_in_edited_shuffled_and_fresh_rows(aggregate, seed):
    old = orders(seed=seed)
    edited = raised(old, 1, region="east")
    fresh = raised(orders(2100, seed + 50), 200, region="east")
    for new in (edited, edited.sample(frac=1, random_state=seed), fresh):
        assert found(old, new, aggregate)[0] == {"region": ["east"]}


@pytest.mark.parametrize("aggregate", ["total", "mean"])
def test_nothing_is_said_of_noise_or_of_a_change_that_is_everywhere(aggregate):
    for seed in range(40):
        old, chance = orders(seed=seed), np.random.default_rng(seed)
        anywhere = old.assign(amount=old.amount + 9 * (chance.random(len(old)) < 0.01))
        others = (orders(seed=seed + 99), old.assign(amount=old.amount * 1.1), old[:1500], anywhere)
        assert [found(old, new, aggregate)[0] for new in others] == [None] * 4, seed


@pytest.mark.parametrize("aggregate", ["total", "mean"])
def test_a_new_date_on_every_row_explains_nothing(aggregate):
    old, new = (orders(seed=day).assign(day=f"2026-01-0{day}") for day in (1, 2))
    assert found(old, new.assign(amount=new.amount * 30), aggregate)[0] is None


def test_the_largest_segment_is_not_blamed_for_growing_like_the_rest():
    old = raised(orders(), 5000, region="east")
    assert found(old, old.assign(amount=old.amount * 1.1))[0] is None


def test_moves_that_offset_each_other_explain_nothing():
    new = raised(raised(orders(), 10, region="east"), -7, region="west")
    assert found(orders(), new)[0] is None


def test_the_share_is_the_segments_part_of_the_net_change():
    old = orders()
    new = raised(old.assign(amount=old.amount + 0.1), 10, region="east")
    east = int((old.region == "east").sum())
    _, where = found(old, new)
    assert where.share == pytest.approx(east * 10.1 / (east * 10 + 0.1 * len(old)))
    assert where.share_of_rows == east / len(old)


def test_two_values_two_columns_a_new_value_nulls_a_day_and_one_row():
    old = orders().assign(at=pd.date_range("2026-01-01", periods=2000, freq="h"))
    both = raised(raised(old, region="east"), region="west")
    assert found(old, both)[0] == {"region": ["east", "west"]}
    narrow = raised(old, region="east", channel="web")
    assert found(old, narrow)[0] == {"region": ["east"], "channel": ["web"]}
    for value, text in (("abroad", "abroad"), (None, "nan")):
        more = pd.concat([old, old.sample(100, random_state=0).assign(region=value)])
        assert found(old, more)[0] == {"region": [text]}
    day = old.assign(amount=old.amount + 50 * (old["at"].dt.day_of_year == 9))
    assert found(old, day)[0] == {"at": ["2026-01-09"]}
    assert found(old, raised(old, 900, order=77))[0] == {"order": ["77"]}


def test_columns_of_lists_and_mixed_values_are_passed_over():
    old = orders().assign(tags=[[1]] * 2000, odd=[1, "a", None, 2.5] * 500)
    assert found(old, raised(old, region="east"))[0] == {"region": ["east"]}


FORMS = {
    "a": ("orders.amount.sum()", "total"),
    "b": ('orders["amount"].mean()', "mean"),
    "c": ("round(orders.amount.mean(), 2)", "mean"),
    "d": ("(orders.amount * orders.units).sum() / 1000", "total"),
    "e": ("1 - (orders.amount > 50).mean()", "mean"),
    "f": ("len(orders[orders.amount > FLOOR * 10])", "count"),
    "g": ('orders.query("units > 2 and amount > @FLOOR").amount.sum()', "total"),
    "h": ('{"rows": len(orders), "spent": float(orders.amount.sum())}', "total"),
    "i": ('orders.groupby("channel").amount.sum().sum()', "total"),
    "j": ("100 * orders[orders.units.isin([1, 2, 3])].amount.mean()", "mean"),
}


def test_totals_counts_and_means_are_recognised_as_people_write_them(kernel):
    cells = {"settings": CELLS["settings"], "load": CELLS["load"]}
    cells |= {name: f"{name} = {code}" for name, (code, _) in FORMS.items()}
    cells["others"] = "median = orders.amount.median()\nspread = orders.amount.std()"
    cells["text"] = 'print(f"Spent: {orders.amount.sum():,.0f} in {len(orders)} orders")'
    shop = Shop(kernel, cells)
    shop.write("orders", raised(orders(), 20, region="east"))
    shop.run_all()
    for name, aggregate in ({n: f[1] for n, f in FORMS.items()} | {"'print 1'": "total"}).items():
        where = [(w["aggregate"], list(w["segments"])) for w in shop.why(name)["where"]]
        assert where == [(aggregate, ["region"])], name
    assert shop.why("median")["where"] == shop.why("spread")["where"] == []


def test_it_looks_past_a_summary_and_into_polars(kernel):
    cells = {
        "load": 'import polars as pl\norders = pl.read_csv("orders.csv")',
        "sum": 'by_channel = orders.group_by("channel").agg(pl.col("amount").sum()).sort("channel")',
        "total": 'total = by_channel["amount"].sum()',
    }
    shop = Shop(kernel, cells)
    shop.write("orders", raised(orders(), region="east"))
    shop.run_all()
    (where,) = shop.why("total")["where"]
    assert (where["table"], list(where["segments"])) == ("orders", ["region"])
