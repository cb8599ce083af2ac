"""Plain values, which can be written down whole and so serve as parameters."""

import datetime as dt
import re
import sys
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from xxhash import xxh3_128_hexdigest

from ubunye_core.model.redaction import without_credentials
from ubunye_core.plugins.registry import fingerprint

LARGEST_ARRAY_MB = 64
LONGEST_TEXT = 1_000_000
# Marks a spelling that holds a digest in place of contents, and so is not worth showing.
DIGEST_MARK = "\0"

_BY_REPR = (type(None), type(...), bool, float, complex, Decimal, Fraction, UUID, range, slice)
_TIMES = (dt.date, dt.time, dt.timedelta, dt.tzinfo)
_PANDAS_SCALARS = {"BaseOffset", "ExtensionDtype", "Interval", "NAType", "Period"}


class TooLargeError(Exception):
    """A value is past a limit. The message says which."""


def literal_text(value: Any, hide: Callable[[str], str] = without_credentials) -> str | None:
    """Text that differs whenever the value does, less what is hidden; None if it is not plain."""
    cls = type(value)
    if issubclass(cls, Enum):
        return f"{cls.__name__}.{value.name}={literal_text(value.value, hide)}"
    if issubclass(cls, str | PurePath):
        text = str.__str__(value) if issubclass(cls, str) else PurePath.as_posix(value)
        if len(text) > LONGEST_TEXT:
            raise TooLargeError(f"text of more than {LONGEST_TEXT:,} characters")
        return repr(hide(text))
    if cls is int:
        return str(value) if value.bit_length() < 4096 else hex(value)
    if cls in _BY_REPR:
        return repr(value)
    if issubclass(cls, _TIMES):
        zone = getattr(value, "tzinfo", None)
        return f"{value} {zone}" if zone else str(value)
    if cls is bytes:
        _refuse_over_limit(len(value))
        return f"bytes {DIGEST_MARK}{xxh3_128_hexdigest(value)}"
    if cls is re.Pattern:
        return f"pattern {literal_text(value.pattern, hide)} {value.flags}"
    library = str(cls.__module__).partition(".")[0]
    return _numpy(value) if library == "numpy" else _pandas(value) if library == "pandas" else None


def _refuse_over_limit(size: int) -> None:
    if size > LARGEST_ARRAY_MB << 20:
        raise TooLargeError(f"an array of more than {LARGEST_ARRAY_MB} MB")


def _numpy(value: Any) -> str | None:
    np = sys.modules["numpy"]
    if isinstance(value, np.generic | np.dtype):
        return str(value)
    if type(value) is not np.ndarray:
        return None
    _refuse_over_limit(value.nbytes)
    if value.dtype.hasobject or value.dtype.kind == "T":  # their bytes are addresses
        import pandas as pd

        contents = fingerprint(pd.Series(value.ravel(), dtype=object)).exact_hash
    else:
        contents = xxh3_128_hexdigest(value.tobytes())
    return contents and f"array {value.dtype} {value.shape} {DIGEST_MARK}{contents}"


def _pandas(value: Any) -> str | None:
    pd = sys.modules["pandas"]
    if isinstance(value, pd.CategoricalDtype) and value.categories is not None:
        categories = _pandas(value.categories)
        return categories and f"categories {value.ordered} {categories}"
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        _refuse_over_limit(len(value) * 8)
        table = value.to_frame(index=False) if isinstance(value, pd.Index) else pd.Series(value)
        contents = fingerprint(table).exact_hash
        return contents and f"{type(value).__name__} {DIGEST_MARK}{contents}"
    is_scalar = any(base.__name__ in _PANDAS_SCALARS for base in type(value).__mro__)
    return repr(value) if is_scalar else None
