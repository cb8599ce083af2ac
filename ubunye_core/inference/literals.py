"""Plain values, which can be written down whole and so serve as parameters."""

import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from pathlib import PurePath
from typing import Any
from uuid import UUID

from xxhash import xxh3_128_hexdigest

from ubunye_core.model.redaction import without_credentials
from ubunye_core.plugins.registry import integrations

LARGEST_ARRAY_MB = 64
LONGEST_TEXT = 1_000_000
# Marks a text that holds a digest in place of contents, and so is not worth showing.
DIGEST_MARK = "\0"

_BY_REPR = (type(None), type(...), bool, float, complex, Decimal, Fraction, UUID, range, slice)
_TIMES = (dt.date, dt.time, dt.timedelta, dt.tzinfo)


class TooLargeError(Exception):
    """A value is past a limit. The message says which."""


def literal_text(value: Any, hide: Callable[[str], str] = without_credentials) -> str | None:
    """Return text that changes with the value, except for secrets. None if it is not plain."""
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
        refuse_over_limit(len(value))
        return f"bytes {DIGEST_MARK}{xxh3_128_hexdigest(value)}"
    if cls is re.Pattern:
        return f"pattern {literal_text(value.pattern, hide)} {value.flags}"
    library = str(cls.__module__).partition(".")[0]
    texts = (i.literal(value) for i in integrations() if i.literal and i.library == library)
    return next(texts, None)


def refuse_over_limit(size: int) -> None:
    if size > LARGEST_ARRAY_MB << 20:
        raise TooLargeError(f"an array of more than {LARGEST_ARRAY_MB} MB")
