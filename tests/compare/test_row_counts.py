"""How many rows a card, a history, a comparison and the gate say have changed."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import keep

from ubunye_core import diff
from ubunye_core.adapters.eager import storing
from ubunye_core.compare import row_counts
from ubunye_core.compare.changes import dataset_change
from ubunye_core.gate.review import review
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.datasets import measured
from ubunye_core.store import Store

RANDOM = np.random.default_rng(0)
REPEATS = pd.DataFrame(
    {
        "shop": RANDOM.choice(list("NSE"), 20_000),
        "qty": RANDOM.integers(1, 5, 20_000),
        "flag": RANDOM.random(20_000) < 0.5,
    }
)
EDITED = REPEATS.assign(qty=REPEATS.qty.mask(REPEATS.index < 200, 9))
FLIPPED = REPEATS.assign(flag=REPEATS.flag ^ (REPEATS.index < 100))
ORDERS = pd.DataFrame(
    {"id": range(5000), "shop": REPEATS.shop[:5000], "eur": 1 + RANDOM.random(5000)}
)
ZEROED = ORDERS[1:].assign(eur=0.0)
COMMANDS = [["history", "out"], ["lineage", "compare"], ["compare"], ["table", "out"]]


@pytest.mark.parametrize(
    ("old", "new", "words", "in_gate"),
    [
        (REPEATS, EDITED, "200 of 20,000 rows (qty)", "200 of 20,000 rows changed (qty)"),
        (REPEATS, FLIPPED, "100 of 20,000 rows (flag)", "100 of 20,000 rows changed (flag)"),
        (REPEATS, EDITED[::-1], "200 of 20,000 rows (qty)", "200 of 20,000 rows changed (qty)"),
        (
            ORDERS,
            ZEROED,
            "1 row removed, 4,999 rows changed (eur)",
            "1 row removed, 4,999 rows changed (eur)",
        ),
        (
            ORDERS[["shop", "eur"]],
            ZEROED[["shop", "eur"]],
            "5,000 -> 4,999 rows, and other values in eur",
            "5,000 rows removed, with other values in eur",
        ),
        (ORDERS, ORDERS[1:], "5,000 -> 4,999 rows\n", "5,000 -> 4,999 rows: 1 row removed"),
        (ORDERS[:-2], ORDERS[2:], "2 rows added, 2 rows removed", "2 rows added, 2 rows removed"),
    ],
)
def test_every_view_gives_the_exact_count(cli, old, new, words, in_gate):
    keep(old)
    keep(new)
    for command in COMMANDS:
        shown = cli(*command).out
        assert words in shown, command
        assert "at least" not in shown, command
    assert in_gate in cli("gate").out


def test_a_card_gives_the_exact_count(kernel):
    kernel.ok("src = pd.DataFrame({'shop': list('NS') * 10_000, 'qty': 1})")
    kernel.task("out = src.copy()")
    kernel.ok("src.loc[:199, 'qty'] = 9")
    assert "out changed: 200 of 20,000 rows (qty); cause" in kernel.task("out = src.copy()").card


def test_a_changed_reruns_card_reads_each_snapshot_once(monkeypatch):
    runs = [keep(ORDERS.assign(eur=ORDERS.eur * rate)) for rate in (1, 2, 3)]
    read, real = [], storing.read_tables
    monkeypatch.setattr(storing, "read_tables", lambda *a: read.append(a[0]) or real(*a))
    found = review(Store(), Store().history_of(runs[-1]), runs[-1], None)
    assert found.comparison.descriptions["out"].none == "5,000 of 5,000 rows (eur)"
    assert len(read) == len(set(read)) == 3


def test_an_ignored_column_is_not_counted(cli, project):
    (project / "ubunye.toml").write_text('[[outputs]]\ncolumn = "flag"\nignore = true\n')
    keep(REPEATS)
    keep(EDITED.assign(flag=~REPEATS.flag))
    assert "200 of 20,000 rows (qty)" in cli("history", "out").out


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (REPEATS, EDITED, "column qty, at least 200 rows"),
        (ORDERS, ZEROED, "5,000 -> 4,999 rows, and other rows differ too"),
    ],
)
@pytest.mark.parametrize("is_kept", [False, True])
def test_rows_that_are_not_kept_or_too_many_get_a_bound(cli, monkeypatch, old, new, words, is_kept):
    monkeypatch.setattr(row_counts, "QUICK_CELLS", 10_000)
    keep(old, keep=is_kept)
    keep(new, keep=is_kept)
    assert words in cli("history", "out").out


def test_the_tables_of_one_view_share_a_budget_and_the_newest_comes_first(cli, monkeypatch):
    monkeypatch.setattr(row_counts, "QUICK_CELLS", 100_000)
    for frame in (REPEATS, EDITED, REPEATS):
        keep(frame)
    newest, older = cli("history", "out").out.splitlines()[2:4]
    assert newest.endswith("200 of 20,000 rows (qty)")
    assert older.endswith("at least 200 rows")


VALUES = st.lists(st.integers(0, 3), max_size=40)


@given(VALUES, VALUES)
def test_the_bound_is_never_over_the_truth(before, after):
    old, new = (pd.DataFrame({"n": values}, dtype="int64") for values in (before, after))
    blank = Dataset(name="out", direction="output", format="pandas", location="memory")
    change = dataset_change(*(measured(blank, frame, "rows-x1") for frame in (old, new)))
    counts = diff(old, new).counts
    assert abs(len(old) - len(new)) <= change.rows_at_least <= max(counts.added, counts.removed)
