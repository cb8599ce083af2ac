import datetime as dt
import json
import random
import struct
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support.commands import program
from support.spark import IS_SPARK_4, SETTINGS, frame_of
from support.vectors import DIGESTS, vector
from ubunye.lineage.content_hash import fingerprint as engine_fingerprint

from ubunye_core import fingerprint

# Spark has no nanoseconds.
VECTORS = [name for name in DIGESTS if name != "timestamps_nanos"]


def on_spark(spark, name, folder):
    table = vector(name)
    # Spark takes no unsigned integers from Arrow, nor on Connect an empty table, and it gives
    # naive times a zone.
    if name in ("unsigned", "no_rows", "timestamps_naive"):
        pq.write_table(table, folder / name)
        return spark.read.parquet(str(folder / name))
    return frame_of(spark, table)


@pytest.mark.parametrize("name", VECTORS)
def test_every_vector_has_its_published_digest(spark, project, name):
    found = fingerprint(on_spark(spark, name, project))
    assert found.data_hash == DIGESTS[name]["rows-x1"]
    assert found.row_count == DIGESTS[name]["row_count"]
    local = fingerprint(vector(name))
    assert found.buckets == local.buckets
    assert [c.sum for c in found.columns] == [c.sum for c in local.columns]
    assert (found.schema_hash == local.schema_hash) == (name != "unsigned")


@pytest.mark.parametrize("name", VECTORS)
def test_rows_v1_is_the_engines_digest_or_an_error(sessions, project, name):
    frame = on_spark(sessions["classic"], name, project)
    found = fingerprint(frame, "rows-v1")
    if name == "durations":
        assert found.data_hash is None
        assert "use rows-x1" in found.error
    else:
        expected = DIGESTS[name]["rows-v1"]
        agrees = DIGESTS[name]["spark_agrees"]
        assert found.data_hash == (expected if agrees else engine_fingerprint(frame).data_hash)


def seeded_table(seed):
    """Awkward values of every kind, mixed at random."""
    chance = random.Random(seed)

    def column(kind, make):
        return pa.array([None if chance.random() < 0.1 else make() for _ in range(300)], kind)

    def decimal(precision, scale):
        def make():
            digits = chance.randrange(10 ** chance.randint(1, precision))
            zeros = 10 ** chance.choice([0, 0, 1, scale])
            return Decimal(f"{chance.choice('+-')}{digits // zeros * zeros}E-{scale}")

        return column(pa.decimal128(precision, scale), make)

    def text():
        return "".join(chance.choices("aA '\\\"\n\0é売😀", k=chance.randrange(40)))

    def number():
        any_bits = struct.unpack("d", chance.randbytes(8))[0]
        return chance.choice([any_bits, float(chance.getrandbits(64) - 2**63), -0.0, 0.5])

    def moment():
        return dt.datetime(1970, 1, 1) + dt.timedelta(
            microseconds=chance.randint(-(10**15), 10**15)
        )

    inner = pa.struct([("b.`", pa.list_(pa.float64())), ("A", pa.string()), ("a", pa.int8())])
    return pa.table(
        {
            **{
                f"d{p}_{s}": decimal(p, s)
                for p, s in [
                    (15, 2),
                    (19, 1),
                    (19, 0),
                    (20, 1),
                    (38, 18),
                    (38, 38),
                    (38, 0),
                    (3, 3),
                ]
            },
            "float": column(pa.float64(), number),
            "text": column(pa.string(), text),
            "at": column(pa.timestamp("us", "Asia/Tokyo"), moment),
            "day": column(pa.date32(), lambda: moment().date()),
            "nested": column(
                pa.map_(pa.string(), inner),
                lambda: {
                    text(): {"b.`": [number(), None], "A": text()}
                    for _ in range(chance.randrange(3))
                },
            ),
        }
    )


@pytest.mark.parametrize(
    ("seed", "ansi", "zone", "partitions"),
    [(1, "true", "America/St_Johns", 1), (2, "false", "Pacific/Kiritimati", 7)],
)
def test_digests_are_those_of_arrow_whatever_the_settings(spark, seed, ansi, zone, partitions):
    spark.conf.set("spark.sql.ansi.enabled", ansi)
    spark.conf.set("spark.sql.session.timeZone", zone)
    table = seeded_table(seed)
    frame = frame_of(spark, table).repartition(partitions)
    found, expected = fingerprint(frame), fingerprint(table)
    assert found.columns == expected.columns
    assert found.data_hash == expected.data_hash
    assert found.data_hash != fingerprint(table[1:]).data_hash
    plain = ["text", "at", "day", "d15_2"]
    assert (
        fingerprint(frame.select(plain), "rows-v1").data_hash
        == fingerprint(table.select(plain), "rows-v1").data_hash
    )


