import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.frames import pandas_rules
from support.vectors import DIGESTS, load, vector

from ubunye_core import fingerprint
from ubunye_core.engine.rows_v1 import row_texts


@pytest.mark.parametrize("method", ["rows-x1", "rows-v1"])
@pytest.mark.parametrize("name", DIGESTS)
def test_arrow_tables_have_the_published_digests(name, method):
    found, expected = fingerprint(vector(name), method), DIGESTS[name]
    assert found.data_hash == expected[method]
    assert found.row_count == expected["row_count"]
    if (name, method) == ("text_dictionary", "rows-x1"):
        assert found.schema_hash == DIGESTS["text_large"]["schema_hash"]
    elif (name, method) == ("durations", "rows-x1"):
        assert found.columns[0].type == "duration"
    else:
        assert found.schema_hash == expected["schema_hash"]


@pytest.mark.parametrize("name", DIGESTS)
def test_arrow_backed_pandas_frames_have_them_too(name):
    frame = vector(name).to_pandas(types_mapper=pd.ArrowDtype)
    assert fingerprint(frame).data_hash == DIGESTS[name]["rows-x1"]


@pytest.mark.parametrize("name", [name for name in DIGESTS if name != "maps"])
def test_polars_frames_have_them_too(name):
    assert fingerprint(pl.from_arrow(vector(name))).data_hash == DIGESTS[name]["rows-x1"]


@pytest.mark.parametrize(("name", "expected"), load("rows_v1_lines.json").items())
def test_rows_v1_writes_each_row_as_the_engine_does(name, expected):
    assert [t.decode() for some in row_texts(vector(name)) for t in some.to_pylist()] == expected[
        "lines"
    ]


def test_column_sums_are_those_of_the_worked_example():
    sums = {column.name: column.sum for column in fingerprint(vector("two_rows")).columns}
    assert sums == {"id": "dab910622df3b736", "name": "80dc87b4f9375a65"}


@pytest.mark.parametrize("rule", pandas_rules())
def test_each_pandas_rule_gives_its_frozen_digests(rule):
    frame, meaning = pandas_rules()[rule]
    frozen = load("pandas_digests.json")[rule]
    for table in [frame] if meaning is None else [frame, pa.table(meaning)]:
        found = fingerprint(table)
        assert {"rows-x1": found.data_hash, "schema_hash": found.schema_hash} == frozen
