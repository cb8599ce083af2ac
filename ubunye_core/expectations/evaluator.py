"""A frame as expectations see it, whichever library holds it."""

from collections import Counter
from collections.abc import Sequence
from decimal import Decimal
from typing import Any, Protocol

import pandas as pd

from ubunye_core.expectations.rules import Rule
from ubunye_core.model.errors import did_you_mean

NUMBERS = ("int", "uint", "float", "decimal", "bool", "null")


class CannotApplyError(Exception):
    """A rule does not fit the frame. The message names columns and types, never values."""

    @classmethod
    def misfit(cls, column: str, kind: str) -> "CannotApplyError":
        return cls(f"it does not fit column {column}, which is {kind}")


class Schema:
    def __init__(self, columns: Sequence[tuple[str, str]]) -> None:
        self.types = dict(columns)
        self._counts = Counter(name for name, _ in columns)

    def type_of(self, name: str) -> str:
        """Return the column's type. Raises CannotApplyError unless exactly one has this name."""
        if name not in self.types:
            hint = did_you_mean(name, self.types)
            raise CannotApplyError(f"there is no column {name}.{hint}".rstrip("."))
        if self._counts[name] > 1:
            raise CannotApplyError(f"several columns are named {name}")
        return self.types[name]


class Evaluator(Protocol):
    """Applies row rules to a frame. It is given them all at once, to count them in one pass."""

    schema: Schema

    @property
    def rows(self) -> int: ...

    @property
    def rejected(self) -> int:
        """Return how many rows break a rule of severity quarantine."""

    def broken(self, rule: Rule) -> int:
        """Count the rows that break it. Null passes all but not_null. Raises CannotApplyError."""

    def total(self, column: str) -> int | float:
        """Return the exact sum, which row order cannot move, or NaN if a value is not finite."""

    def split(self, reasons: str) -> tuple[Any, Any]:
        """Return the kept rows, and the rejected rows with their broken rules in `reasons`."""


def comparable(value: Any, kind: str, zone: str | None) -> Any:
    """Convert a rule's value to the column's type, as YAML and templates may give text."""
    if value is None:
        return None
    if kind == "date":
        return pd.Timestamp(value).date()
    if kind.startswith("timestamp"):
        moment = pd.Timestamp(value)
        is_local = kind == "timestamp" and not moment.tzinfo
        return moment.tz_localize(zone or "UTC") if is_local else moment
    if kind.startswith("decimal") and isinstance(value, str | int | float):
        return Decimal(str(value)) if _is_number(value) else value
    if kind.startswith(("int", "uint", "float")) and isinstance(value, str) and _is_number(value):
        return int(value) if value.lstrip("-").isdigit() else float(value)
    return value


def _is_number(value: str | float) -> bool:
    try:
        float(value)
    except ValueError:
        return False
    return True
