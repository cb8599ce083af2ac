import datetime as dt
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.kernel import stored_receipts

from ubunye_core import ExpectationError, UbunyeError, expect, fingerprint, task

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
LIBRARIES = {
    "pandas": TABLE.to_pandas,
    "pandas with an index": lambda: TABLE.to_pandas().set_index(["id", "code"]),
    "arrow": lambda: TABLE,
    "polars": lambda: pl.from_arrow(TABLE),
}


def run(frame, *rules, source=None):
    @task("out")
    def body(source):
        for rule in rules:
            expect("out", **rule)
        return frame

    return body(source)


def results():
    return stored_receipts(".")[-1]["expectations"]


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("rule", "name", "failed"),
    [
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
    ],
)
def test_each_rule_counts_the_same_rows_in_every_library(library, rule, name, failed):
    run(LIBRARIES[library](), rule | {"severity": "warn"})
    (result,) = results()
    assert (result["rule"], result["failed"], result["passed"]) == (name, failed, not failed)


@pytest.mark.parametrize("library", LIBRARIES)
def test_quarantine_moves_rows_aside_with_their_reasons(library):
    frame = LIBRARIES[library]()
    with task("t") as recording:
        expect("out", not_null="id", severity="quarantine", quarantine="bad")
        expect("out", between={"column": "eur", "min": 0}, severity="quarantine")
        recording.output("out", frame)
    kept, rejects = recording.outputs.values()
    reasons = pa.array(rejects["_ubunye_failed_rules"]).to_pylist()
    assert (type(kept), len(kept), reasons) == (
        type(frame),
        3,
        ["id_not_null", "id_not_null,eur_between"],
    )
    assert [(o.name, o.data_hash) for o in recording.receipt.outputs] == [
        ("out", fingerprint(frame[:3]).data_hash),
        ("bad", fingerprint(rejects).data_hash),
    ]


def test_a_function_returns_the_rows_that_stay_and_too_many_rejects_fail():
    rule = {"not_null": "id", "severity": "quarantine"}
    assert len(run(TABLE, rule | {"max_quarantine_rate": 0.4})) == 3
    with pytest.raises(ExpectationError, match="2 of 5 rows quarantined; the limit is 39%"):
        run(TABLE, rule | {"max_quarantine_rate": 0.39})


@pytest.mark.parametrize(
    ("values", "check", "passed"),
    [
        ([0.3, 0.2, 0.1, 1e16], {"rows": {"max_lost": 0}, "sum": {"column": "v"}}, [True, True]),
        ([0.1, 0.2, 0.3], {"rows": {"max_lost": "25%"}}, [True]),
        ([0.1, 0.2, 0.3], {"rows": {"max_lost": "24%", "max_gained": 9}}, [False]),
        ([0.0] * 5, {"rows": {"max_lost": 0}}, [True]),
        ([0.0] * 5, {"rows": {"max_gained": 0}}, [False]),
        ([1.001e16], {"sum": {"column": "v", "tolerance": "0.2%"}}, [True]),
        ([1.001e16], {"sum": {"column": "v", "tolerance": 5}}, [False]),
        ([float("inf")], {"sum": {"column": "v", "tolerance": "100%"}}, [False]),
    ],
)
def test_reconcile(values, check, passed):
    source = pd.DataFrame({"v": [1e16, 0.1, 0.2, 0.3]})
    run(
        pd.DataFrame({"v": values}),
        {"reconcile": {"input": "source", **check}, "severity": "warn"},
        source=source,
    )
    assert [result["passed"] for result in results()] == passed


@pytest.mark.parametrize(
    ("rule", "phrase"),
    [
        ({"not_null": "cdoe"}, "there is no column cdoe. Did you mean code?"),
        ({"not_null": "gone", "severity": "quarantine"}, "there is no column gone"),
        ({"between": {"column": "code", "min": 0}}, "does not fit column code, which is string"),
    ],
)
def test_a_rule_that_cannot_be_applied_never_passes(rule, phrase):
    with pytest.raises(ExpectationError) as raised:
        run(TABLE.to_pandas(), rule)
    assert phrase in str(raised.value)


@pytest.mark.parametrize(
    ("rule", "phrase"),
    [
        ({}, "exactly one of"),
        ({"not_null": "a", "unique": "a"}, "exactly one of"),
        ({"notnull": "a"}, "Did you mean not_null?"),
        ({"between": {"column": "a"}}, "needs min, max or both"),
        ({"matches": {"column": "a", "pattern": "("}}, "not a regular expression"),
        ({"row_count": {"min": 1}, "severity": "quarantine"}, "judges no single row"),
        ({"reconcile": {"input": "nope", "rows": {"max_lost": 0}}}, "it is not an input"),
    ],
)
def test_a_wrong_rule_is_refused(rule, phrase):
    with pytest.raises(UbunyeError) as raised:
        run(TABLE, rule)
    assert phrase in str(raised.value)
