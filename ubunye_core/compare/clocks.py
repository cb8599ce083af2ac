"""Telling the times, durations and ids that a run made from those that are data."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import pairwise
from typing import NamedTuple

from ubunye_core.model.receipt import Receipt, parse_time

_ZONE = r"(?:Z|[+-]\d\d:?\d\d)?"
STAMP = (
    r"(?<![\d.:])(?:"
    rf"\d{{4}}-\d\d-\d\d(?:[ T_]\d\d[:-]?\d\d(?:[:-]?\d\d(?:[.,]\d+)?)?{_ZONE})?"
    r"|20\d{6}[ T_-]?\d{4}(?:\d\d)?Z?|\d\d:\d\d:\d\d(?:[.,]\d+)?)(?!\d)"
)
# A uuid that is not derived from a name, and what `tempfile` calls a file.
ID = (
    r"(?<![^\W_])(?:[\da-f]{8}-?[\da-f]{4}-?[147][\da-f]{3}-?[89ab][\da-f]{3}-?[\da-f]{12}"
    r"|tmp[a-z\d_]{8})(?![^\W_])"
)
HEX = r"(?<![^\W_])(?<!\d\.)[\da-f]{8,}(?![^\W_]|\.\d)"

_DAY, _HOUR = 86_400, 3_600
_STAMP_PARTS = re.compile(
    r"(?:(\d{4})-?(\d\d)-?(\d\d)[ T_-]?)?(?:(\d\d)[:-]?(\d\d)(?:[:-]?(\d\d(?:[.,]\d+)?))?)?(.*)"
)
_SURE_TIMER = re.compile(r"elapsed|took|runtime|timings?|wall|(fit|train|training|run|cpu) time")
_MAYBE_TIMER = re.compile(r"times?|durations?|latency|seconds?|secs?|s|ms|minutes?|mins?")
_UNITS = {"ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "minutes": 60.0}
_ID_NAME = re.compile(r"id|uuid|guid|uid|nonce|run|batch|session")
_READS_CLOCK = re.compile(r"\b(time|perf_counter|monotonic|process_time|default_timer|now)(_ns)?\(")
# Seeding the global generators does not reach these.
_DRAWS = re.compile(r"\b(default_rng|RandomState|Random|SystemRandom)\(\)|\burandom\b|\bsecrets\.")


class Span(NamedTuple):
    """The least and the greatest of some times or durations, in seconds."""

    low: float
    high: float


@dataclass(frozen=True)
class Clocks:
    # In the order of the sides.
    runs: Sequence[Receipt]
    # Gives the code of the candidate's task, and that of the tasks that ran with it.
    code: Callable[[], Sequence[str]]

    def are_now(self, spans: Sequence[Span], step: float, is_volatile: bool) -> bool:
        """Return whether each side's times were read from the clock, `step` seconds at a time.

        Volatile ones may lie any way off, as `now - 30 days` does, if all sides lie equally far.
        """
        windows = list(map(window, self.runs))
        least = max(span.high - run.high for span, run in zip(spans, windows, strict=False))
        most = min(span.low - run.low + step for span, run in zip(spans, windows, strict=False))
        is_now = any(least <= offset <= most for offset in (0, time.localtime().tm_gmtoff))
        if step >= _HOUR:  # today's date may well be data
            return is_now and is_volatile
        return is_now or (is_volatile and least <= most)

    def are_epochs(self, spans: Sequence[Span]) -> bool:
        """Return whether the numbers are the time of each run, in seconds since 1970 or finer."""
        scaled = ([Span(s.low / unit, s.high / unit) for s in spans] for unit in (1, 1e3, 1e6, 1e9))
        return any(self.are_now(in_seconds, 1, False) for in_seconds in scaled)

    def are_pids(self, spans: Sequence[Span]) -> bool:
        pids = (run.process and run.process.pid for run in self.runs)
        return all(span.low == span.high == pid for span, pid in zip(spans, pids, strict=False))

    def are_timers(self, spans: Sequence[Span], names: Sequence[str], is_volatile: bool) -> bool:
        """Return whether the numbers are named like durations, and fit within their runs."""
        words = _words(names[-2:])
        unit = next((_UNITS[word] for word in words if word in _UNITS), 1.0)
        lengths = (run.high - run.low for run in map(window, self.runs))
        pairs = zip(spans, lengths, strict=False)
        if not all(span.low >= 0 and span.high * unit <= length for span, length in pairs):
            return False
        is_sure = any(map(_SURE_TIMER.fullmatch, [*words, *map(" ".join, pairwise(words))]))
        if not is_volatile:
            # A rounded timer is often the same in two runs.
            return is_sure and bool(_READS_CLOCK.search(self.code()[0]))
        if is_sure or not any(map(_MAYBE_TIMER.fullmatch, words)):
            return is_sure
        code = "\n".join(self.code())
        return bool(_READS_CLOCK.search(code)) and not _DRAWS.search(code)


def window(run: Receipt) -> Span:
    """Return when the run, or an earlier cell of its notebook, may have read the clock."""
    # A copy of a receipt keeps its cached `started`, whatever its text says.
    start = parse_time(run.started_at).timestamp()
    if run.notebook_run_id and run.process:
        start = min(start, run.process.created)
    return Span(start, parse_time(run.ended_at or run.started_at).timestamp())


def spanning(run: Receipt, makers: Sequence[Receipt]) -> Receipt:
    """Return a receipt of outputs that other runs made, with the times and process of those."""
    if not makers:
        return run
    first, last = min(makers, key=lambda m: m.started), max(makers, key=lambda m: m.ended)
    return run.replace(started_at=first.started_at, ended_at=last.ended_at, process=last.process)


def is_id_name(names: Sequence[str]) -> bool:
    return any(map(_ID_NAME.fullmatch, _words(names[-2:])))


class Stamp(NamedTuple):
    # Since 1970. One with no zone is read as UTC.
    seconds: float
    step: float
    # How it is written, which must be the same on all sides.
    form: str


def read_stamp(text: str, run: Receipt) -> Stamp | None:
    """Read what `STAMP` matches. A time of day is taken for the one nearest to the run."""
    if not (found := _STAMP_PARTS.fullmatch(text)):
        return None
    year, month, day, hour, minute, second, zone = found.groups()
    seconds = (
        int(hour or 0) * _HOUR + int(minute or 0) * 60 + float((second or "0").replace(",", "."))
    )
    step = 1 if second else 60 if hour else _DAY
    form = re.sub(r"\d", "0", re.sub(r"[.,]\d+", "", text.removesuffix(zone))) + zone
    if year is None:
        return Stamp(seconds + round((window(run).high - seconds) / _DAY) * _DAY, step, form)
    with suppress(ValueError):
        midnight = datetime(int(year), int(month), int(day), tzinfo=timezone.utc)
        return Stamp(midnight.timestamp() + seconds, step, form)
    return None


def _words(names: Sequence[str]) -> list[str]:
    return [word.lower() for name in names for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]
