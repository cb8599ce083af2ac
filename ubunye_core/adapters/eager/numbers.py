"""How far apart two columns of numbers are, with every digit of an integer or a decimal."""

from decimal import Context, Decimal
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ubunye_core.compare.diff_terms import SharedColumn

# Enough for the difference of any two of Arrow's decimals.
_EXACT = Context(prec=160, traps=[])


def gaps(
    column: SharedColumn, old: "pd.Series[Any]", new: "pd.Series[Any]"
) -> tuple[NDArray[np.bool_], float | int | Decimal]:
    """Whether each pair is within the column's tolerance, and the largest finite difference."""
    if all(kind.startswith("float") for kind in column.types):
        before, after = (side.to_numpy("float64", na_value=np.nan) for side in (old, new))
        with np.errstate(invalid="ignore", over="ignore"):
            apart = np.abs(after - before)
            is_finite = np.isfinite(apart)
            close = is_finite & (apart <= column.atol + column.rtol * np.abs(before))
        return close, float(apart[is_finite].max(initial=0))

    rtol, atol = Decimal(repr(column.rtol)), Decimal(repr(column.atol))
    close, largest = np.zeros(len(old), bool), Decimal(0)
    for row, (was, now) in enumerate(zip(_decimals(old), _decimals(new), strict=True)):
        gap = _EXACT.abs(_EXACT.subtract(now, was))
        if gap.is_finite():
            close[row], largest = gap <= _EXACT.fma(rtol, was.copy_abs(), atol), max(largest, gap)
    if any(kind.startswith("float") for kind in column.types):
        return close, float(largest)
    return close, largest if column.is_fractional else int(largest)


def _decimals(values: "pd.Series[Any]") -> list[Decimal]:
    plain = (v.item() if isinstance(v, np.generic) else v for v in values.astype(object))
    return [Decimal("NaN" if pd.isna(value) else value) for value in plain]
