import io
from collections import Counter
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from support.frames import VALUES, column, tables
from xxhash import xxh64_intdigest

from ubunye_core import fingerprint
from ubunye_core.hashing import rows_x1
from ubunye_core.hashing.arrow_cells import arrow_cells
from ubunye_core.hashing.value_cells import value_cell
from ubunye_core.hashing.xxh64 import chain, chain_bytes, chain_runs

both_methods = pytest.mark.parametrize("method", ["rows-x1", "rows-v1"])


def digests(table, method="rows-x1"):
    found = fingerprint(table, method)
    assert found.error is None
    return found.data_hash, found.schema_hash


def as_python(column):
    """Its values, with each map as a dict."""
    values = column.to_pylist()
    if pa.types.is_map(column.type):
        return [None if pairs is None else dict(pairs) for pairs in values]
    return values


def as_objects(table):
    columns = {name: as_python(table[name]) for name in table.column_names}
    return pd.DataFrame({name: pd.Series(values, dtype=object) for name, values in columns.items()})


def test_vectorised_xxh64_equals_the_reference_at_every_length_and_alignment():
    random = np.random.default_rng(1)
    data = random.bytes(1000)
    lengths = np.repeat(np.arange(200), 9)
    starts = random.integers(0, 1001 - lengths)
    seeds = random.integers(0, 2**64, len(lengths), np.uint64)
    spans = zip(starts.tolist(), lengths.tolist(), seeds.tolist(), strict=True)
    expected = [xxh64_intdigest(data[at : at + length], seed) for at, length, seed in spans]
    assert chain_bytes(seeds, memoryview(data), starts, lengths).tolist() == expected


def test_runs_of_any_length_chain_as_one_value_at_a_time_does():
    random = np.random.default_rng(2)
    lengths = np.append(random.integers(0, 6, 300), 500)
    words = random.integers(0, 2**64, lengths.sum(), np.uint64)
    runs = np.split(words, np.cumsum(lengths)[:-1])
    found = chain_runs(np.full(len(lengths), 42, np.uint64), words, lengths)
    assert found.tolist() == [chain(*run.tolist()) for run in runs]


@pytest.mark.parametrize("kind", VALUES, ids=str)
@given(data=st.data())
def test_the_vectorised_and_the_per_value_paths_agree(kind, data):
    values = data.draw(st.lists(st.none() | VALUES[kind], min_size=1, max_size=6))
    # Enough rows to leave the short cut for small arrays, and a slice to test offsets.
    array = pa.array(values * 60, kind)[3:]
    assert arrow_cells(array).tolist() == (list(map(value_cell, values)) * 60)[3:]


@both_methods
@given(table=tables(min_rows=2), data=st.data())
def test_row_order_does_not_matter(method, table, data):
    order = data.draw(st.permutations(range(table.num_rows)))
    assert digests(table.take(order), method) == digests(table, method)


@given(table=tables(min_rows=2), data=st.data())
def test_row_order_does_not_matter_in_object_columns(table, data):
    frame, order = as_objects(table), data.draw(st.permutations(range(table.num_rows)))
    assert digests(frame.iloc[order]) == digests(frame)


@both_methods
@given(table=tables(), data=st.data())
def test_column_order_does_not_matter(method, table, data):
    order = data.draw(st.permutations(range(table.num_columns)))
    assert digests(table.select(order), method) == digests(table, method)


@both_methods
@given(table=tables(min_rows=1), cut=st.integers(0, 8), chunk_rows=st.integers(1, 4))
def test_chunking_does_not_matter(method, table, cut, chunk_rows):
    whole = fingerprint(table, method)
    with patch.object(rows_x1, "CHUNK_ROWS", chunk_rows):
        assert fingerprint(pa.concat_tables([table[:cut], table[cut:]]), method) == whole
    assert whole.data_hash is not None


@given(table=tables(min_rows=1), chunk_rows=st.integers(1, 4))
def test_chunking_does_not_matter_in_object_columns(table, chunk_rows):
    whole = fingerprint(as_objects(table))
    with patch.object(rows_x1, "CHUNK_ROWS", chunk_rows):
        assert fingerprint(as_objects(table)) == whole
    assert whole.data_hash is not None


@both_methods
@given(table=tables(min_rows=2))
def test_duplicates_count(method, table):
    assume(digests(table[:1])[0] != digests(table[1:2])[0])
    # The same number of rows, and the same set of rows; XOR would cancel each pair.
    first, second = (table.take([0, 1, row, row]) for row in (0, 1))
    assert digests(first, method)[0] != digests(second, method)[0]


@both_methods
@given(table=tables(min_rows=1), data=st.data())
def test_one_changed_cell_changes_the_hash_and_only_its_column_sum(method, table, data):
    number = data.draw(st.integers(0, table.num_columns - 1))
    row = data.draw(st.integers(0, table.num_rows - 1))
    field, values = table.field(number), as_python(table[number])
    new = data.draw(st.none() | VALUES[field.type])
    assume(new != values[row] and "nan" not in repr(new))
    values[row] = new
    changed = table.set_column(number, field, pa.array(values, field.type))
    before, after = fingerprint(table, method), fingerprint(changed, method)
    assert before.data_hash != after.data_hash
    assert [a.name for a, b in zip(before.columns, after.columns, strict=True) if a != b] == [
        field.name
    ]


@both_methods
@given(others=st.lists(st.floats(), max_size=4))
def test_null_is_not_nan(method, others):
    null, nan = (pa.table({"v": pa.array([*others, v], pa.float64())}) for v in (None, np.nan))
    assert digests(null, method)[0] != digests(nan, method)[0]


@given(table=tables())
def test_an_object_column_hashes_as_the_arrow_column_with_its_values(table):
    for name in table.column_names:
        present = [value for value in table[name].to_pylist() if value is not None]
        assume(not present or any(value == value for value in present))  # NaN alone is null
    assert digests(as_objects(table))[0] == digests(table)[0]


def test_objects_that_rows_share_hash_as_their_values():
    values = [1, True, 1.5, "1", None] * 20
    expected = sum(map(value_cell, values[::2])) % 2**64
    assert fingerprint(column(values, object).iloc[::2]).columns[0].sum == f"{expected:016x}"


_SCALARS = st.sampled_from([None, "", "1", "None", 0, 1, -1, 1.5, b"1", (), (1,), ("1",)])


@given(a=st.lists(_SCALARS, max_size=3), b=st.lists(_SCALARS, max_size=3))
def test_mixed_columns_are_equal_exactly_when_their_values_are(a, b):
    same_hash = digests(column(a, object))[0] == digests(column(b, object))[0]
    assert same_hash == (Counter(a) == Counter(b))


@given(table=tables(min_rows=1))
def test_a_parquet_round_trip_keeps_the_digests(table):
    flat = [field.name for field in table.schema if not pa.types.is_nested(field.type)]
    assume(flat)
    frame = table.select(flat).to_pandas()
    assert digests(pd.read_parquet(io.BytesIO(frame.to_parquet()))) == digests(frame)


@given(table=tables())
def test_rows_v1_equals_the_engine_on_arrow_tables(table):
    from ubunye.lineage.content_hash import fingerprint_arrow

    # The engine prints these through NumPy, whose notation changed in 2.3; the vectors fix ours.
    narrow = [column for column in table.columns if column.type == pa.float32()]
    assume(not any(1e6 <= abs(v or 0) < 1e7 for column in narrow for v in column.to_pylist()))
    theirs = fingerprint_arrow(table)
    assert digests(table, "rows-v1") == (theirs.data_hash, theirs.schema_hash)
