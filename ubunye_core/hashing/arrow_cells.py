"""rows-x1 cell hashes of an Arrow array, vectorised."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import types

from ubunye_core.hashing import loops, xxh64
from ubunye_core.hashing.arrow_types import TEXT_EXTENSIONS, is_list
from ubunye_core.hashing.loops import (
    Cells,
    computed,
    float_cells,
    span_cells,
    with_nulls,
    word_cells,
)
from ubunye_core.hashing.result import UnhashableError
from ubunye_core.hashing.tags import NAN_BITS, NULL_CELL, Tag
from ubunye_core.hashing.xxh64 import Hashes, Positions, chain, chain_words, filled

NAN_CELL = chain(Tag.FLOAT, NAN_BITS)
_MICROSECONDS = {"s": 1_000_000, "ms": 1_000}
MOST_ELEMENTS_AT_ONCE, _MOST_BYTES_JOINED, _PROBED = 1 << 18, 8 << 20, 256
_TEXTS = (pa.string(), pa.large_string(), pa.string_view())
_BINARIES = (pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1))
# By the id of a type, as the type itself is slow to look up.
_SPAN_TAGS = {kind.id: Tag.TEXT for kind in _TEXTS} | {kind.id: Tag.BYTES for kind in _BINARIES}
_OFFSET_BYTES = {kind.id: 4 for kind in (pa.string(), pa.binary())}
_OFFSET_BYTES |= {kind.id: 8 for kind in (pa.large_string(), pa.large_binary())}


def arrow_cells(array: pa.Array | pa.ChunkedArray) -> Hashes:
    """Return each value's cell hash. Raises UnhashableError for a type that has no rule."""
    return computed(pending_cells(array))


def pending_cells(array: pa.Array | pa.ChunkedArray) -> Cells:
    """Return the same cells, left for the C extension to compute where it can."""
    if len(array) == 0 or types.is_null(array.type):
        return filled(len(array), NULL_CELL)
    if isinstance(array, pa.ChunkedArray):
        if array.num_chunks == 1:
            return pending_cells(array.chunk(0))
        is_flat = array.type.id in _OFFSET_BYTES or types.is_primitive(array.type)
        # Joined, the values can be checked without being hashed.
        if is_flat and array.nbytes < _MOST_BYTES_JOINED:
            return pending_cells(pa.concat_arrays(array.chunks))
        return np.concatenate([arrow_cells(chunk) for chunk in array.chunks])
    cells = _present_cells(array)
    return with_nulls(cells, _numpy(array.is_null())) if array.null_count else cells


def time_cells(tag: Tag, ticks: Positions, unit: str) -> Cells:
    if unit == "ns":
        return loops.nano_cells(tag, ticks)
    if unit == "us":
        return word_cells(tag, ticks)
    factor = _MICROSECONDS[unit]
    if max(int(ticks.max(initial=0)), -int(ticks.min(initial=0)) - 1) * factor >= 2**63:
        raise UnhashableError("holds a time more than 292,000 years from 1970")
    return word_cells(tag, ticks * factor)


def sequence_cells(tag: Tag, elements: Hashes, lengths: Positions) -> Hashes:
    return loops.chain_runs(computed(word_cells(tag, lengths)), elements, lengths)


def is_repetitive(array: pa.Array) -> bool:
    """Guess from the first values whether working on each distinct one once will save time."""
    return len(array) > _PROBED and len(array[:_PROBED].unique()) < _PROBED / 2


