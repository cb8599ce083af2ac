"""Rounding floats for the coarse digest, which is the same for values that differ by noise.

A value that lies at the edge of a step can round either way. So there are two roundings, whose
edges are apart, and a match of either shows that no float moved by over a billionth.
"""

import math
import re
from typing import Any

from ubunye_core.hashing.result import Fingerprint
from ubunye_core.model.digests import digest

# The edges avoid halves, thirds and tenths, where real values gather.
OFFSETS = (0.2929, 0.7071)
LONGEST_TEXT = 100_000
_BITS = 30
# No step is over 2**-8, so that whole numbers and cents stay apart however large they are.
_COARSEST, _LARGEST = -8, 2.0**40
_DECIMAL = re.compile(r"(?<![\w.])\d+\.\d+(?:[eE][-+]?\d+)?(?![\w.]\d)")


def rounded_float(value: float, offset: float) -> float:
    if not abs(value) < _LARGEST:
        return value
    step = min(math.frexp(value)[1] - 1 - _BITS, _COARSEST)
    return math.ldexp(math.floor(math.ldexp(value, -step) + offset), step)


def rounded_array(values: Any, offset: float) -> Any:
    import numpy as np

    step = np.minimum(np.frexp(values)[1] - 1 - _BITS, _COARSEST)
    with np.errstate(all="ignore"):
        found = np.ldexp(np.floor(np.ldexp(values, -step) + offset), step)
    return np.where(np.abs(values) < _LARGEST, found, values)


def text_fingerprint(text: str, offset: float | None) -> Fingerprint | None:
    """Return the hash of a text with its floats rounded, unless it has none or is long."""
    if offset is None or len(text) > LONGEST_TEXT:
        return None

    def rounded(found: re.Match[str]) -> str:
        # `1.50` is not `1.5` to a reader, so a number that is padded stays as it is.
        is_plain = found[0] == repr(number := float(found[0])) or len(found[0]) > 15
        return rounded_float(number, offset).hex() if is_plain else found[0]

    text, count = _DECIMAL.subn(rounded, text)
    return Fingerprint("rows-x1", data_hash=digest(text)) if count else None
