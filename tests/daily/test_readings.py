"""What counts as unusual, from profiles alone."""

import re
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.daily import broken, day, orders

from ubunye_core import fingerprint
from ubunye_core.daily.measures import Day
from ubunye_core.daily.readings import oddities
from ubunye_core.plugins.registry import adapter_of


def profiled(number, value):
    profile = adapter_of(value).profile(value)
    return Day(day(number), profile.replace(data_hash=fingerprint(value).data_hash))


@cache
def ordinary(number):
    return profiled(number, orders(number))


def said(today, earlier):
    return [w.all for w in oddities("x", today, earlier[::-1][:56], lambda _: True)]


def reported(values):
    """The numbers of the days on which something is unusual."""
    days = [profiled(number, value) for number, value in enumerate(values)]
    return [number for number in range(len(days)) if said(days[number], days[:number])]


def after_a_month(table):
    return said(profiled(28, table), [ordinary(number) for number in range(28)])


@pytest.mark.parametrize("growth", [1, 1.03, 0.98])
def test_weekends_trends_ids_and_a_new_month_are_usual(growth):
    assert reported(orders(number, growth) for number in range(65)) == []


def test_a_feed_that_skips_weekends_or_is_empty_on_them_is_usual():
    days = [ordinary(number) for number in range(50) if number % 7 < 5]
    assert not any(said(today, days[:at]) for at, today in enumerate(days))
    assert reported(orders(n).head(10**6 * (n % 7 < 5)) for n in range(40)) == []


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda t: t.assign(amount=t.amount * 100), r"amount is (9.|100) times its usual level"),
        (lambda t: t.assign(amount=t.amount / 100), r"amount is 1/(9.|100) of its usual level"),
        (lambda t: t.assign(amount=0.0), "amount 100% zero, usually under 1%"),
        (lambda t: t.assign(amount=-t.amount), "amount 100% negative"),
        (lambda t: t.assign(amount=t.amount.mask(t.index == 5, 1e7)), "amount reaches"),
        (lambda t: t.assign(amount=t.amount.astype(str)), "amount holds text, usually numbers"),
        (lambda t: t.assign(amount=None), "amount 100% null"),
        (lambda t: broken(t).assign(amount=t.amount), "country 60% null, usually under 1%"),
        (lambda t: t.replace("Chad", "TD"), r"country has new or rare values in \d+% of its rows"),
        (lambda t: t[t.country != "Chad"], "country has lost 'Chad', usually 2.% of its rows"),
        (lambda t: t.drop(columns="country"), "country is missing"),
        (lambda t: t.assign(tax=1), "tax is a new column"),
        (lambda t: t.assign(id=t.id // 2 * 2), "id repeats a value in 50% of its rows"),
        (lambda t: t.assign(placed=t.placed - pd.Timedelta(days=3)), "placed is 3 days earlier"),
        (lambda t: t.head(0), r"0 rows, usually about 9.0"),
        (lambda t: t.head(300), "300 rows, usually about"),  # usual on a Sunday, not on a Monday
        (lambda t: orders(27), "the same rows as on 2026-03-29"),
    ],
)
def test_a_fault_is_named_once(edit, words):
    (found,) = after_a_month(edit(orders(28)))
    assert re.match(words, found)


def test_a_week_of_history_is_needed():
    days = [ordinary(number) for number in range(7)]
    assert said(profiled(7, broken(orders(7))), days[1:]) == []
    assert len(said(profiled(7, broken(orders(7))), days)) == 2
    # One weekend is enough to tell its dip from noise.
    assert said(profiled(7, orders(7).head(400)), days)


@pytest.mark.parametrize("bad", [[8, 10], [9, 15], [20, 21, 22], [14, 21, 30]])
def test_broken_days_neither_hide_the_next_nor_make_a_good_day_unusual(bad):
    assert reported(broken(orders(n)) if n in bad else orders(n) for n in range(40)) == bad


def test_a_lasting_shift_is_usual_after_four_days():
    assert reported(100.0 + n % 3 + 900 * (n >= 30) for n in range(70)) == [30, 31, 32, 33]


def test_the_end_of_a_fault_that_lasted_a_week_is_not_reported():
    assert reported(100.0 + n % 3 + 900 * (30 <= n < 37) for n in range(70)) == [30, 31, 32, 33]


def test_a_column_that_stays_away_is_reported_for_four_days():
    tables = (orders(n).drop(columns=["country"] * (n >= 30)) for n in range(45))
    assert reported(tables) == [30, 31, 32, 33]


def test_a_narrow_column_that_shifts_is_unusual():
    pressures = (np.random.default_rng(n).normal(1013 + 60 * (n == 20), 3, 99) for n in range(22))
    assert reported(map(pd.Series, pressures)) == [20]


def test_columns_that_differ_every_day_are_usual():
    assert reported(pd.DataFrame({f"shop {n}": [1, 2], "all": [3, 4]}) for n in range(20)) == []


def test_small_counts_and_numbers_around_zero_are_usual_until_they_jump():
    rng = np.random.default_rng(0)
    assert reported([*map(int, rng.poisson(0.3, 90)), 80]) == [90]
    assert reported([*rng.normal(0, 5, 90), 500.0]) == [90]
    assert reported([*rng.normal(50, 1, 20), float("nan")]) == [20]


@given(st.lists(st.floats() | st.integers(), min_size=8, max_size=16))
def test_any_numbers_can_be_judged_and_a_constant_is_usual(numbers):
    reported(numbers)
    reported(pd.DataFrame({"a": [float(n), 1.0], "b": float(n)}) for n in numbers)
    assert reported([numbers[0]] * 10) == []
