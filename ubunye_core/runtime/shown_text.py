"""Text that a cell shows, without what differs in every run: progress, durations and addresses."""

import re
import time
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Literal, NamedTuple


class Author(NamedTuple):
    """What is known of the code that wrote a text."""

    # `timer` shows only times. `mixed` may show some among results: it is a library, a program, or
    # a line whose times cannot be told from its other values.
    shows: Literal["timer", "mixed", "results"]
    is_library: bool = False
    # Matches one of its lines, with a group for each time.
    pattern: str | None = None


_MASK = "…"
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# A progress bar goes back to the start of its line, and draws it again.
_REDRAWN = re.compile(r"(?m)^[^\n]*?[\r\x08](?=[^\n]).*\n?")
_OVERWRITTEN = re.compile(r"(?m)^.*\r(?=[^\r\n])")
_ADDRESS = re.compile(r"(?<= at )0x[0-9a-fA-F]+|(?<=ipykernel_)\d+/\d+")
_DURATION = re.compile(
    r" *(?<![\w.])(\d+(?:\.\d+)?(?:e-\d+)?) ?(ns|[µμu]s|ms|s|secs?|seconds?|mins?|minutes?)\b"
)
_TIME_OF_DAY = re.compile(r"(?<![\d:])(\d\d):(\d\d):(\d\d)([.,]\d+)?")
_WITH_DIGIT = re.compile(r" *(?<!\S)(?=\S*\d)\S+")
_SECONDS = {"ns": 1e-9, "ms": 1e-3, "mi": 60.0, "s": 1.0, "se": 1.0}
_DAY = 24 * 3600
_LONGEST_MATCHED = 300


@dataclass(frozen=True)
class ShownText:
    text: str


def steady(text: str, author: Author, started: float, root: str) -> ShownText:
    """Return the text as it is compared. `started` is the time at which the run began."""
    text = _COLOUR.sub("", text).replace("\r\n", "\n")
    if "\r" in text or "\b" in text:
        # Only a library's line is dropped. The user's own may end on a result.
        text = (_REDRAWN if author.is_library else _OVERWRITTEN).sub("", text)
    text = _ADDRESS.sub(_MASK, text.replace(root, ".") if len(root) > 1 else text)
    if author.pattern:
        text = "\n".join(_without_groups(author.pattern, line) for line in text.split("\n"))
    elif author.shows == "timer":
        text = _WITH_DIGIT.sub(f" {_MASK}", text)
    elif author.shows == "mixed":
        # What is longer than the run itself is data, and no duration of this run.
        longest = time.time() - started + 1
        text = _DURATION.sub(lambda m: f" {_MASK}" if _seconds(m) <= longest else m[0], text)
    text = _without_now(text, started)
    return ShownText("\n".join(line.rstrip() for line in text.splitlines()).strip("\n"))


def _without_groups(pattern: str, line: str) -> str:
    found = re.fullmatch(pattern, line.rstrip("\r")) if len(line) <= _LONGEST_MATCHED else None
    for group in range(len(found.groups()) if found else 0, 0, -1):
        assert found
        line = line[: found.start(group)].rstrip() + _MASK + line[found.end(group) :]
    return line


def _seconds(duration: re.Match[str]) -> float:
    return float(duration[1]) * _SECONDS.get(duration[2][:2], 1e-6)


def _without_now(text: str, started: float) -> str:
    """Mask the time stamps of the run itself, such as those of a log or of a model's summary."""
    moments = [datetime.fromtimestamp(started, zone) for zone in (None, timezone.utc)]
    starts = [moment.hour * 3600 + moment.minute * 60 + moment.second for moment in moments]
    span = time.time() - started + 1

    def masked(found: re.Match[str]) -> str:
        second = int(found[1]) * 3600 + int(found[2]) * 60 + int(found[3])
        return _MASK if any((second - start) % _DAY <= span for start in starts) else found[0]

    if (timeless := _TIME_OF_DAY.sub(masked, text)) != text:
        for moment in moments:
            for day in ("%Y-%m-%d", "%a, %d %b %Y"):
                timeless = timeless.replace(moment.strftime(day), _MASK)
    return timeless
