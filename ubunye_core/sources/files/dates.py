"""Dates and times as people write them. Day and month are never guessed."""

import re
from contextlib import suppress
from itertools import product

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.sources.files.layout import LayoutError
from ubunye_core.sources.files.numbers import all_match

_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)?"
_ZONE = r"(Z|[-+]\d\d(:?\d\d)?)"
_DATE_LIKE = r"(\d{1,4}[-/. ]\w{1,9}[-/. ]\d{1,4}|\pL{3,9} \d{1,2},? \d{4})( \d{1,2}:\d\d.{0,6})?"
_DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
_MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
_UNAMBIGUOUS = (
    *("%Y/%m/%d", "%Y-%m-%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y"),
    *("%b %d, %Y", "%B %d, %Y"),
)
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")

_SPARK_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MMMM": "%B",
    "MMM": "%b",
    "MM": "%m",
    "M": "%m",
    "dd": "%d",
    "d": "%d",
    "HH": "%H",
    "H": "%H",
    "hh": "%I",
    "h": "%I",
    "mm": "%M",
    "ss": "%S",
    "SSSSSS": "%f",
    "SSS": "%f",
    "a": "%p",
    "XXX": "%z",
    "Z": "%z",
    "%": "%%",
}
_SPARK_FIELD = re.compile("'([^']*)'|" + "|".join(_SPARK_FIELDS))


def as_times(name: str, values: pa.Array, spark_format: str | None) -> pa.Array | None:
    """Return the values as dates or timestamps, or None if any is neither."""
    if spark_format:
        pattern = _SPARK_FIELD.sub(lambda f: _SPARK_FIELDS.get(f[0], f[1]), spark_format)
        if (chosen := _parsed(values, pattern)) is not None:
            return chosen
    if (iso := _iso(values)) is not None or not all_match(values, _DATE_LIKE):
        return iso

    patterns = map("".join, product(_UNAMBIGUOUS + _DAY_FIRST + _MONTH_FIRST, _CLOCKS))
    readings = {p: read for p in patterns if (read := _parsed(values, p)) is not None}
    if not readings:
        return None
    first, *others = readings.values()
    if any(not other.equals(first) for other in others) or any("%y" in p for p in readings):
        year = "yy" if any("%y" in pattern for pattern in readings) else "yyyy"
        sep = "-" if any("-" in pattern for pattern in readings) else "/"
        clock = "" if pa.types.is_date(first.type) else " and the time, as HH:mm:ss"
        raise LayoutError(
            f"the dates in column {name} can be read in more than one way. Say which, with "
            f"dateFormat=dd{sep}MM{sep}{year} or dateFormat=MM{sep}dd{sep}{year}{clock}"
        )
    return first


def _iso(values: pa.Array) -> pa.Array | None:
    # Most columns are no dates, and should not pay for the passes below.
    if not all_match(values, f"{_ISO_DATE}.*"):
        return None
    # Microseconds would lose the last digits of a finer time.
    unit = "us" if all_match(values, r"[^.]*(\.\d{1,6}(\D.*)?)?") else "ns"
    for pattern, kind in (
        (_ISO_DATE, pa.date32()),
        (f"{_ISO_DATE}({_ISO_TIME})?", pa.timestamp(unit)),
        (f"{_ISO_DATE}{_ISO_TIME}{_ZONE}", pa.timestamp(unit, "UTC")),
    ):
        if all_match(values, pattern):
            with suppress(pa.ArrowInvalid):  # the 31st of February
                return values.cast(kind)
    return None


def _parsed(values: pa.Array, pattern: str) -> pa.Array | None:
    # Not Arrow's strptime, which rolls an impossible day over into the next month.
    try:
        for part in (values.drop_null()[:1], values):
            times = pd.to_datetime(part.to_pandas(), format=pattern, utc="%z" in pattern)
    except (ValueError, re.error):
        return None
    found = pa.array(times.dt.as_unit("us"))
    return found if re.search("%[HI]", pattern) else pc.cast(found, pa.date32())
