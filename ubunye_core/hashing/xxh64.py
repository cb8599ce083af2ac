"""XXH64 over NumPy arrays, one hash per element, from the algorithm's public specification."""

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh64_intdigest

Hashes = NDArray[np.uint64]
Positions = NDArray[np.int64]

SEED = 42
MASK = 2**64 - 1

_P1 = np.uint64(0x9E3779B185EBCA87)
_P2 = np.uint64(0xC2B2AE3D27D4EB4F)
_P3 = np.uint64(0x165667B19E3779F9)
_P4 = np.uint64(0x85EBCA77C2B2AE63)
_P5 = np.uint64(0x27D4EB2F165667C5)

# A NumPy step has a fixed cost, so the C library wins on long values and on a handful of values.
_LONG_BYTES = 128
_FEW = 48


def chain(*parts: int | bytes, seed: int = SEED) -> int:
    """Return `H(parts)`: each part is hashed with the hash so far as its seed."""
    for part in parts:
        data = part if isinstance(part, bytes) else (part & MASK).to_bytes(8, "little")
        seed = xxh64_intdigest(data, seed)
    return seed


def filled(count: int, value: int) -> Hashes:
    return np.full(count, value, dtype=np.uint64)


def chain_words(seeds: Hashes, words: Hashes) -> Hashes:
    """Continue each chain with one 8-byte part."""
    return _avalanche(_absorb_word(seeds + np.uint64(int(_P5) + 8), words))


def chain_runs(seeds: Hashes, words: Hashes, lengths: Positions) -> Hashes:
    """Continue each chain with its own run of `words`. The runs lie end to end."""
    hashes = seeds.copy()
    ends = np.cumsum(lengths)
    starts = ends - lengths
    rows = np.flatnonzero(lengths)
    step = 0
    while len(rows) > _FEW:
        hashes[rows] = chain_words(hashes[rows], words[starts[rows] + step])
        step += 1
        rows = rows[lengths[rows] > step]
    for row in rows:
        rest = words[starts[row] + step : ends[row]]
        hashes[row] = chain(*rest.tolist(), seed=int(hashes[row]))
    return hashes


def chain_bytes(seeds: Hashes, data: memoryview, starts: Positions, lengths: Positions) -> Hashes:
    """Continue each chain with its own span of `data`."""
    singly = (lengths >= _LONG_BYTES) | (len(lengths) <= _FEW)
    if not singly.any():
        return _short_bytes(seeds, data, starts, lengths)
    hashes = np.empty_like(seeds)
    spans = zip(*(part[singly].tolist() for part in (seeds, starts, lengths)), strict=True)
    hashes[singly] = np.array(
        [xxh64_intdigest(data[start : start + length], seed) for seed, start, length in spans],
        np.uint64,
    )
    if (rest := ~singly).any():
        hashes[rest] = _short_bytes(seeds[rest], data, starts[rest], lengths[rest])
    return hashes


def _short_bytes(seeds: Hashes, data: memoryview, starts: Positions, lengths: Positions) -> Hashes:
    def at_any_byte(width: int) -> NDArray[np.uint64]:
        count = max(len(data) - width + 1, 0)
        return np.ndarray((count,), dtype=f"<u{width}", buffer=data, strides=(1,))

    words, halves, singles = at_any_byte(8), at_any_byte(4), at_any_byte(1)
    hashes = seeds + _P5
    if len(rows := np.flatnonzero(lengths >= 32)):
        hashes[rows] = _stripes(seeds[rows], words, starts[rows], lengths[rows] >> 5)
    hashes += lengths.view(np.uint64)

    # What follows the stripes: up to three words, a half word, and up to three bytes.
    tails = lengths.astype(np.uint8) & 31
    for step in range(3):
        if len(rows := np.flatnonzero(tails >= 8 * (step + 1))):
            at = starts[rows] + (lengths[rows] & ~31) + 8 * step
            hashes[rows] = _absorb_word(hashes[rows], words[at])
    if len(rows := np.flatnonzero((tails & 4) > 0)):
        half = halves[starts[rows] + (lengths[rows] & ~7)].astype(np.uint64)
        hashes[rows] = _rotate(hashes[rows] ^ half * _P1, 23) * _P2 + _P3
    for step in range(3):
        if len(rows := np.flatnonzero((tails & 3) > step)):
            single = singles[starts[rows] + (lengths[rows] & ~3) + step].astype(np.uint64)
            hashes[rows] = _rotate(hashes[rows] ^ single * _P5, 11) * _P1
    return _avalanche(hashes)


def _stripes(seeds: Hashes, words: Hashes, starts: Positions, counts: Positions) -> Hashes:
    """Run the four accumulators over each value's 32-byte stripes, and merge them."""
    lanes = [seeds + _P1 + _P2, seeds + _P2, seeds.copy(), seeds - _P1]
    for stripe in range(int(counts.max())):
        rows = np.flatnonzero(counts > stripe)
        at = starts[rows] + 32 * stripe
        for number, lane in enumerate(lanes):
            lane[rows] = _rotate(lane[rows] + words[at + 8 * number] * _P2, 31) * _P1
    hashes = filled(len(starts), 0)
    for lane, bits in zip(lanes, (1, 7, 12, 18), strict=True):
        hashes += _rotate(lane.copy(), bits)
    for lane in lanes:
        hashes = (hashes ^ _scramble(lane)) * _P1 + _P4
    return hashes


def _scramble(words: Hashes) -> Hashes:
    scrambled = _rotate(words * _P2, 31)
    scrambled *= _P1
    return scrambled


# The helpers below overwrite their first argument: fewer arrays stay in the processor's cache.


def _absorb_word(hashes: Hashes, words: Hashes) -> Hashes:
    hashes ^= _scramble(words)
    _rotate(hashes, 27)
    hashes *= _P1
    hashes += _P4
    return hashes


def _rotate(values: Hashes, bits: int) -> Hashes:
    carried = values >> np.uint64(64 - bits)
    values <<= np.uint64(bits)
    values |= carried
    return values


def _avalanche(hashes: Hashes) -> Hashes:
    hashes ^= hashes >> np.uint64(33)
    hashes *= _P2
    hashes ^= hashes >> np.uint64(29)
    hashes *= _P3
    hashes ^= hashes >> np.uint64(32)
    return hashes
