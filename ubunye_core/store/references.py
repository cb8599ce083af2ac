"""A reference to table versions, `[NOTEBOOK:][TASK.]OUTPUT@V`, as it is written."""

import re
from dataclasses import dataclass
from datetime import date

from ubunye_core.model.errors import UbunyeError

_DATE = r"\d{4}-\d\d-\d\d"
_POINT = rf"HEAD(?:\^|~\d*)*|{_DATE}|\d+|[0-9a-f][0-9a-f-]{{3,35}}"
_REFERENCE = re.compile(rf"(.+)@({_POINT})(?:\.\.({_POINT}))?", re.IGNORECASE)
# A run id can start with digits alone, and no history is this long.
_LONGEST_NUMBER = 7


@dataclass(frozen=True)
class Point:
    text: str

    @property
    def steps_back(self) -> int | None:
        """Return how many versions it lies before HEAD, or None if it does not count from HEAD."""
        if not self.text.upper().startswith("HEAD"):
            return None
        return sum(int(step[1:] or 1) for step in re.findall(r"\^|~\d*", self.text))

    @property
    def number(self) -> int | None:
        return int(self.text) if self.text.isdigit() and len(self.text) <= _LONGEST_NUMBER else None

    @property
    def date(self) -> str | None:
        """Return it if it is a date. Raises UbunyeError if there is no such day."""
        if not re.fullmatch(_DATE, self.text):
            return None
        try:
            return date.fromisoformat(self.text).isoformat()
        except ValueError:
            raise UbunyeError(f"{self.text} is not a date. Write it as YYYY-MM-DD.") from None

    @property
    def is_run_id(self) -> bool:
        return self.steps_back is None and self.number is None and self.date is None


@dataclass(frozen=True)
class Reference:
    # `OUTPUT` or `TASK.OUTPUT`. Either may have dots of its own, so only a store can split it.
    table: str
    first: Point
    # The end of a range.
    last: Point | None = None

    @classmethod
    def parse(cls, text: str) -> "Reference":
        """Parse a reference, which means HEAD if it has no @. Raises UbunyeError."""
        if found := _REFERENCE.fullmatch(text):
            return cls(found[1], Point(found[2]), Point(found[3]) if found[3] else None)
        if text and "@" not in text:
            return cls(text, Point("HEAD"))
        raise UbunyeError(
            f"{text!r} is not a reference. Write OUTPUT@HEAD, @HEAD^, @HEAD~2, @3, @RUN_ID, "
            "@2026-03-01, or a range such as @HEAD~2..HEAD."
        )

    def __str__(self) -> str:
        return f"{self.table}@{self.first.text}" + (f"..{self.last.text}" if self.last else "")


def is_reference(text: str) -> bool:
    return bool(_REFERENCE.fullmatch(text))
