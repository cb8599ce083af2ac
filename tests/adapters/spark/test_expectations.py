import math
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.expectations import MISFITS, RECONCILED, RECONCILIATIONS, RULES, TABLE, results, run
from support.spark import frame_of

from ubunye_core import ExpectationError, expect, fingerprint, task
from ubunye_core.expectations.judging import evaluator_of


@pytest.fixture
def on_spark(spark, project):
    def read(table):
        path = project / f"{len(list(project.iterdir()))}.parquet"
        pq.write_table(table, path)
        return spark.read.parquet(str(path))

    return read


def test_each_rule_counts_the_same_rows_as_on_pandas(on_spark):
    run(on_spark(TABLE), *(rule | {"severity": "warn"} for rule, _, _ in RULES))
    assert [(r["rule"], r["failed"]) for r in results()] == [(name, n) for _, name, n in RULES]


def test_awkward_values_and_patterns_are_judged_as_in_python(on_spark):
    table = pa.table(
        {
            "a.b": ["٣", "é", "a\r", "a\n", "[", "&", "aa", "a{", "it's \\"],
            "x": [math.nan, math.inf, -0.0, 0.0, 0.5, 2.0**60, None, None, None],
            "n": [2**55 + 1, 2**55, 0, 1, 1, 1, 1, 1, None],
            "flag": [True, False, None] * 3,
        }
    )
    patterns = [
        r"^\d$",
        r"^\w+$",
        r"a$",
        r"a\Z",
        r"[[&]",
        r"[a&&b]",
        r"(?P<x_y>a)(?P=x_y)",
        r"^a{,1}$",
        "a{",
        r"(?a)\w",
        r"'s \\",
    ]
    rules = [
        *({"matches": {"column": "a.b", "pattern": pattern}} for pattern in patterns),
        {"one_of": {"column": "a.b", "values": ["it's \\", "') or true or ('"]}},
        {"not_null": "x"},
        {"between": {"column": "x", "min": 0}},
        {"between": {"column": "n", "max": 2**55}},
        {"between": {"column": "n", "min": 0.5}},
        {"one_of": {"column": "flag", "values": [True]}},
        {"matches": {"column": "flag", "pattern": "^True$"}},
        {"unique": ["n", "flag"]},
    ]
    found = []
    for frame in (table, on_spark(table)):
        run(frame, *(rule | {"severity": "warn"} for rule in rules))
        found.append(results())
    assert found[0] == found[1]
    assert all(result["failed"] for result in found[1])
    assert all("detail" not in result for result in found[1])


def test_rules_and_whole_sums_share_one_pass(sessions):
    spark = sessions["classic"]
    seen = spark.sparkContext.accumulator(0)
    rows = spark.sparkContext.parallelize(range(9), 2).map(lambda n: (seen.add(1), [n])[1])
    with task("t", keep=False) as recording:
        recording.input("source", pa.table({"n": range(9)}))
        expect("out", not_null="n")
        expect("out", unique="n")
        expect("out", row_count={"min": 9})
        expect("out", reconcile={"input": "source", "sum": {"column": "n"}})
        recording.output("out", spark.createDataFrame(rows, "n long"))
    # Once for the rules, and once for the hash.
    assert seen.value == 18
    assert len(results()) == 4


def test_quarantine_gives_the_frames_that_it_gives_on_arrow(on_spark):
    found = []
    for frame in (TABLE, on_spark(TABLE)):
        with task("t") as recording:
            expect("out", not_null="id", severity="quarantine", quarantine="bad")
            expect("out", unique="id", severity="quarantine")
            expect("out", between={"column": "eur", "min": 0, "max": 10}, severity="quarantine")
            recording.output("out", frame)
        recorded = [(o.name, o.row_count, o.data_hash) for o in recording.receipt.outputs]
        # The frames still work, though the rows that were judged have been freed.
        assert [fingerprint(f).data_hash for f in recording.outputs.values()] == [
            r[2] for r in recorded
        ]
        found.append(recorded)
    assert found[0] == found[1]
    assert [rows for _, rows, _ in found[1]] == [1, 4]


@pytest.mark.parametrize(("values", "check", "passed"), RECONCILIATIONS)
def test_reconcile(sessions, values, check, passed):
    output, source = (
        frame_of(sessions["classic"], pa.table({"v": v})) for v in (values, RECONCILED)
    )
    run(output, {"reconcile": {"input": "source", **check}, "severity": "warn"}, source=source)
    assert [result["passed"] for result in results()] == passed


@pytest.mark.parametrize("powers", [(-1074, -1000), (-30, 60), (900, 1000)])
def test_a_sum_of_floats_is_exact(spark, powers):
    chance = random.Random(7)
    values = [math.ldexp(chance.uniform(-1, 1), chance.randint(*powers)) for _ in range(500)]
    frame = frame_of(spark, pa.table({"v": [*values, None, 0.0]}))
    assert math.fsum(values) != 0
    assert evaluator_of(frame).total("v") == math.fsum(values)


@pytest.mark.parametrize(("rule", "phrase"), MISFITS)
def test_a_rule_that_cannot_be_applied_never_passes(on_spark, rule, phrase):
    with pytest.raises(ExpectationError) as raised:
        run(on_spark(TABLE), rule)
    assert phrase in str(raised.value)
