"""rows-v1: the digests of ubunye-engine 0.8, bit for bit."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from ubunye_core.engine.row_json import joined, plain_texts, quoted, writer
from ubunye_core.hashing.arrow_cells import is_repetitive
from ubunye_core.hashing.arrow_types import composed_name
from ubunye_core.hashing.result import Fingerprint, UnhashableError, check_v1_names, v1_fingerprint
from ubunye_core.hashing.rows_x1 import chunks
from ubunye_core.hashing.workers import in_order
from ubunye_core.hashing.xxh64 import Hashes

# Hashing lines holds the GIL. Between batches, a thread that is writing lines can take it.
_LINES_AT_ONCE = 512
# A chunk is held as text, so a wider table gets fewer rows, until calls would cost more than cells.
_CELLS_AT_ONCE, _FEWEST_ROWS = 2**19, 512
_JOINED_AT_ONCE = 2048
# The engine has no names of its own for these, and uses Arrow's.
_NAMED_BY_ARROW = re.compile(r"dictionary|duration|time(32|64)|fixed_size_|\w+_view")


def rows_v1(engine_rows: Callable[[slice], pa.Table], x1: Fingerprint) -> Fingerprint:
    """Return `x1` with the digests of rows-v1. Raises UnhashableError, naming the column."""
    table = engine_rows(slice(0, 0))
    names = sorted(table.column_names)
    check_v1_names(names)
    schema = [(name, _type_name(table[name].type)) for name in names]

    sums = np.zeros(2, np.uint64)
    parts = chunks(x1.row_count or 0, max(_CELLS_AT_ONCE // len(names), _FEWEST_ROWS))
    hashed = in_order(lambda rows, _: _sums(engine_rows(rows)), list(parts))
    with closing(hashed):
        for part in hashed:
            sums += part
    return v1_fingerprint(x1, schema, sums.tolist())


def _sums(table: pa.Table) -> Hashes:
    digests = []
    for texts in row_texts(table):
        for start in range(0, len(texts), _LINES_AT_ONCE):
            lines = texts[start : start + _LINES_AT_ONCE].to_numpy(zero_copy_only=False)
            digests.append(b"".join([sha256(line).digest() for line in lines.tolist()]))
    hashes = np.frombuffer(b"".join(digests), ">u8")
    return np.asarray(hashes.reshape(-1, 4)[:, :2].sum(axis=0, dtype=np.uint64))


def row_texts(table: pa.Table) -> Iterator[pa.Array]:
    """Yield the JSON text of each row in UTF-8, a batch of rows at a time."""
    names = sorted(table.column_names)
    # Unless the first column is always there, which member needs no comma depends on the row.
    first = table[names[0]]
    is_first_known = first.null_count == 0 and not types.is_dictionary(first.type)
    members: list[str | pa.Array] = []
    for name in names:
        with naming_column(name):
            comma = "" if is_first_known and not members else ","
            members += _member(f"{comma}{quoted(name)}:", table[name].combine_chunks())
    for rows in chunks(table.num_rows, _JOINED_AT_ONCE):
        parts = [part if isinstance(part, str) else _decoded(part[rows]) for part in members]
        if not is_first_known:
            parts = [pc.ascii_ltrim(joined(*parts, null_handling="replace"), ",")]
        yield joined("{", *parts, "}", null_handling="replace").cast(pa.large_binary())


def _decoded(texts: pa.Array) -> pa.Array:
    return texts.dictionary_decode() if types.is_dictionary(texts.type) else texts


@contextmanager
def naming_column(column: str) -> Iterator[None]:
    try:
        yield
    except UnhashableError as error:
        raise UnhashableError(f"column {column} {error}") from None
    except (pa.ArrowException, ValueError, TypeError, OverflowError):
        # Arrow's own message would quote a cell.
        raise UnhashableError(f"column {column} holds values that it cannot write") from None


def _member(key: str, values: pa.Array) -> list[str | pa.Array]:
    """Return the parts that join to `key` and each value. A null gives nothing."""
    kind, distinct, positions = values.type, values, None
    is_word = types.is_primitive(kind) and kind.bit_width in (32, 64)
    if is_word or types.is_string(kind) or types.is_large_string(kind):
        # Distinct by bits, which keeps -0.0 apart from 0.0.
        bits = values.view(f"int{kind.bit_width}") if is_word else values
        if not is_repetitive(bits) and (plain := plain_texts(values)) is not None:
            return [joined(key, *plain)] if values.null_count else [key, *plain]
        encoded = bits.dictionary_encode()
        distinct, positions = encoded.dictionary.view(kind), encoded.indices
    if (plain := plain_texts(distinct)) is None:
        write = writer(kind)
        written = [value if value is None else write(value) for value in distinct.to_pylist()]
        plain = [pa.array(written, pa.large_string())]
    members = joined(key, *plain)
    return [members if positions is None else pa.DictionaryArray.from_arrays(positions, members)]


def _type_name(kind: pa.DataType) -> str:
    return str(kind) if _NAMED_BY_ARROW.match(str(kind)) else composed_name(kind, _type_name)
