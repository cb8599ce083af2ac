"""Numbers as people write them. Anything that may be an identifier stays text."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ubunye_core.sources.files.layout import LayoutError

_MINUS = "\u2212"
_GROUP_MARKS = "\u00a0\u202f'\u2019"
_WHOLE = r"[-+]?\d+"
# 12E3 is a part number, unless it stands among fractions, and +27821234567 is a telephone.
_PART_NUMBER = r"\d+E\d+"
_TELEPHONE = r"\+\d{8,}"
_TOO_LONG_FOR_A_FLOAT = r"[-+]?\d{16,}"
_PROBE = 64


def all_match(values: pa.Array, pattern: str) -> bool:
    """Return whether every value matches. The first few are tried alone, which rules most out."""
    whole = f"^(?:{pattern})$"
    parts = (values[:_PROBE], values)
    return all(pc.all(pc.match_substring_regex(p, whole), min_count=0).as_py() for p in parts)


def _any_match(values: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(values, f"^(?:{pattern})$")).as_py())


def _pattern(mark: str) -> str:
    point, groups = re.escape(mark), f"[{',' if mark == '.' else '.'}{_GROUP_MARKS}]"
    # No leading zeros: 00123 is an identifier.
    whole = rf"(?:0|[1-9]\d*|[1-9]\d{{0,2}}(?:{groups}\d{{3}})+)"
    size = rf"(?:{whole}(?:{point}\d+)?|{point}\d+)(?:[eE][-+]?\d+)?"
    return rf"[-+{_MINUS}]?(?:{size}|(?i:inf|infinity))|\({size}\)|{size}-"


def decimal_marks(values: pa.Array) -> set[str]:
    """Return the decimal marks under which every value is a number."""
    marks = {mark for mark in ".," if all_match(values, _pattern(mark))}
    if not marks or _any_match(values, _TELEPHONE):
        return set()
    is_code = _any_match(values, _PART_NUMBER) and not _any_match(values, r".*[.,].*")
    return set() if is_code else marks


def as_numbers(
    name: str,
    values: pa.Array,
    fitting: set[str],
    files_mark: str | None,
    chosen: str | None,
    separator: str | None,
) -> pa.Array | None:
    """Return the values as integers or floats, or None if those would not hold every digit."""
    if separator is None and _any_match(values, r".*\.\d*0"):
        return None  # only a sheet's text cell ends so, and section 1.10 is not 1.1
    has_comma = _any_match(values, ".*,.*")
    # A sheet's own numbers reach here as text with a point, whatever its typed cells use.
    if separator is None and fitting == {"."}:
        mark = "."
    elif chosen:
        if chosen not in fitting:
            return None
        mark = chosen
    elif fitting == {","} and separator == ",":
        # Between commas, "1,2" is as likely a list as a number.
        raise _ambiguous(name, "commas")
    elif len(fitting) == 1:
        (mark,) = fitting
    elif separator is None and files_mark == "," and _any_match(values, r".*\..*"):
        raise _ambiguous(name, "points")
    elif files_mark:
        mark = files_mark
    elif has_comma or (separator == ";" and _any_match(values, r".*\..*")):
        raise _ambiguous(name, "commas" if has_comma else "points")
    else:
        mark = "."

    plain = values
    if not all_match(values, r"-?[\d.]+" if mark == "." else r"-?\d+"):
        for pattern, replacement in (
            (f"[{',' if mark == '.' else '.'}{_GROUP_MARKS}]|^\\+", ""),
            (rf"^(?:\((.*)\)|(.*)-|{_MINUS}(.*))$", r"-\1\2\3"),
            (",", "."),
        ):
            plain = pc.replace_substring_regex(plain, pattern, replacement)
    if all_match(plain, _WHOLE):
        try:
            return plain.cast(pa.int64())
        except pa.ArrowInvalid:
            return None
    if not chosen and _are_numbered_like_sections(plain):
        raise LayoutError(
            f"column {name} may hold codes, in which .1 and .10 differ. "
            f"Say which, with text={name} or decimal={mark}"
        )
    return None if _any_match(plain, _TOO_LONG_FOR_A_FLOAT) else plain.cast(pa.float64())


def _are_numbered_like_sections(values: pa.Array) -> bool:
    """Return whether the values have both 1.1 and 1.10, or count on from 1.9 to 1.10."""
    padded = values.filter(pc.match_substring_regex(values, r"^\d+\.[1-9]\d*0$"))
    shorter = pc.utf8_rtrim(padded, "0")
    before = pc.replace_substring_regex(padded.filter(pc.ends_with(padded, ".10")), "10$", "9")
    return bool(pc.any(pc.is_in(values, pa.concat_arrays([shorter, before]))).as_py())


def _ambiguous(name: str, marks: str) -> LayoutError:
    return LayoutError(
        f"the {marks} in column {name} can be read in more than one way. "
        f"Say which, with decimal=. or decimal=, or text={name}"
    )
