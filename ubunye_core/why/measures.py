"""Finding which total, count or mean of a table a number is.

A guess counts only if it gives the number in both runs, so nothing is taken on trust from the code.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ubunye_core.why.formulas import Formula, Formulas
from ubunye_core.why.numbers import MovedNumber

Floats = NDArray[np.float64]
_MOST_FORMULAS, _MOST_FILTERS, _MOST_OPERANDS = 16, 6, 6


@dataclass(frozen=True)
class Measure:
    aggregate: Literal["total", "count", "mean"]
    # What each row of the old and the new table adds. It is NaN for a row that is left out.
    values: tuple[Floats, Floats]
    # The columns that it is worked out from, or filtered by.
    columns: frozenset[str]

    def result(self, side: int) -> float:
        values = self.values[side]
        total, count = float(np.nansum(values)), int(np.count_nonzero(~np.isnan(values)))
        return total if self.aggregate != "mean" else total / count if count else np.nan


class Measures:
    """The measures that some code may take of two versions of a table."""

    def __init__(self, tables: Sequence[pd.DataFrame], code: Sequence[Formulas]) -> None:
        self._tables = tables
        old, new = (formulas.on(table) for formulas, table in zip(code, tables, strict=True))
        self._formulas = _paired(old, new)[:_MOST_FORMULAS]
        self._operands = code[1].operands[:_MOST_OPERANDS]

    def giving(self, number: MovedNumber) -> Measure | None:
        plain, scaled = [(0.0, 1.0)], list(self._scalings())
        for scalings in (plain, scaled):
            for at, (old, new) in enumerate(self._results):
                if any(number.matches(a + b * old, a + b * new) for a, b in scalings):
                    # Made again, so that only one measure's rows are held at a time.
                    return next(m for n, m in enumerate(self._candidates()) if n == at)
        return None

    @cached_property
    def _results(self) -> list[tuple[float, float]]:
        return [(measure.result(0), measure.result(1)) for measure in self._candidates()]

    def _scalings(self) -> Iterator[tuple[float, float]]:
        """Yield an offset and a factor, as for `100 * x` or `1 - x`."""
        factors = [1.0, *self._operands, *(1 / operand for operand in self._operands)]
        for offset, factor, sign in product([0.0, *self._operands], factors, (1, -1)):
            yield offset, sign * factor
            yield offset * factor, sign * factor

    def _candidates(self) -> Iterator[Measure]:
        for columns, (old_rows, new_rows) in self._filters():
            yield Measure("count", (old_rows, new_rows), columns)
            for old, new in self._formulas:
                used = columns | new.columns
                if not (_is_number(old) and _is_number(new)):
                    present = (_mask(old.values.notna()), _mask(new.values.notna()))
                    yield Measure("count", (present[0] * old_rows, present[1] * new_rows), used)
                    continue
                values = (_floats(old.values) * old_rows, _floats(new.values) * new_rows)
                yield Measure("count" if _is_condition(new) else "total", values, used)
                yield Measure("mean", values, used)
                yield Measure("count", (values[0] * 0 + 1, values[1] * 0 + 1), used)

    def _filters(self) -> Iterator[tuple[frozenset[str], tuple[Floats, Floats]]]:
        """Yield no filter, each condition, and all of them. A row that passes is 1, others NaN."""
        every = [np.ones(len(table)) for table in self._tables]
        yield frozenset(), (every[0], every[1])
        conditions = [pair for pair in self._formulas if all(map(_is_condition, pair))]
        columns = frozenset[str]()
        for old, new in conditions[:_MOST_FILTERS]:
            rows = _mask(old.values), _mask(new.values)
            yield new.columns, rows
            every, columns = [every[0] * rows[0], every[1] * rows[1]], columns | new.columns
        if len(conditions) > 1:
            yield columns, (every[0], every[1])


def _paired(old: list[Formula], new: list[Formula]) -> list[tuple[Formula, Formula]]:
    """Pair each formula with the next of the other run that uses the same columns."""
    waiting: dict[frozenset[str], list[Formula]] = {}
    for formula in old:
        waiting.setdefault(formula.columns, []).append(formula)
    return [(waiting[f.columns].pop(0), f) for f in new if waiting.get(f.columns)]


def _is_number(formula: Formula) -> bool:
    kind = pd.api.types.infer_dtype(formula.values)
    return kind in ("floating", "integer", "boolean", "decimal", "mixed-integer-float")


def _is_condition(formula: Formula) -> bool:
    return pd.api.types.infer_dtype(formula.values) == "boolean"


def _floats(values: "pd.Series[Any]") -> Floats:
    return values.to_numpy(np.float64, na_value=np.nan)


def _mask(condition: "pd.Series[Any]") -> Floats:
    return np.where(_floats(condition) == 1, 1.0, np.nan)
