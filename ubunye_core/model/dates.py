"""The date that a run is for: its `dt`, or else the day on which it started."""

import re
from contextlib import suppress
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt

_DATED = re.compile(r"(\d{4})([-/_.]?)(\d\d)\2(\d\d)([T _/-].*)?", re.ASCII)


def split_date(text: object) -> tuple[date, str] | None:
    """Return the date that starts a text such as 2026-03-01T05 or 20260301, and what follows it."""
    if isinstance(text, str) and (found := _DATED.fullmatch(text)):
        with suppress(ValueError):
            return date(int(found[1]), int(found[3]), int(found[4])), found[5] or ""
    return None


def date_of(run: "Receipt") -> date:
    if given := split_date(run.variables.get("dt")):
        return given[0]
    from zoneinfo import ZoneInfo

    # A receipt may name any zone, and have any time.
    with suppress(LookupError, ValueError, OSError, OverflowError):
        return run.started.astimezone(ZoneInfo(run.time_zone or "UTC")).date()
    return run.started.date()
