"""Rules, and what each must find in every library."""

import datetime as dt
from decimal import Decimal

import pyarrow as pa

from support.kernel import stored_receipts
from ubunye_core import expect, task

DAY = dt.datetime(2026, 1, 1)
TABLE = pa.table(
    {
        "id": [1, 2, 2, None, None],
        "code": ["ABC", "abc", None, "ABC", "xABCx"],
        "eur": [0.0, 10.0, 10.5, None, -1.0],
        "price": [Decimal("1.50"), Decimal("0.10"), None, None, None],
        "at": [DAY, DAY + dt.timedelta(days=2), None, None, None],
        "zoned": pa.array(
            [DAY, DAY + dt.timedelta(days=2), None, None, None], pa.timestamp("us", "UTC")
        ),
        "day": [DAY.date(), dt.date(2026, 1, 3), None, None, None],
        "state": pa.array(["new", "paid", "lost", None, "new"]).dictionary_encode(),
    }
)
# Each with its name, and how many rows or columns of TABLE break it.
RULES = [
    ({"not_null": "id"}, "id_not_null", 2),
    ({"unique": "id"}, "id_unique", 2),
    ({"unique": ["id", "eur"]}, "id_eur_unique", 0),
    ({"between": {"column": "eur", "min": 0, "max": 10}}, "eur_between", 2),
    ({"between": {"column": "eur", "min": "0"}, "name": "no_refunds"}, "no_refunds", 1),
    ({"between": {"column": "price", "min": 0.1, "max": 1}}, "price_between", 1),
    ({"between": {"column": "at", "max": "2026-01-02"}}, "at_between", 1),
    ({"between": {"column": "zoned", "max": DAY.date()}}, "zoned_between", 1),
    ({"between": {"column": "day", "min": "2026-01-02"}}, "day_between", 1),
    ({"between": {"column": "state", "min": "m"}}, "state_between", 1),
    ({"one_of": {"column": "state", "values": ["new", "paid"]}}, "state_one_of", 1),
    ({"one_of": {"column": "id", "values": [1]}}, "id_one_of", 2),
    ({"matches": {"column": "code", "pattern": "^[A-Z]{3}$"}}, "code_matches", 2),
    ({"matches": {"column": "code", "pattern": "ABC"}}, "code_matches", 1),
    ({"matches": {"column": "code", "pattern": "^(?!x)"}}, "code_matches", 1),
    ({"matches": {"column": "id", "pattern": r"^\d$"}}, "id_matches", 0),
    ({"row_count": {"min": 5, "max": 5}}, "row_count", 0),
    ({"row_count": {"max": 4}}, "row_count", 1),
    ({"columns": {"code": "string", "eur": ["float32", "float64"]}}, "columns", 0),
    ({"columns": {"code": "int64", "gone": "bool"}}, "columns", 2),
    ({"columns": {"code": "string"}, "extra": "forbid"}, "columns", 7),
]
MISFITS = [
    ({"not_null": "cdoe"}, "there is no column cdoe. Did you mean code?"),
    ({"not_null": "gone", "severity": "quarantine"}, "there is no column gone"),
    ({"between": {"column": "code", "min": 0}}, "does not fit column code, which is string"),
]
# An output's values, a check against RECONCILED, and whether each part of it passes.
RECONCILED = [1e16, 0.1, 0.2, 0.3]
RECONCILIATIONS = [
    ([0.3, 0.2, 0.1, 1e16], {"rows": {"max_lost": 0}, "sum": {"column": "v"}}, [True, True]),
    ([0.1, 0.2, 0.3], {"rows": {"max_lost": "25%"}}, [True]),
    ([0.1, 0.2, 0.3], {"rows": {"max_lost": "24%", "max_gained": 9}}, [False]),
    ([0.0] * 5, {"rows": {"max_lost": 0}}, [True]),
    ([0.0] * 5, {"rows": {"max_gained": 0}}, [False]),
    ([1.001e16], {"sum": {"column": "v", "tolerance": "0.2%"}}, [True]),
    ([1.001e16], {"sum": {"column": "v", "tolerance": 5}}, [False]),
    ([float("inf")], {"sum": {"column": "v", "tolerance": "100%"}}, [False]),
]


def run(frame, *rules, source=None):
    @task("out")
    def body(source):
        for rule in rules:
            expect("out", **rule)
        return frame

    return body(source)


def results():
    return stored_receipts(".")[-1]["expectations"]
