"""A root cause: an edit that no other change explains, and how it is put into words."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Literal

from ubunye_core.model.errors import counted
from ubunye_core.model.redaction import redacted
from ubunye_core.model.wording import Wording
from ubunye_core.store.private import PrivateStore, Source

Kind = Literal[
    "cell", "task", "code", "parameter", "file", "input", "setup", "package", "config", "version"
]

_TOKEN = re.compile(r"""\d[\d_]*\.?\d*(?:e-?\d+)?|\w+|"[^"]*"|'[^']*'|\s+|.""")
_NUMBER = re.compile(r"[\d_.e -]+|True|False")
_QUOTE = re.compile(r"""["']""")
_CONTEXT, _LONGEST_QUOTE, _LONGEST_LINE = 28, 48, 2000


@dataclass(frozen=True)
class Root:
    kind: Kind
    # What was edited. With the two digests, it is all that an acceptance is matched by.
    name: str
    old: str | None
    new: str | None
    words: Wording = field(default=Wording.plain(""), compare=False)

    @classmethod
    def between(
        cls, kind: Kind, name: str, digests: Iterable[str | None], words: Wording
    ) -> "Root":
        old, new = (digest and digest.removeprefix("sha256:")[:16] for digest in digests)
        return cls(kind, name, old, new, words)


@dataclass(frozen=True)
class Trace:
    """The root causes that reach one run."""

    sure: tuple[Root, ...] = ()
    # These may reach it, by a route that is not recorded. An acceptance must name them too.
    doubtful: tuple[Root, ...] = ()
    # It has drawn other random numbers, from a generator that nothing seeded.
    is_by_chance: bool = False
    # What was not measured, in the runs that made its changed inputs.
    untracked: tuple[str, ...] = ()

    @classmethod
    def joined(cls, traces: Iterable["Trace"]) -> "Trace":
        traces = list(traces)
        sure = dict.fromkeys(root for trace in traces for root in trace.sure)
        doubtful = (root for trace in traces for root in trace.doubtful if root not in sure)
        by_chance = any(trace.is_by_chance for trace in traces)
        untracked = dict.fromkeys(label for trace in traces for label in trace.untracked)
        return cls(tuple(sure), tuple(dict.fromkeys(doubtful)), by_chance, tuple(untracked))

    @property
    def roots(self) -> tuple[Root, ...]:
        return (*self.sure, *self.doubtful)

    def doubted(self) -> "Trace":
        return Trace((), self.roots, self.is_by_chance)


def prefixed(prefix: str, words: Wording) -> Wording:
    return Wording(*(f"{prefix}{text}" for text in words))


def parameter_edit(private: PrivateStore, old: str | None, new: str) -> Wording:
    """Say how a parameter moved, given the digests of its two values."""
    moves = [[old and lookup(old), lookup(new)] for lookup in (private.number, private.value)]
    plain = "changed" if old else "new"
    return Wording(plain, *(f"{was} → {now}" if was and now else plain for was, now in moves))


def function_text(source: Source, label: str) -> str | None:
    texts = source.functions.items()
    return "\n".join(text for key, text in texts if key.rpartition(" ")[0] == label) or None


def code_edit(old: str | None, new: str | None) -> Wording:
    """Say how code was edited. It can hold pasted data, so it is quoted only where text is."""
    before, after = (_code_lines(text) for text in (old, new))
    blocks = [
        op for op in SequenceMatcher(None, before, after, False).get_opcodes() if op[0] != "equal"
    ]
    if old is None or new is None or not blocks:
        return Wording.plain("code edited")
    _, start, stop, first, last = blocks[0]
    count = sum(max(b - a, d - c) for _, a, b, c, d in blocks)
    plain = f"{counted(count, 'line')} of code edited"
    more = f", and {counted(count - 1, 'more line')}" if count > 1 else ""
    if start == stop or first == last:
        verb, text = ("added", after[first]) if start == stop else ("removed", before[start])
        return Wording(plain, plain, f"{verb} `{_clipped(text)}`{more}")
    lead, was, now, tail = _edit_in(before[start], after[first])
    numbers = plain
    if _NUMBER.fullmatch(was) and _NUMBER.fullmatch(now):
        # The names around a number tell which it is. A text among them may be data.
        named, following = _QUOTE.split(lead)[-1], _QUOTE.sub("…", tail).partition("…")
        numbers = _in_line(named, was, now, "".join(following[:2])) + more
    quoted = _in_line(lead, _clipped(was) or "∅", _clipped(now) or "∅", tail)
    return Wording(plain, numbers, quoted + more)


def _in_line(lead: str, was: str, now: str, tail: str) -> str:
    # In the middle of a line, braces show how far each side goes, as in git's renames.
    return f"{lead}{{{was} → {now}}}{tail}" if tail else f"{lead}{was} → {now}"


def _code_lines(text: str | None) -> list[str]:
    lines = (line.strip()[:_LONGEST_LINE] for line in redacted(text or "").splitlines())
    return [line for line in lines if line[:1] not in ("", "#")]


def _edit_in(old: str, new: str) -> tuple[str, str, str, str]:
    """Return the two sides of the difference between two lines, with what is just around it."""
    was, now = _TOKEN.findall(old), _TOKEN.findall(new)
    same, ending = [], []
    while was and now and was[0] == now[0]:
        same.append(was.pop(0))
        now.pop(0)
    while was and now and was[-1] == now[-1]:
        ending.append(was.pop())
        now.pop()
    if not (was and now):  # something was put in or taken out, which needs its neighbour
        was, now = (same[-1:] + side for side in (was, now))
        del same[-1:]
    tail = _within(takewhile(lambda token: token != "#", reversed(ending)), _CONTEXT // 2)
    lead = _within(reversed(same), _CONTEXT)
    return "".join(reversed(lead)), "".join(was), "".join(now), "".join(tail).rstrip()


def _within(tokens: Iterable[str], room: int) -> list[str]:
    """Return the first tokens that fit, and an ellipsis in place of any others."""
    kept: list[str] = []
    for token in tokens:
        if (room := room - len(token)) < 0:
            return [*kept, "…"]
        kept.append(token)
    return kept


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"
