"""The parts of a view that show rows: Sample, Schema and the row diff."""

import json
import re
from dataclasses import replace
from html import unescape

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import browsing
from support.commands import keep

from ubunye_core.compare.windows import as_text as value_text
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store
from ubunye_nb.ui.documents import routes
from ubunye_nb.ui.documents.html import as_fragment
from ubunye_nb.ui.documents.text import as_text
from ubunye_nb.ui.pages.routing import page
from ubunye_nb.ui.pages.site import Site

T = "notebooks/default/t"
SALES = pd.DataFrame({"store": list("AABB"), "day": [1, 2, 1, 2], "units": [10, 20, 30, 40]})


def sample(frame):
    return routes.Sample(T, keep(frame).run_id, "out")


def row_diff(old, new):
    return routes.RowDiff(T, keep(old).run_id, keep(new).run_id, "out")


def lines(route):
    return [
        " ".join(row.split()) for row in as_text(page(Site(Store()), route)).splitlines() if row
    ]


def options(route, label):
    """From each option's text to its value."""
    html = as_fragment(page(Site(Store()), route))
    select = re.search(f'<select aria-label="{label}".*?</select>', html)[0]
    found = re.findall('<option value="(.*?)".*?>(.*?)</option>', select)
    return {unescape(text): json.loads(unescape(value)) for value, text in found}


@pytest.mark.parametrize("convert", [lambda t: t, lambda t: t.to_pandas(), pl.from_arrow])
def test_each_filter_and_order_gives_its_rows(convert):
    browsing.check(convert(browsing.TABLE))


def test_a_sample_is_filtered_and_sorted_as_a_whole_and_keeps_each_rows_index():
    start = sample({"n": range(1000), "odd": [n % 2 for n in range(1000)]})
    arranged = replace(start, where="odd = 1", sort=options(start, "Sort by")["n ↓"])
    assert lines(arranged)[:4] == [
        "Filter: odd = 1 · Sort by: n ↓",
        "500 of 1,000 rows",
        "(index) n odd",
        "999 999 1",
    ]
    assert lines(replace(arranged, row="500"))[-2:] == ["1 1 1", "Rows 491 to 500 of 500"]


@pytest.mark.parametrize(
    ("typed", "phrase"),
    [
        ({"row": "1,000"}, "Rows 991 to 1,000 of 1,000"),
        ({"row": "451"}, "Rows 451 to 460"),
        ({"row": "99999"}, "Rows 991 to 1,000"),
        ({"row": "0"}, "Rows 1 to 10"),
        ({"row": "last"}, "Type a row's number"),
        ({"where": "n > many"}, "n holds numbers"),
        ({"where": "m > 1"}, "No row matches"),
        ({"sort": "+gone"}, "Rows 1 to 10"),
    ],
)
def test_what_is_typed_gets_an_answer_and_can_be_put_right(typed, phrase):
    route = replace(sample({"n": range(1000)}), **typed)
    assert phrase in "\n".join(lines(route))
    assert 'aria-label="Filter"' in as_fragment(page(Site(Store()), route))


def test_an_unnamed_index_of_years_shows_on_every_page_and_in_a_diff(cli):
    old = pd.Series(np.arange(400) / 2, range(1700, 2100))
    assert "2050 175.0" in lines(replace(sample(old), page=35))
    assert lines(replace(sample(old.reset_index(drop=True)), page=35))[:2] == ["value", "175.0"]
    assert "2024 162.0 → 0.0" in lines(row_diff(old, old.mask(old.index == 2024, 0)))
    assert lines(row_diff(old, old[:-1]))[-1] == "2099 199.5"
    assert "2099" in cli("diff", "out@HEAD^", "out").out
    assert cli("diff", "out@HEAD^", "out", "--json").json["labels"]["removed"] == [2099]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.1 + 0.2, "0.3"),
        (1 / 3, "0.333333333333"),
        (float(np.float32(0.1)), "0.1"),
        (float(np.float32(1234.567)), "1234.567"),
        (0.0009765625, "0.0009765625"),
        (1234567890123.25, "1234567890123.25"),
        (float(2**53), "9007199254740992.0"),
        (1e300 / 3, "3.33333333333e+299"),
        (float("nan"), "nan"),
        ([{"x": 0.1 + 0.2}, "0.30000000000000004"], "[{'x': 0.3}, '0.30000000000000004']"),
    ],
)
def test_a_float_has_no_digits_that_come_only_from_being_binary(value, text):
    assert value_text(value) == text


def test_float32_reads_as_typed_and_noise_reads_as_a_nudge():
    old = pd.DataFrame({"id": [1], "single": np.float32([0.1]), "sum": [0.3]})
    new = old.assign(single=np.float32([0.2]), sum=[0.1 + 0.2])
    assert lines(sample(new))[-1] == "1 0.2 0.3"
    assert lines(row_diff(old, new))[-1].endswith("0.1 → 0.2 0.3 → 0.3 + 5.6e-17")
    assert Wording.of_numbers(0.1 + 0.2, 0.3).all == "0.3 → 0.3 - 5.6e-17"


def test_the_schema_has_the_tables_own_order_and_verify_accepts_it(cli):
    keep(SALES)
    shown = lines(routes.TableAt(T, keep(SALES.assign(units=0)).run_id, "out"))
    start = shown.index("Column Type Change") + 1
    assert [row.split()[0] for row in shown[start : start + 3]] == ["store", "day", "units"]
    assert cli("verify").code == 0


def test_a_key_is_built_column_by_column_and_the_found_one_stays_on_offer():
    start = row_diff(SALES, SALES.assign(units=[11, 20, 30, 40]))
    assert "A 1 10 → 11" in lines(start)
    one = replace(start, key=options(start, "Pair rows by")["day"])
    two = replace(start, key=options(one, "and by")["units"])
    assert "Pair rows by: day + units" in lines(two)
    assert options(two, "Pair rows by")["store + day (found)"] == start.key


def test_a_key_that_these_runs_lack_gives_way_to_the_found_one():
    shown = lines(replace(row_diff(SALES, SALES.assign(units=0)), key='["till"]'))
    assert shown[0] == "These runs cannot be paired by till."
    assert "Pair rows by: store + day (found)" in shown
