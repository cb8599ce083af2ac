"""Numbers, text, dates and the like, each reduced to one plain form."""

import datetime as dt
import re
from collections.abc import Callable
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from ubunye_core.adapters.values.classes import by_class, is_users, lineage
from ubunye_core.adapters.values.parts import text_digest

_LONGEST_TOKEN = 64
_FINE_UNITS = ("ns", "ps", "fs", "as")


class Written(NamedTuple):
    """A scalar that is no number and no text, in the one way that equal values are written."""

    kind: str
    text: str
    number: float | None = None


Plain = None | bool | int | float | str | Written


def _text_token(text: str) -> str:
    return ascii(text) if len(text) <= _LONGEST_TOKEN else f"t{text_digest(text)}"


TOKEN_OF: dict[type, Callable[[Any], str]] = {
    str: _text_token,
    # Adding zero takes the sign off -0.0.
    float: lambda number: (number + 0.0).hex(),
    int: hex,
    bool: str,
    type(None): str,
}


def token(plain: Plain) -> str:
    """Return text that is the same only for equal values, and has a comma only in quotes."""
    if isinstance(plain, Written):
        return plain.kind + _text_token(plain.text)
    return TOKEN_OF[type(plain)](plain)


def _decimal(value: Decimal) -> Written:
    if not value.is_finite():
        return Written("decimal", "NaN" if value.is_nan() else str(value))
    # Not `normalize`, which rounds to the precision of the context.
    sign, digits, exponent = value.as_tuple()
    kept = "".join(map(str, digits)).rstrip("0")
    text = f"{'-' * sign}{kept}e{int(exponent) + len(digits) - len(kept)}" if kept else "0"
    return Written("decimal", text, float(value))


def _duration(value: dt.timedelta) -> Written:
    nanoseconds = getattr(value, "nanoseconds", 0)
    text = str(dt.timedelta(value.days, value.seconds, value.microseconds))
    return Written("duration", f"{text} and {nanoseconds} ns" if nanoseconds else text)


def _numpy_time(value: Any) -> Plain:
    is_fine = value.dtype.name.rstrip("]").endswith(_FINE_UNITS)
    coarse = value.astype(f"{value.dtype.char}8[us]") if is_fine else value
    if coarse == value and not isinstance(item := coarse.item(), int):
        return _duration(item) if value.dtype.kind == "m" else Written("time", item.isoformat())
    return Written("time", str(value))


def _bytes(value: Any) -> Written:
    data = value.tobytes() if isinstance(value, memoryview) and not value.c_contiguous else value
    return Written("bytes", xxh3_128_hexdigest(data))


def _complex(value: Any) -> Written:
    return Written("complex", repr(complex(value) + 0j))


def _pattern(value: re.Pattern[Any]) -> Written:
    return Written("pattern", f"{value.pattern!r} {value.flags}")


def _time(value: dt.date | dt.time) -> Written:
    return Written("time", value.isoformat())


def _written(kind: str, write: Callable[[Any], str] = str) -> Callable[[Any], Written]:
    return lambda value: Written(kind, write(value))


_RULES: dict[str, Callable[[Any], Plain]] = {
    "builtins.NoneType": lambda value: None,
    **dict.fromkeys(["builtins.bool", "numpy.bool", "numpy.bool_"], bool),
    **dict.fromkeys(["builtins.int", "numpy.integer"], int),
    **dict.fromkeys(["builtins.float", "numpy.float32", "numpy.float16"], float),
    **dict.fromkeys(["builtins.complex", "numpy.complex64"], _complex),
    **dict.fromkeys(["numpy.longdouble", "numpy.clongdouble"], _written("long")),
    "builtins.str": str.__str__,
    **dict.fromkeys(["builtins.bytes", "builtins.bytearray", "builtins.memoryview"], _bytes),
    "decimal.Decimal": _decimal,
    "fractions.Fraction": _written("fraction"),
    **dict.fromkeys(["datetime.date", "datetime.time"], _time),
    "datetime.timedelta": _duration,
    **dict.fromkeys(["numpy.datetime64", "numpy.timedelta64"], _numpy_time),
    "pathlib.PurePath": _written("path", PurePath.as_posix),
    "uuid.UUID": _written("uuid"),
    "re.Pattern": _pattern,
    "builtins.range": _written("range"),
    **dict.fromkeys(["builtins.ellipsis", "builtins.NotImplementedType"], _written("constant")),
    "pandas.NAType": _written("constant"),
    "numpy.MaskedConstant": _written("constant"),
    **dict.fromkeys(["pandas.Period", "pandas.Interval"], _written("span", repr)),
    "numpy.dtype": _written("type"),
}


@by_class
def scalar_rule(cls: type) -> Callable[[Any], Plain] | None:
    """Return the function that gives the plain form, or None if the class is no scalar."""
    # A user's subclass may have attributes too.
    if is_users(cls) or issubclass(cls, Enum):
        return None
    return next((_RULES[name] for name in lineage(cls) if name in _RULES), None)


def storage_of(value: Any, plain: Plain) -> str:
    """Return what tells apart equal scalars, such as a float32 from a float."""
    name = type(value).__name__
    if not isinstance(plain, Written):
        return name
    if isinstance(value, Decimal):
        return f"{name} {value}"
    details = (getattr(value, detail, None) for detail in ("tzinfo", "unit", "dtype"))
    return " ".join([name, *(str(detail) for detail in details if detail is not None)])
