import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.expectations import MISFITS, RECONCILED, RECONCILIATIONS, RULES, TABLE, results, run

from ubunye_core import ExpectationError, UbunyeError, expect, fingerprint, task

LIBRARIES = {
    "pandas": TABLE.to_pandas,
    "pandas with an index": lambda: TABLE.to_pandas().set_index(["id", "code"]),
    "arrow": lambda: TABLE,
    "polars": lambda: pl.from_arrow(TABLE),
}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    ("rule", "name", "failed"),
    RULES,
)
def test_each_rule_counts_the_same_rows_in_every_library(library, rule, name, failed):
    run(LIBRARIES[library](), rule | {"severity": "warn"})
    (result,) = results()
    assert result["rule"] == name
    assert result["failed"] == failed
    assert result["passed"] == (not failed)


@pytest.mark.parametrize("library", LIBRARIES)
def test_quarantine_moves_rows_aside_with_their_reasons(library):
    frame = LIBRARIES[library]()
    with task("t") as recording:
        expect("out", not_null="id", severity="quarantine", quarantine="bad")
        expect("out", between={"column": "eur", "min": 0}, severity="quarantine")
        recording.output("out", frame)
    kept, rejects = recording.outputs.values()
    reasons = pa.array(rejects["_ubunye_failed_rules"]).to_pylist()
    assert type(kept) is type(frame)
    assert len(kept) == 3
    assert reasons == ["id_not_null", "id_not_null,eur_between"]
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
    RECONCILIATIONS,
)
def test_reconcile(values, check, passed):
    source = pd.DataFrame({"v": RECONCILED})
    run(
        pd.DataFrame({"v": values}),
        {"reconcile": {"input": "source", **check}, "severity": "warn"},
        source=source,
    )
    assert [result["passed"] for result in results()] == passed


@pytest.mark.parametrize(
    ("rule", "phrase"),
    MISFITS,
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