def _present_cells(array: pa.Array) -> Cells:
    """Return the cell hashes, with an arbitrary hash wherever the value is null."""
    kind = array.type
    if kind.id in _SPAN_TAGS:
        return _bytes(_SPAN_TAGS[kind.id], array)
    if types.is_integer(kind):
        return _integers(array)
    if types.is_floating(kind):
        return float_cells(_numpy(array), NAN_CELL)
    if types.is_boolean(kind):
        return word_cells(Tag.BOOLEAN, _numpy(array.fill_null(False)))
    if types.is_date(kind):
        ticks = _ticks(array)
        return word_cells(Tag.DATE, ticks if types.is_date32(kind) else ticks // 86_400_000)
    if types.is_timestamp(kind):
        return _times(Tag.TIMESTAMP, array)
    if types.is_duration(kind):
        return _times(Tag.DURATION, array)
    if types.is_time(kind):
        return _times(Tag.TIME, array)
    if types.is_decimal(kind):
        return _decimals(array)
    if types.is_dictionary(kind):
        return _dictionary(array)
    if types.is_run_end_encoded(kind):
        return arrow_cells(pc.run_end_decode(array))
    if isinstance(kind, pa.BaseExtensionType):
        return arrow_cells(_extension_values(array))
    if types.is_map(kind):
        return _maps(array)
    if is_list(kind):
        return _lists(array)
    if types.is_struct(kind):
        return _structs(array)
    raise UnhashableError(f"holds values of type {kind}")


def _numpy(array: pa.Array) -> NDArray[Any]:
    return np.asarray(array.to_numpy(zero_copy_only=False))


def _bytes(tag: Tag, array: pa.Array) -> Cells:
    plain = array if array.type.id in _OFFSET_BYTES else array.cast(pa.large_binary())
    width = _OFFSET_BYTES[plain.type.id]
    if not loops.native and is_repetitive(plain):
        # NumPy takes many steps over each text, so texts that repeat are hashed once.
        encoded = plain.dictionary_encode(null_encoding="encode")
        positions: Positions = _numpy(encoded.indices)
        return computed(_bytes(tag, encoded.dictionary))[positions]
    _, offsets, data = plain.buffers()
    bounds = np.frombuffer(offsets, f"i{width}", len(plain) + 1, plain.offset * width)
    return span_cells(tag, memoryview(data or b""), bounds)


def _integers(array: pa.Array) -> Cells:
    values = _numpy(array.fill_null(0) if array.null_count else array)
    if not (types.is_uint64(array.type) and (beyond := values >= np.uint64(2**63)).any()):
        return word_cells(Tag.WHOLE, values)
    cells = computed(word_cells(Tag.WHOLE, values))
    cells[beyond] = computed(_bytes(Tag.DECIMAL, pa.array(values[beyond]).cast(pa.string())))
    return cells


def _ticks(array: pa.Array) -> Positions:
    integers = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    present = integers.fill_null(0) if integers.null_count else integers
    return _numpy(present).astype(np.int64, copy=False)


def _times(tag: Tag, array: pa.Array) -> Cells:
    return time_cells(tag, _ticks(array), array.type.unit)


def _decimals(array: pa.Array) -> Hashes:
    # Arrow prints small decimals with an exponent, so the point is placed by hand.
    scale = array.type.scale
    if array.type.bit_width < 128:
        array = array.cast(pa.decimal128(38, scale))
    unscaled = pa.decimal128(38, 0) if array.type.bit_width == 128 else pa.decimal256(76, 0)
    signed = array.view(unscaled).cast(pa.string()).fill_null("0")
    negative = pc.starts_with(signed, "-")
    digits = pc.ascii_ltrim(signed, "-")
    if scale > 0:
        digits = pc.ascii_lpad(digits, scale + 1, "0")
        fraction = pc.ascii_rtrim(pc.utf8_slice_codeunits(digits, -scale), "0")
        digits = pc.utf8_slice_codeunits(digits, 0, -scale)
    else:
        fraction = pa.repeat("", len(digits))
        zeros = pc.if_else(pc.equal(digits, "0"), "", "0" * -scale)
        digits = pc.binary_join_element_wise(digits, zeros, "")

    integral = pc.equal(fraction, "")
    sign, point = pc.if_else(negative, "-", ""), pc.if_else(integral, "", ".")
    text = pc.binary_join_element_wise(sign, digits, point, fraction, "")
    limit = pc.if_else(negative, str(2**63).zfill(80), str(2**63 - 1).zfill(80))
    whole = pc.and_(integral, pc.less_equal(pc.ascii_lpad(digits, 80, "0"), limit))
    cells = computed(_bytes(Tag.DECIMAL, text))
    cells[_numpy(whole)] = arrow_cells(text.filter(whole).cast(pa.int64()))
    return cells


def _dictionary(array: pa.DictionaryArray) -> Hashes:
    values = array.dictionary
    if len(values) > len(array):
        # Hashing a large dictionary again for every chunk would be quadratic.
        used = pc.unique(array.indices).drop_null()
        if types.is_string_view(values.type):  # which Arrow cannot take from
            values = values.cast(pa.large_string())
        array = pa.DictionaryArray.from_arrays(pc.index_in(array.indices, used), values.take(used))
    cells = np.append(arrow_cells(array.dictionary), np.uint64(NULL_CELL))
    positions: Positions = _numpy(array.indices.cast(pa.int64()).fill_null(-1))
    return cells[positions]


def _extension_values(array: pa.ExtensionArray) -> pa.Array:
    name = array.type.extension_name
    if name not in TEXT_EXTENSIONS:
        return array.storage
    values = array.to_pylist() if name == "arrow.uuid" else array.to_pandas()
    return pa.array([str(value) for value in values], pa.string())


def _lists(array: pa.Array) -> Hashes:
    lengths = _numpy(pc.list_value_length(array).fill_null(0)).astype(np.int64)
    if len(array) > 1 and lengths.sum() > MOST_ELEMENTS_AT_ONCE:
        half = len(array) // 2
        return np.concatenate([_lists(array[:half]), _lists(array[half:])])
    return sequence_cells(Tag.LIST, arrow_cells(array.flatten()), lengths)


def _maps(array: pa.MapArray) -> Hashes:
    bounds = np.frombuffer(array.buffers()[1], np.int32, len(array) + 1, array.offset * 4)
    lengths = np.diff(bounds).astype(np.int64)
    pairs = array.values[int(bounds[0]) : int(bounds[-1])]
    entries = filled(len(pairs), chain())
    for part in pairs.flatten():
        entries = chain_words(entries, arrow_cells(part))
    owners = np.repeat(np.arange(len(array)), lengths)
    return sequence_cells(Tag.MAP, entries[np.lexsort((entries.view(np.int64), owners))], lengths)


def _structs(array: pa.StructArray) -> Hashes:
    cells = filled(len(array), chain(Tag.STRUCT))
    fields = zip((field.name for field in array.type), array.flatten(), strict=True)
    for name, values in sorted(fields, key=lambda field: field[0]):
        field = arrow_cells(values)
        present = field != NULL_CELL
        text = name.encode()
        starts = np.zeros(np.count_nonzero(present), np.int64)
        named = xxh64.chain_bytes(cells[present], memoryview(text), starts, starts + len(text))
        cells[present] = chain_words(named, field[present])
    return cells
