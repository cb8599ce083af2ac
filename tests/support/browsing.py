"""A table, and the rows that each filter and sort order must give of it on every engine."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa

from ubunye_core.compare.browsing import Arrangement, parse_filter
from ubunye_core.compare.windows import window
from ubunye_core.plugins.registry import fingerprint, table_adapter

BIG = 2**55
TABLE = pa.table(
    {
        "id": [1, 2, 3, 4],
        "big": [BIG, BIG + 1, BIG + 2, BIG + 3],
        "the.name": ["Fig", "kiwi (50%)", None, "a > b"],
        "kg": [0.1 + 0.2, 2.5, None, -1.0],
        "single": pa.array([0.1, 0.2, 0.3, float("nan")], pa.float32()),
        "eur": [Decimal("1.10"), None, Decimal("9.00"), Decimal("10.00")],
        "day": [dt.date(2026, 1, 31), dt.date(2026, 2, 1), dt.date(2026, 2, 9), None],
        "ripe": [True, False, None, True],
        "tags": [["x"], [], None, ["plum"]],
    }
)
# What is typed, and the ids of the rows that it gives.
FILTERS = {
    "fig": [1],
    "(50%": [2],
    "a > b": [4],
    "plum": [4],
    "' or 1=1 --": [],
    "the.name = FIG": [1],
    "the.name == 'a > b'": [4],
    "the.name != fig": [2, 3, 4],
    "the.name = null": [3],
    "kg != null": [1, 2, 4],
    "kg=0.3": [1],
    "kg > 0.3": [2],
    "kg <= 0.3": [1, 4],
    "single = 0.1": [1],
    "single > 0.1": [2, 3],
    f"big = {BIG + 1}": [2],
    "id >= 2.5": [3, 4],
    "id < 1e30": [1, 2, 3, 4],
    "eur > 9": [4],
    "eur = 1.1": [1],
    "day = 2026-02": [2, 3],
    "day < 2026-02-09": [1, 2],
    "ripe = true": [1, 4],
}
SORTS = {("kg", False): [4, 1, 2, 3], ("kg", True): [2, 1, 4, 3], ("eur", True): [4, 3, 1, 2]}


def check(frame):
    types = {column.name: column.type for column in fingerprint(frame).columns}

    def ids(how):
        rows = table_adapter(frame).arranged(frame, how)
        found = [row[0] for row in window(rows.frame, 9).rows]
        assert rows.total in (None, len(found))
        return found

    assert {t: sorted(ids(Arrangement(parse_filter(t, types)))) for t in FILTERS} == FILTERS
    assert {by: ids(Arrangement("", *by)) for by in SORTS} == SORTS
