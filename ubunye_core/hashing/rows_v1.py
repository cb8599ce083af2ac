"""rows-v1: the digests of ubunye-engine 0.8, bit for bit."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from ubunye_core.hashing.arrow_types import composed_name
from ubunye_core.hashing.result import Fingerprint, UnhashableError, check_v1_names, v1_fingerprint
from ubunye_core.hashing.rows_x1 import chunks
from ubunye_core.hashing.spark_json import joined, plain_texts, quoted, writer
from ubunye_core.hashing.workers import in_order
from ubunye_core.hashing.xxh64 import Hashes

# The engine has no names of its own for these, and uses Arrow's.
_NAMED_BY_ARROW = (
    types.is_dictionary,
    types.is_duration,
    types.is_time,
    types.is_string_view,
    types.is_binary_view,
    types.is_fixed_size_binary,
    types.is_fixed_size_list,
    types.is_list_view,
    types.is_large_list_view,
)


def rows_v1(table: pa.Table, x1: Fingerprint) -> Fingerprint:
    """`x1` with the digests of rows-v1. Raises UnhashableError, naming the column."""
    names = sorted(table.column_names)
    check_v1_names(names)
    schema = [(name, _type_name(table[name].type)) for name in names]

    sums = np.zeros(2, np.uint64)
    hashed = in_order(lambda rows, _: _sums(table[rows]), list(chunks(table.num_rows)))
    with closing(hashed):
        for part in hashed:
            sums += part
    return v1_fingerprint(x1, schema, sums.tolist())


def _sums(table: pa.Table) -> Hashes:
    lines = row_texts(table).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
    hashes = np.frombuffer(b"".join([sha256(line).digest() for line in lines]), ">u8")
    return np.asarray(hashes.reshape(-1, 4)[:, :2].sum(axis=0, dtype=np.uint64))


def row_texts(table: pa.Table) -> pa.Array:
    members = []
    for name in sorted(table.column_names):
        with blaming(name):
            members.append(_members(name, table[name].combine_chunks()))
    return joined("{", pc.ascii_ltrim(joined(*members, null_handling="replace"), ","), "}")


@contextmanager
def blaming(column: str) -> Iterator[None]:
    try:
        yield
    except UnhashableError as error:
        raise UnhashableError(f"column {column} {error}") from None
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        # Arrow's own message would quote a cell.
        raise UnhashableError(f"column {column} holds values that it cannot write") from None


def _members(name: str, values: pa.Array) -> pa.Array:
    """`,"name":value` for each value, and null for a null."""
    kind, texts = values.type, plain_texts(values)
    if texts is None:
        write, positions = writer(kind), None
        if types.is_primitive(kind) and kind.bit_width in (32, 64):
            # Write each distinct value once. Distinct by bits, which keeps -0.0 apart from 0.0.
            encoded = values.view(f"int{kind.bit_width}").dictionary_encode()
            values, positions = encoded.dictionary.view(kind), encoded.indices
        elif types.is_string(kind) or types.is_large_string(kind):
            encoded = values.dictionary_encode()
            values, positions = encoded.dictionary, encoded.indices
        texts = pa.array(
            [v if v is None else write(v) for v in values.to_pylist()], pa.large_string()
        )
        texts = texts if positions is None else texts.take(positions)
    return joined(f",{quoted(name)}:", texts)


def _type_name(kind: pa.DataType) -> str:
    if any(matches(kind) for matches in _NAMED_BY_ARROW):
        return str(kind)
    return composed_name(kind, _type_name)
