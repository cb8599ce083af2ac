from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import keep
from support.diffs import BIG, CASES, in_order

from ubunye_core import UbunyeError, diff

OLD = pd.DataFrame({"shop": list("NNS"), "till": [1, 2, 1], "eur": [1.0, 2.0, 3.0]})


def rows(frame):
    return in_order(frame.astype(object).where(frame.notna(), None).to_numpy().tolist())


def case(name):
    old, new, arguments, *_ = CASES[name]
    return diff(old, new, **arguments)


@pytest.mark.parametrize("name", CASES)
def test_each_case_gives_its_rows(name):
    found, (added, removed, changed) = case(name), CASES[name][3:]
    assert rows(found.added) == in_order(added)
    assert rows(found.removed) == in_order(removed)
    assert rows(found.changed) == in_order(changed)
    assert found.counts == (len(added), len(removed), len(changed))


def test_what_a_diff_says():
    assert "shop, till is not unique" in case("a repeated key with nulls").notes[0]
    assert case("a new column").summary() == (
        "1 row changed (n); new column more; retyped column n int64 -> float64; the largest difference is 7, in n"
    )
    assert list(case("a new column").changed) == ["id", "n_old", "n_new"]
    assert case("large integers").largest == {"n": 1}
    assert case("tolerances by column").by_column == {"a": 1, "b": 1}
    assert diff(OLD, OLD[::-1].astype({"shop": "category"})).same


def test_a_key_is_suggested_only_if_it_is_unique_on_both_sides():
    assert diff(OLD, OLD.assign(eur=0.5)).suggested_key == ["shop", "till"]
    assert diff(OLD, OLD.assign(eur=0.5, till=1)).suggested_key is None


def test_an_index_that_is_data_can_be_the_key_and_mixed_values_stay_apart():
    old = pd.Series([1, "1", np.nan], pd.Index(list("abc"), name="id"), name="v")
    found = diff(old, pd.Series(["1", "1", None], old.index, object, name="v"), key="id")
    assert rows(found.changed) == [("a", 1, "1")]


ROWS = st.lists(
    st.tuples(st.none() | st.integers(0, 3), st.sampled_from([None, BIG, BIG + 1])), max_size=8
)


@given(ROWS, ROWS)
def test_any_diff_is_the_multiset_difference(before, after):
    old, new = (
        pd.DataFrame(side, columns=["k", "v"], dtype=object).astype("Int64")
        for side in (before, after)
    )
    gone, come = (
        in_order((Counter(a) - Counter(b)).elements())
        for a, b in ((before, after), (after, before))
    )
    found = diff(old, new)
    assert rows(found.removed) == gone
    assert rows(found.added) == come
    keyed = diff(old, new, key="k")
    changed = rows(keyed.changed)
    assert in_order([*rows(keyed.removed), *((k, was) for k, was, _ in changed)]) == gone
    assert in_order([*rows(keyed.added), *((k, now) for k, _, now in changed)]) == come


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ({"key": "shp"}, "Did you mean shop?"),
        ({"atol": -1}, "0 or more"),
        ({"rtol": float("nan")}, "0 or more"),
        ({"atol": {"shop": 1}}, "not a number"),
        ({"key": "till", "atol": {"till": 1}}, "part of the key"),
        ({"b": [1]}, "is not a frame"),
        ({"b": "out@1..2"}, "is a range"),
        ({"b": OLD.assign(eur=[iter(())] * 3)}, "Column eur"),
    ],
)
def test_a_wrong_argument_is_named(arguments, phrase):
    with pytest.raises(UbunyeError) as raised:
        diff(**{"a": OLD, "b": OLD} | arguments)
    assert phrase in str(raised.value)