def test_any_names_will_do_even_repeated_ones(spark):
    names = ["item.no", "a b", "`", "x", "X", "x", "c0", "${a}", "row_hash"]
    table = pa.table([[number, 7] for number in range(len(names))], names)
    frame = frame_of(spark, table.rename_columns(list("abcdefghi"))).toDF(*names)
    assert fingerprint(frame).data_hash == fingerprint(table).data_hash
    assert "column x appears twice" in fingerprint(frame, "rows-v1").error


def test_a_thousand_columns(spark):
    frame = spark.range(3).selectExpr(*(f"id + {n} as n{n}" for n in range(1000)))
    table = pa.table({f"n{n}": [n, n + 1, n + 2] for n in range(1000)})
    assert fingerprint(frame).data_hash == fingerprint(table).data_hash


def test_rows_with_no_columns_are_counted(spark):
    table = pa.table({"a": [1, 2]}).select([])
    assert fingerprint(spark.range(2).select()).data_hash == fingerprint(table).data_hash


@pytest.mark.skipif(not IS_SPARK_4, reason="Spark 3.5 has no collations")
def test_a_collation_does_not_make_different_text_equal(spark):
    frame = spark.sql("select 'Fig' collate utf8_lcase as t, array('Fig' collate utf8_lcase) as l")
    assert (
        fingerprint(frame).data_hash
        == fingerprint(pa.table({"t": ["Fig"], "l": [["Fig"]]})).data_hash
    )


def test_an_ml_vector_is_hashed_as_its_struct(sessions):
    from pyspark.ml.linalg import Vectors

    one, other = (
        fingerprint(sessions["classic"].createDataFrame([(Vectors.dense(1.0, last),)], ["v"]))
        for last in (2.0, 2.5)
    )
    assert one.data_hash is not None
    assert one.data_hash != other.data_hash


def test_a_column_with_no_rule_is_named_and_the_others_keep_their_sums(spark):
    doc, kind = ("parse_json('1')", "variant") if IS_SPARK_4 else ("interval 1 year", "interval")
    found = fingerprint(spark.sql(f"select 1 as id, {doc} as doc"))
    assert found.data_hash is None
    assert found.row_count == 1
    assert found.error.startswith(f"column doc holds values of type {kind}")
    assert [column.sum is None for column in found.columns] == [True, False]


def test_a_stream_gets_an_error(spark):
    found = fingerprint(spark.readStream.format("rate").load())
    assert found.data_hash is None
    assert "stream" in found.error


def test_each_row_is_computed_once(sessions):
    spark = sessions["classic"]
    seen = spark.sparkContext.accumulator(0)
    rows = spark.sparkContext.parallelize(range(50), 2).map(lambda n: (seen.add(1), [n])[1])
    assert fingerprint(spark.createDataFrame(rows, "n long"), "rows-v1").row_count == 50
    assert seen.value == 50


CLUSTER = """
import json, sys
from pyspark.sql import SparkSession
from ubunye_core import fingerprint, task
spark = SparkSession.builder.master("local-cluster[2,1,1024]").config(map=json.loads(sys.argv[1])).getOrCreate()
with task("t") as run:
    out = run.output("out", spark.range(0, 10_000, 1, 8).selectExpr("id", "rand() as luck"))
    out.write.parquet(sys.argv[2])
executors = spark._jsc.sc().getExecutorMemoryStatus().size() - 1
print(json.dumps([executors > 0, *(output.data_hash for output in run.receipt.outputs)]))
"""


def test_real_executor_processes_give_the_digest_of_what_they_wrote(project, monkeypatch):
    monkeypatch.setenv("SPARK_SCALA_VERSION", "2.13" if IS_SPARK_4 else "2.12")
    ran = program("python", "-c", CLUSTER, json.dumps(SETTINGS), project / "out", timeout=300)
    assert ran.code == 0, ran.err
    written = fingerprint(pq.read_table(project / "out")).data_hash
    assert json.loads(ran.out.splitlines()[-1]) == [True, written, written]
