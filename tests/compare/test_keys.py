"""What pairs the rows when nobody names a key."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubunye_core import diff

SALES = pd.DataFrame({"store": list("AABB"), "day": [1, 2, 1, 2], "units": [10, 20, 30, 40]})
PEOPLE = pd.DataFrame({"name": ["ann", "bo", "cy"], "customer": [71, 12, 55], "eur": 1.5})


def plus(frame, *row):
    return pd.concat([frame, pd.DataFrame([row], columns=frame.columns)], ignore_index=True)


def paired(old, new, **arguments):
    found = diff(old, new, key=True, **arguments)
    return "position" if found.by_position else " ".join(found.key), tuple(found.counts)


@pytest.mark.parametrize("columns", ["store day units", "store units day", "units store day"])
@pytest.mark.parametrize(
    ("new", "counts"),
    [
        # The new row has the number that the edited row had.
        (plus(SALES.assign(units=[11, 20, 30, 40]), "B", 3, 10), (1, 0, 1)),
        (plus(SALES.assign(units=[11, 20, 30, 40]), "B", 3, 50), (1, 0, 1)),
        (SALES.assign(units=SALES.units + 10), (0, 0, 4)),
    ],
)
def test_a_measure_that_happens_to_be_unique_is_not_the_key(columns, new, counts):
    assert paired(SALES[columns.split()], new[columns.split()]) == ("store day", counts)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (SALES, plus(SALES[1:], "B", 3, 10), ("store day", (1, 1, 0))),
        (SALES, SALES.assign(units=[20, 10, 30, 40]), ("store day", (0, 0, 2))),
        (SALES[["store", "units"]], plus(SALES[["store", "units"]].assign(units=[11, 20, 30, 40]), "B", 10), ("", (2, 1, 0))),
        (PEOPLE, PEOPLE.assign(name=PEOPLE.name.str.upper())[::-1], ("customer", (0, 0, 3))),
        (PEOPLE, PEOPLE.assign(customer=[1, 2, 3]), ("name", (0, 0, 3))),
        (PEOPLE.assign(order_id=[7, 8, 9]), PEOPLE.assign(order_id=[7, 8, 9], eur=2.0), ("order_id", (0, 0, 3))),
        # Ids that were dealt out again pair rows that have nothing else in common.
        (PEOPLE.assign(id=[0, 1, 2]), PEOPLE.assign(id=[2, 0, 1]), ("name", (0, 0, 3))),
        (SALES[:1], SALES[3:].reset_index(drop=True), ("position", (0, 0, 1))),
    ],
)  # fmt: skip
def test_the_key_is_the_one_that_explains_the_most(old, new, expected):
    assert paired(old, new) == expected


@given(st.integers(0, 2**32 - 1), st.integers(1, 5), st.integers(0, 3), st.integers(0, 3))
def test_edits_to_a_measure_are_told_from_rows_that_came_and_went(seed, edited, added, removed):
    random = np.random.default_rng(seed)
    grid = pd.MultiIndex.from_product([list("ABC"), range(6)], names=["store", "day"])
    # So few numbers that a new one is often one that another row had.
    units = random.permutation(26)
    whole = grid.to_frame(index=False).assign(units=units[:18]).sample(frac=1, random_state=seed)
    old, new = whole[added:], whole[: 18 - removed].copy()
    new.iloc[added : added + edited, 2] = units[18 : 18 + edited]
    new.iloc[:added, 2] = np.r_[old.units[:edited], units[23:]][:added]
    assert paired(old, new) == ("store day", (added, removed, edited))


def test_a_found_key_takes_no_tolerance_away():
    old = pd.DataFrame({"n": [10, 20, 30], "shop": "N"})
    assert diff(old, old.assign(n=[11, 21, 31]), key=True, atol=1).same
    assert diff(old, old.assign(n=[11, 21, 31]), key=True, atol={"n": 1}).same


def repeating(rows=2000):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"shop": random.choice(list("NSE"), rows), "flag": np.arange(rows) % 2 == 0}
    )


@pytest.mark.parametrize("columns", [["shop", "flag"], ["flag"]])
def test_edits_that_undo_each_other_still_count_where_rows_stayed_in_place(columns):
    old = repeating()[columns]
    new = old.assign(flag=old.flag ^ (old.index < 101))
    assert diff(old, new).counts.added < 30
    assert paired(old, new) == ("position", (0, 0, 101))


def test_a_flag_that_flipped_in_every_row_counts_in_every_row():
    old = repeating()
    assert paired(old, old.assign(flag=~old.flag)) == ("position", (0, 0, 2000))


@pytest.mark.parametrize("columns", [["shop", "flag"], ["shop"], ["shop", "year"]])
def test_rows_that_moved_are_not_paired_by_position(columns):
    old = repeating().assign(year=2026)[columns]
    new = old.sample(frac=1, random_state=1).reset_index(drop=True)
    new.loc[0, "shop"] = "W"
    assert paired(old, new) == ("", (1, 1, 0))


def test_rows_with_other_labels_are_not_paired_by_position():
    old = pd.Series({2023: 1.5, 2024: 2.5})
    assert paired(old, pd.Series({2023: 1.5, 2024: 3.5})) == ("position", (0, 0, 1))
    assert paired(old, pd.Series({2024: 2.5, 2025: 3.5})) == ("", (1, 1, 0))