def test_the_command_shows_old_and_new_values_with_every_digit(cli):
    keep(pd.DataFrame({"id": [1, 2], "n": [BIG + 1, 5], "note": ["a", "gone"]}))
    keep(pd.DataFrame({"id": [1, 3], "n": [BIG + 2, 5], "note": ["a ", "\x1b[2J"]}))
    shown = cli("diff", "out@1", "out@2", "--key", "id").out
    assert all(text in shown for text in (f"{BIG + 1} → {BIG + 2}", "a → 'a '", "gone", "\\x1b[2J"))
    document = cli("diff", "out@1", "out@2", "--key", "id", "--json").json
    assert document["changed"][0]["n_new"] == str(BIG + 2)
    assert document["by_column"] == {"n": 1, "note": 1}
    assert "gone" not in cli("diff", "out@1", "out@2", "-n", "0").out


def test_the_command_uses_the_key_that_it_finds_unless_it_is_told_not_to(cli):
    keep(OLD)
    keep(OLD.assign(eur=[1.0, 2.5, 3.0]))
    shown = cli("diff", "out@1", "out@2").out
    assert "rows paired by shop + till\n1 row changed (eur);" in shown
    assert cli("diff", "out@1", "out@2", "--json").json["key"] == ["shop", "till"]
    assert "1 row added, 1 row removed" in cli("diff", "out@1", "out@2", "--no-key").out
    cli("diff", "out@1", "out@2", "--no-key", "--key", "shop").refused("Leave one out")
    assert "Pass key=True" in repr(diff("out@1", "out@2"))
    assert diff("out@1", "out@2", key=True).counts == (0, 0, 1)


def test_a_count_beside_a_column_never_reads_as_its_value():
    found = diff(OLD, OLD.assign(till=[1, 2, 7], eur=[0.0, 2.0, 0.0]), key=[])
    assert found.row_summary() == "2 rows added, 2 rows removed, with other values in till, eur"
    keyed = OLD.assign(id=[1, 2, 3])
    found = diff(keyed, keyed.assign(till=[1, 2, 7], eur=[0.0, 2.0, 0.0]), key="id")
    assert found.row_summary() == "2 rows changed (till in 1 row, eur in 2 rows)"


def test_a_slice_of_lists_that_hold_only_nulls_can_be_diffed():
    lists = pa.table({"id": [1, 2, 3], "tags": [[None], [], [None, None]]})
    assert diff(lists.slice(1), lists.slice(2)).counts == (0, 1, 0)


def test_text_that_arrow_holds_as_views_can_be_diffed():
    names = pa.table({"name": pa.array(["a", "b", "c"], pa.string_view())})
    assert rows(diff(names, names.slice(1)).removed) == [("a",)]


def test_a_failing_gate_counts_exactly_and_shows_rows_only_on_request(cli, project):
    keep(OLD.assign(who="FAKE1"))
    keep(OLD.assign(who="FAKE1", eur=[1.0, 2.25, 3.0000001]))
    failed = cli("gate", "--summary", "s.md")
    assert "2 rows changed (eur); the largest difference is 0.25, in eur" in failed.out
    assert failed.code == 1
    assert "2.25" not in failed.out + (project / "s.md").read_text()
    assert "2.0 → 2.25" in cli("gate", "--show-rows").out
    assert "1 row changed" in cli("gate", "--rtol", "1e-6").out
    passed = cli("gate", "--atol", "0.25")
    assert passed.code == 0
    assert "within the tolerance" in passed.out


@pytest.mark.parametrize(
    ("new", "options"),
    [
        (OLD.assign(till=[1, 2, 2]), {}),
        (OLD.assign(eur=[1.0, 2.0, np.nan]), {}),
        (OLD.assign(eur=1.0, more=1), {}),
        (OLD.assign(eur=1.0), {"keep": False}),
    ],
)
def test_a_tolerance_excuses_nothing_but_floats_that_were_compared(cli, new, options):
    keep(OLD)
    keep(new, **options)
    assert cli("gate", "--atol", "100").code == 1


def test_labels_that_are_not_compared_are_mentioned(cli):
    keep(pd.Series({2023: 20.0, 2024: 10.0}))
    keep(pd.Series({2023: 10.0000001, 2024: 20.0}))
    assert "rename_axis" in cli("gate", "--rtol", "1e-6").out
    assert "rename_axis" in diff("out@1", "out@2", rtol=1e-6).notes[0]
    assert diff(OLD[[]], OLD[[]]).same
