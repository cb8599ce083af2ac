"""The charts as they are drawn: what each shows, and where."""

import json
import math
import re
from dataclasses import replace
from datetime import date, timedelta
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from support.commands import receipt_file, record

import ubunye_core
from ubunye_core.compare.distributions import Bin, Distribution
from ubunye_nb import timings_chart
from ubunye_nb.ui.charts.distributions import distribution_chart
from ubunye_nb.ui.charts.drawing import as_svg
from ubunye_nb.ui.charts.trend import Day, Trend, trend_chart

STEPS, DURATIONS, ROWS = "step by step", "Duration of each run", "Rows in each output"
FIRST = date(2026, 3, 1)


def placed(chart):
    """Return each element of the drawn chart, with how far down it is."""

    def walk(element, y):
        if moved := re.match(r"translate\(.*?,(.*?)\)", element.get("transform", "")):
            y += float(moved[1])
        yield element, y
        for child in element:
            yield from walk(child, y)

    return list(walk(ElementTree.fromstring(as_svg(chart)), 0))


def texts(chart):
    return {element.text: y for element, y in placed(chart) if element.text}


def marks(chart):
    """Return how far down each mark is, by its tooltip."""
    paths = ((one.get("aria-label"), y) for one, y in placed(chart) if one.tag.endswith("path"))
    return {label: y for label, y in paths if label}


def table():
    record("t")


def number():
    with ubunye_core.task("t") as run:
        run.output("total", 3)


def failed():
    record("t", fail=True)


def killed():
    path = receipt_file(record("t"))
    unended = {"status": "running", "duration_sec": None, "timings": [], "outputs": []}
    path.write_text(json.dumps(json.loads(path.read_text()) | unended))


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([table, table], [STEPS, DURATIONS, ROWS]),
        ([number, number], [STEPS, DURATIONS]),
        ([failed, failed], [STEPS, DURATIONS]),
        ([table, failed], [STEPS, DURATIONS, ROWS]),
        ([table, killed], [DURATIONS, ROWS]),
        ([killed], []),
    ],
)
def test_timings_has_the_charts_that_apply_one_under_another(runs, expected):
    for run in runs:
        run()
    shown = texts(timings_chart("t"))
    titles = {t: y for t in (STEPS, DURATIONS, ROWS) for text, y in shown.items() if t in text}
    assert list(titles) == expected
    assert all(lower - upper > 70 for upper, lower in pairwise(titles.values()))
    assert ("No run has ended, so none was timed." in shown) == (not expected)


def test_a_run_that_never_ended_is_not_charted_as_instant():
    table()
    killed()
    assert len([label for label in marks(timings_chart("t")) if " UTC: " in label]) == 1


def test_a_category_too_rare_to_see_has_its_counts_beside_it():
    bins = [Bin("typo", 0, 1), Bin("Durban", 5000, 4999), Bin("Accra", 7, 7)]
    shown = texts(distribution_chart(Distribution("city", "category", bins)))
    for label, counts in [("typo", "0 → 1"), ("Durban", "5,000 → 4,999"), ("Accra", "7")]:
        assert shown[counts] == pytest.approx(shown[label], abs=2)


def week(last, why="odd"):
    days = [Day(FIRST + timedelta(n), 100 + n, (95, 110)) for n in range(6)]
    return [*days, Day(FIRST + timedelta(6), last, (95, 110), why)]


def test_each_day_tells_its_value_and_an_unusual_one_tells_why():
    chart = trend_chart([Trend("rows", week(120, "<b>high</b>")[::-1])])
    chart.to_dict()  # against Vega-Lite's schema
    found = marks(chart)
    assert len(found) == 7
    assert (
        found["2026-03-07: 120, unusual: <b>high</b>"] < found["2026-03-01: 100, usually 95 to 110"]
    )


@pytest.mark.parametrize(("last", "label"), [(10_000, "10,000"), (-10_000, "-10,000")])
def test_a_wild_day_is_labelled_at_the_edge_and_leaves_the_others_readable(last, label):
    chart = trend_chart([Trend("rows", week(last))])
    *ordinary, wild = marks(chart).values()
    assert max(ordinary) - min(ordinary) > 25
    assert wild < min(ordinary) if last > 0 else wild > max(ordinary)
    assert texts(chart)[label] == pytest.approx(wild, abs=5)


def test_one_very_wide_band_is_cut_off_and_changes_nothing_else():
    usual = week(104, "")
    wide = [replace(usual[0], usual=(-5000, 5000)), *usual[1:]]
    charts = [trend_chart([Trend("rows", days)]) for days in (usual, wide)]
    assert list(marks(charts[0]).values()) == list(marks(charts[1]).values())
    assert placed(charts[0])[0][0].get("height") == placed(charts[1])[0][0].get("height")


def test_a_share_is_a_percentage_and_a_trend_with_no_values_is_left_out():
    nulls = Trend("nulls", [Day(FIRST, 0.004), Day(FIRST + timedelta(1), 0.6)], is_share=True)
    chart = trend_chart([Trend("median", [Day(FIRST, None)]), nulls])
    assert list(marks(chart)) == ["2026-03-01: 0.4%", "2026-03-02: 60%"]
    assert {"nulls", "40%", "2026-03-01"} <= set(texts(chart))
    assert "median" not in texts(chart)


NUMBERS = st.floats(-1e18, 1e18, width=64) | st.sampled_from([0, math.nan, math.inf])
DAYS = st.builds(
    Day,
    st.dates(date(1960, 1, 1), date(2100, 1, 1)),
    NUMBERS | st.none(),
    st.lists(NUMBERS, min_size=2, max_size=2).map(sorted).map(tuple) | st.none(),
    st.sampled_from(["", "odd"]),
)


@seed(3)
@settings(max_examples=12, deadline=None, phases=[Phase.generate])
@given(st.lists(DAYS, max_size=6, unique_by=lambda day: day.date))
def test_every_finite_value_is_marked_inside_the_chart(days):
    found = marks(trend_chart([Trend("n", days)]))
    finite = [day for day in days if day.value is not None and math.isfinite(day.value)]
    assert sorted(label[:10] for label in found) == sorted(str(day.date) for day in finite)
    assert all(15 < y < 180 for y in found.values())
