"""The digest of a NumPy array's elements, whatever their layout in memory."""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from xxhash import xxh3_128

# Small enough to stay in the processor's cache.
_BLOCK_BYTES = 1 << 18
Array = NDArray[Any]


def blocks(array: Array, size: int | None = None) -> Iterator[Array]:
    """Yield the elements in row order, a few at a time, so that no large copy is made."""
    size = size or max(_BLOCK_BYTES // max(array.itemsize, 1), 1)
    if array.size <= size:
        yield array.reshape(-1)
    elif array.ndim == 1 or array.flags.c_contiguous:
        flat = array.reshape(-1)
        yield from (flat[start : start + size] for start in range(0, array.size, size))
    elif (rows := size // (array.size // len(array))) > 0:
        yield from (array[at : at + rows].reshape(-1) for at in range(0, len(array), rows))
    else:
        for row in array:
            yield from blocks(row, size)


@lru_cache(maxsize=256)
def type_name(dtype: np.dtype[Any]) -> str:
    """Return the type without its byte order, its width of text or the names of its fields."""
    return "record" if dtype.names else {"U": "text", "S": "bytes"}.get(dtype.kind, dtype.name)


def elements_digest(array: Array, as_type: DTypeLike | None = None) -> str:
    """Return the digest of elements that are no Python objects. Any NaN equals any other."""
    if array.dtype.names:
        # Field by field, because the padding between them is never initialised.
        return ",".join([f"{n!a}{elements_digest(array[n])}" for n in array.dtype.names])
    dtype = array.dtype.newbyteorder("<") if as_type is None else np.dtype(as_type)
    if dtype.kind in "US":
        width = max(int(np.char.str_len(block).max(initial=1)) for block in blocks(array))
        dtype = np.dtype(f"<{dtype.kind}{width}")
    total = xxh3_128(dtype.str.encode())
    for block in blocks(array):
        total.update(_canonical(np.ascontiguousarray(block, dtype)).view(np.uint8).data)
    return total.hexdigest()


def bits_digest(array: Array) -> bytes:
    """Return a quicker digest of every bit but padding, for arrays that a library lays out."""
    total = xxh3_128(str(array.shape).encode())
    for block in blocks(array):
        bits = np.ascontiguousarray(block).view(np.uint8)
        total.update(
            (bits & _field_mask(array.dtype)[: len(bits)] if array.dtype.names else bits).data
        )
    return total.digest()


@lru_cache(maxsize=8)
def _field_mask(dtype: np.dtype[Any]) -> Array:
    """Return the bits of a block of records that belong to a field."""
    used = np.zeros(dtype.itemsize, np.uint8)
    for kind, offset, *_ in (dtype.fields or {}).values():
        used[offset : offset + kind.itemsize] = 255
    return np.tile(used, _BLOCK_BYTES // dtype.itemsize + 1)


def _canonical(block: Array) -> Array:
    if block.dtype.kind == "b":
        return block.view(np.uint8).astype(bool)  # any byte but zero is true
    if block.dtype.kind not in "fc":
        return block
    block = block.view(block.real.dtype) if block.dtype.kind == "c" else block
    with np.errstate(all="ignore"):
        if block.itemsize > 8:  # a long double has padding
            fraction, exponent = np.frexp(block)
            high = fraction.astype(float)
            block = np.stack([high, (fraction - high).astype(float), exponent], axis=1).reshape(-1)
        clean: Array = block + block.dtype.type(0)  # takes the sign off -0.0
        if math.isnan(clean.min(initial=0)):
            clean[np.isnan(clean)] = np.nan
    return clean
