"""How a change is put into words, for readers who may see more or less of the values."""

import math
from typing import Literal, NamedTuple

# `none` is for CI logs and shared reports. `numbers` is for what is saved in a notebook, and for
# CI in a private repository. `all` is for a live widget or a terminal.
Shown = Literal["none", "numbers", "all"]
# Digits past these are float noise.
MOST_DIGITS = 12


class Wording(NamedTuple):
    # It holds no value, as in "fell 25%".
    none: str
    # It may hold numbers and booleans, but quotes no text.
    numbers: str
    all: str

    @classmethod
    def plain(cls, text: str) -> "Wording":
        return cls(text, text, text)

    @classmethod
    def of_numbers(cls, old: float, new: float) -> "Wording":
        move = " → ".join(_apart(old, new))
        return cls(_relative(old, new), move, move)

    def at(self, shown: Shown) -> str:
        return self[self._fields.index(shown)]


def nudged(text: str, gap: float) -> str:
    """Return a number's text with a move that is too small to show in it, as in `0.3 + 5.6e-17`."""
    return f"{text} {'+' if gap > 0 else '-'} {abs(gap):.2g}"


def _apart(old: float, new: float) -> list[str]:
    """Return both numbers with three digits, or as many more as it takes to tell them apart."""
    for digits in range(3, MOST_DIGITS + 1):
        if len(set(texts := [_text(number, digits) for number in (old, new)])) > 1:
            return texts
    is_noise = isinstance(old, float) and isinstance(new, float) and (old < new or old > new)
    return [texts[0], nudged(texts[1], new - old)] if is_noise else texts


def _text(number: float, digits: int) -> str:
    if isinstance(number, bool):
        return str(number)
    if isinstance(number, int):
        return f"{number:,}" if abs(number) < 10**18 else f"about 1e{math.log10(abs(number)):.0f}"
    whole = len(f"{abs(number):.0f}") if abs(number) < 1e15 else 0
    return f"{number:,.{max(digits, whole)}g}"


def _relative(old: float, new: float) -> str:
    if isinstance(old, bool) or isinstance(new, bool) or not (old < new or old > new):
        return "another value"
    verb = "rose" if new > old else "fell"
    try:
        share = abs(new - old) / abs(old) * 100
    except ArithmeticError:
        return verb
    # Two digits, so that the values cannot be worked out from it.
    return f"{verb} {float(f'{share:.2g}'):,g}%" if math.isfinite(share) else verb
