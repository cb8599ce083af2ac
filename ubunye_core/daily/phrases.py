"""Words for a statistic that is not as usual. Only `Wording.all` may hold a column's values."""

from ubunye_core.model.errors import counted
from ubunye_core.model.wording import Wording


def rounded(number: float, digits: int = 3) -> str:
    """Return a number with few digits, and with no exponent unless it is huge or tiny."""
    short = float(f"{number:.{digits}g}") + 0.0
    return f"{short:,.0f}" if 10 ** (digits - 1) <= abs(short) < 1e15 else f"{short:g}"


def percent(share: float) -> str:
    if 0 < share < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < share < 1 else f"{share:.0%}"


def usually(share: float) -> str:
    return f"usually {percent(max(round(share, 6), 1e-6))}"


def times(value: float, expected: float, noun: str) -> str:
    """Compare by ratio, with two digits so that the values cannot be worked out from it."""
    if value == 0 or expected == 0 or (value < 0) != (expected < 0):
        return f"far {'above' if value > expected else 'below'} its usual {noun}"
    if (ratio := value / expected) >= 2:
        return f"{rounded(ratio, 2)} times its usual {noun}"
    if ratio < 0.1:
        return f"1/{rounded(expected / value, 2)} of its usual {noun}"
    side = "above" if value > expected else "below"
    return f"{abs(ratio - 1):.0%} {side} its usual {noun}"


def with_values(text: str, value: float, expected: float) -> Wording:
    return Wording(text, text, f"{text} ({rounded(value)}, usually about {rounded(expected)})")


def of_number(name: str, value: float, expected: float) -> Wording:
    """A number that is an output may be shown wherever such numbers are."""
    found = with_values(f"{name} is {times(value, expected, 'level')}", value, expected)
    return found._replace(numbers=found.all)


def of_rows(name: str, rows: float, expected: float) -> Wording:
    return Wording.plain(
        f"{counted(int(rows), 'row')}, usually about {rounded(round(expected), 2)}"
    )


def of_category(category: str, name: str, share: float, expected: float) -> Wording:
    def told(called: str) -> str:
        if not share:
            return f"{name} has lost {called}, {usually(expected)} of its rows"
        return f"{name} has {called} in {percent(share)} of its rows, {usually(expected)}"

    return Wording(told("a category"), told("a category"), told(repr(category)))


def of_days(name: str, days: float, expected: float) -> Wording:
    move = counted(max(round(abs(days - expected)), 1), "day")
    return Wording.plain(f"{name} is {move} {'later' if days > expected else 'earlier'} than usual")
