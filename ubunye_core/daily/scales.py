"""The scales on which a statistic's noise is about the same at any level."""

import math
from collections.abc import Callable, Sequence
from statistics import fmean
from typing import NamedTuple

# In radians: from 0% to 4%, or from 50% to 69%. A small table needs more, up to 87%.
_LEAST_SHARE_MOVE, _SAMPLING_ERRORS, _LARGEST_SHARE_MOVE = 0.2, 5, 1.2
_LARGEST_EXPONENT = 700


class Scale(NamedTuple):
    forward: Callable[[float], float]
    back: Callable[[float], float]
    # No smaller move is worth a reader's time, however steady the statistic has been.
    least_move: float


def linear(least_move: float) -> Scale:
    return Scale(float, float, least_move)


def ratio(least_factor: float) -> Scale:
    """For values above zero."""
    return Scale(math.log, _exp, math.log(least_factor))


def share(rows: int) -> Scale:
    """The arcsine scale, on which the sampling error of any share is 1 / (2 * sqrt(rows))."""
    noise = _SAMPLING_ERRORS / (2 * math.sqrt(max(rows, 1)))
    return Scale(
        lambda value: math.asin(math.sqrt(_clamped(value, 0, 1))),
        lambda angle: math.sin(_clamped(angle, 0, math.pi / 2)) ** 2,
        _clamped(noise, _LEAST_SHARE_MOVE, _LARGEST_SHARE_MOVE),
    )


def count(others: Sequence[float], least_factor: float) -> Scale:
    """For whole numbers from zero up. Unless it never varies, a small one has Poisson's noise."""
    noise = 3 / math.sqrt(sorted(others)[len(others) // 2] + 1) if len(set(others)) > 1 else 0
    return Scale(math.log1p, lambda v: max(_exp(v) - 1, 0), max(math.log(least_factor), noise))


def signed(others: Sequence[float], least_factor: float) -> Scale:
    """For any number: like `ratio` if it keeps its sign, and near to linear if it crosses zero."""
    ordered = sorted(others)
    low, high = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
    keeps_sign = low > 0 or high < 0
    unit = (min(abs(low), abs(high)) / 10 if keeps_sign else 3 * fmean([-low, high])) or 1
    return Scale(
        lambda value: math.asinh(value / unit),
        lambda v: unit * (_exp(v) - _exp(-v)) / 2,
        math.log(least_factor),
    )


def _exp(value: float) -> float:
    return math.exp(min(value, _LARGEST_EXPONENT))


def _clamped(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
