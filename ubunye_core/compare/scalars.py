"""Weighing one number, or one text word by word."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ubunye_core.compare.clocks import HEX, ID, STAMP, Span, is_id_name, read_stamp
from ubunye_core.compare.remarks import (
    WOBBLE,
    Reason,
    Remark,
    Sides,
    Terms,
    as_volatile,
    is_noise,
    is_tolerated,
)
from ubunye_core.model.wording import Wording

_NUMBER = r"-?(?:\d{1,3}(?:,\d{3})+\.\d+|\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)"
# How a timedelta under an hour is printed.
_DURATION = r"(?<![\d:])0?0:\d\d:\d\d(?:\.\d+)?"
_REPR = re.compile(
    r"datetime\((\d{4}(?:, \d+){4,6})|timedelta\((?:seconds=(\d+), )?microseconds=(\d+)"
)
_TOKEN = re.compile(rf"{ID}|{STAMP}|{_DURATION}|{HEX}|{_NUMBER}|[^\W\d_]+|.", re.DOTALL)
_UNIT = re.compile(r"[mun]?s|secs?|seconds?|mins?|minutes?")
# How many tokens before a number may name it.
_REACH = 8


def number_remarks(sides: Sides, terms: Terms) -> Iterator[Remark]:
    old, new, *again = sides
    if _is_same(old, new):
        return
    if type(old) is float and is_noise(old, new, terms.noise):
        yield terms.remark(Reason.NOISE)
        return
    if type(old) is float and is_tolerated(old, new, terms.policy):
        yield terms.remark(Reason.TOLERANCE)
        return
    is_volatile = bool(again) and not _is_same(old, again[0])
    if is_volatile and type(old) is float:
        wobble = terms.noise * WOBBLE
        if is_noise(old, again[0], wobble) and is_noise(old, new, wobble):
            yield terms.remark(Reason.NOISE)
            return
        is_near = is_noise(old, again[0], wobble) or is_tolerated(old, again[0], terms.policy)
        is_volatile = not is_near
    spans = []
    with suppress(OverflowError):
        spans = [Span(float(side), float(side)) for side in sides]
    if spans and are_of_the_run(spans, terms, is_volatile):
        yield terms.remark(Reason.CLOCK)
    else:
        is_time = spans and were_epochs(spans, terms)
        yield terms.unexplained(is_volatile and not is_time, Wording.of_numbers(old, new))


def are_of_the_run(spans: Sequence[Span], terms: Terms, is_volatile: bool) -> bool:
    """Return whether the numbers are the time of each run, its process, or a timer."""
    clocks, has_again = terms.clocks, len(spans) > 2
    if not all(span.low <= span.high for span in spans):  # NaN
        return False
    is_timer = has_again and clocks.are_timers(spans, terms.names, is_volatile)
    return is_timer or clocks.are_epochs(spans) or clocks.are_pids(spans)


def were_epochs(spans: Sequence[Span], terms: Terms) -> bool:
    """Return whether the baseline's numbers were its time. If so, any other one is a change."""
    return len(spans) > 2 and terms.of_baselines().clocks.are_epochs(spans[::2])


def time_reason(spans: Sequence[Span], step: float, terms: Terms, is_volatile: bool) -> Reason:
    if terms.clocks.are_now(spans, step, is_volatile):
        return Reason.CLOCK
    was_now = is_volatile and terms.of_baselines().clocks.are_now(spans[::2], step, True)
    return Reason.VOLATILE if is_volatile and not was_now else Reason.CHANGED


def text_remarks(sides: Sides, terms: Terms) -> Iterator[Remark]:
    if sides[0] == sides[1]:
        return
    old, new, *again = tokens = [_TOKEN.findall(_REPR.sub(_as_printed, side)) for side in sides]
    if any(len(side) != len(old) for side in tokens):
        yield terms.unexplained(bool(again) and len(again[0]) != len(old))
        return
    found: list[Remark] = []
    for at, column in enumerate(zip(*tokens, strict=True)):
        if column[0] != column[1]:
            found += _token_remarks(column, terms.inside("", *_names_at(new, at)))
    volatile = sum(remark.reason is Reason.VOLATILE for remark in found)
    words = sum(token[-1].isalnum() for token in new)
    yield from as_volatile(found) if volatile > max(1, words / 2) else found


def _as_printed(found: re.Match[str]) -> str:
    """Spell the `repr` of a time or a duration as one token."""
    if found[1]:
        return "{}-{:0>2}-{:0>2} {:0>2}:{:0>2}:{:0>2}.{:0>6}".format(*found[1].split(", "), 0, 0)
    return f"{found[2] or 0}.{found[3]:0>6} s"


def _names_at(tokens: Sequence[str], at: int) -> list[str]:
    """Return the words between a number and the one before it, and the unit after it."""
    before = re.split(r"\d", "".join(tokens[max(at - _REACH, 0) : at]))[-1]
    after = re.match(r" ?([a-z]+)", "".join(tokens[at + 1 : at + 3]))
    unit = after[1] if after and _UNIT.fullmatch(after[1]) else ""
    return [f"{before} {unit}"] if re.search("[A-Za-z]", before + unit) else []


def _token_remarks(sides: Sides, terms: Terms) -> Iterator[Remark]:
    def all_match(pattern: str) -> bool:
        return all(re.fullmatch(pattern, side) for side in sides)

    is_volatile = len(sides) > 2 and sides[0] != sides[2]
    is_hex = all_match(HEX) and not all_match(r"\d+") and len(set(map(len, sides))) == 1
    if all_match(ID) or (is_hex and is_id_name(terms.names)):
        yield terms.remark(Reason.CLOCK if is_volatile else Reason.CHANGED)
    elif all_match(_DURATION) and _are_timers(sides, terms, is_volatile):
        yield terms.remark(Reason.CLOCK)
    elif all_match(STAMP):
        stamps = list(filter(None, map(read_stamp, sides, terms.clocks.runs)))
        if len(stamps) < len(sides):
            yield terms.unexplained(is_volatile)
        elif stamps[0].form != stamps[1].form:
            yield terms.remark(Reason.CHANGED)
        else:
            spans = [Span(stamp.seconds, stamp.seconds) for stamp in stamps]
            yield terms.remark(time_reason(spans, stamps[0].step, terms, is_volatile))
    elif all_match(_NUMBER) and max(map(len, sides)) < 40:
        kind = int if all_match(r"-?\d+") else float
        numbers = [kind(side.replace(",", "")) for side in sides]
        # A number in a text is part of that text, and so is not quoted.
        found = [remark._replace(move=None) for remark in number_remarks(numbers, terms)]
        # With none, it is the same number written in another way.
        yield from found or [terms.unexplained(is_volatile)]
    else:
        yield terms.unexplained(is_volatile)


def _are_timers(texts: Sides, terms: Terms, is_volatile: bool) -> bool:
    seconds = [int(text.split(":")[1]) * 60 + float(text.split(":")[2]) for text in texts]
    named = terms.inside("", f"{terms.names[-1]} seconds")
    return are_of_the_run([Span(one, one) for one in seconds], named, is_volatile)


def _is_same(old: float, new: float) -> bool:
    return old == new or (old != old and new != new)
