"""Sorting and filtering a table's rows, for a person who pages through them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from ubunye_core.model.errors import UbunyeError

_COMPARISON = re.compile(r"(.+?)\s*(==|!=|<=|>=|=|<|>)\s*(.*)", re.DOTALL)
_UNSORTABLE = ("list", "map", "struct", "mixed")
# A float equals the number that it is shown as. These are shares of that number.
_ROUNDING = {"float32": 6e-8, "float64": 5e-12}


@dataclass(frozen=True)
class Condition:
    """A test of one column: of its numbers, or else of its values as text in lower case."""

    column: str
    operator: str
    # The least and the greatest value that count as equal. None stands for null.
    bounds: tuple[float, float] | tuple[str, str] | None
    # Only so many characters are compared, so that a month equals each of its times.
    length: int | None = None

    @property
    def is_numeric(self) -> bool:
        return self.bounds is not None and not isinstance(self.bounds[0], str)

    def test(self, values: Any, is_null: Any) -> Any:
        """Return which values pass. They may be a pandas Series or a Spark Column."""
        if self.bounds is None:
            return is_null if self.operator == "=" else ~is_null
        below, above = values < self.bounds[0], values > self.bounds[1]
        if self.operator == "!=":
            return is_null | below | above
        tests = {"<": below, ">": above, "<=": ~above, ">=": ~below, "=": ~below & ~above}
        return ~is_null & tests[self.operator]


@dataclass(frozen=True)
class Arrangement:
    # Text is looked for in every column, in lower case.
    where: Condition | str = ""
    # Nulls come last either way.
    sort_by: str | None = None
    is_descending: bool = False


class Arranged(NamedTuple):
    frame: Any
    # How many rows it has. None if it has all of the table's.
    total: int | None = None
    # An array of each row's label or position in the whole table, unless rows have no order.
    labels: Any = None


def sortable(types: Mapping[str, str]) -> list[str]:
    return [name for name, kind in types.items() if not kind.startswith(_UNSORTABLE)]


def parse_filter(typed: str, types: Mapping[str, str]) -> Condition | str:
    """Read a comparison such as `age > 30`. Anything else is text to find. Raises UbunyeError."""
    found = _COMPARISON.fullmatch(typed := typed.strip())
    if not found or found[1] not in types:
        return typed.lower()
    column, operator, value = found[1], found[2].replace("==", "="), found[3]
    kind = types[column]
    if value == "null" and operator in ("=", "!="):
        return Condition(column, operator, None)
    if kind.startswith(("int", "uint", "float", "decimal")):
        return Condition(column, operator, _number_bounds(column, kind, value))
    if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
        value = value[1:-1]
    length = len(value) if kind.startswith(("time", "date")) else None
    return Condition(column, operator, (value.lower(), value.lower()), length)


def _number_bounds(column: str, kind: str, text: str) -> tuple[float, float]:
    if re.fullmatch(r"-?[0-9]{1,19}", text) and abs(int(text)) < 2**63 and "int" in kind:
        return int(text), int(text)
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if math.isnan(number):
        raise UbunyeError(f"{column} holds numbers. Compare it with one, as in {column} > 2.5.")
    margin = abs(number) * _ROUNDING.get(kind, 0) if abs(number) < 1e11 else 0
    return number - margin, number + margin
