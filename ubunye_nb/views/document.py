"""The few shapes that every view is made of. All text in them is plain, and untrusted."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["plain", "strong", "muted", "code", "ok", "warn", "fail"]

# Escape sequences, line breaks and direction overrides could redraw what is around a name.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


@dataclass(frozen=True)
class Span:
    text: str
    tone: Tone = "plain"
    # The whole of something that `text` shortens.
    full: str | None = None


@dataclass(frozen=True)
class Line:
    spans: Sequence[Span]


@dataclass(frozen=True)
class Table:
    # With no headers, the first column labels the others.
    headers: Sequence[str]
    rows: Sequence[Sequence[Span]]
    numeric: Sequence[str] = ()


@dataclass(frozen=True)
class Disclosure:
    """A line that opens. Where nothing can open, only the line shows."""

    summary: Line
    body: "Document"


@dataclass(frozen=True)
class Code:
    text: str
    is_diff: bool = False

    def lines(self) -> list[Span]:
        tones: dict[str, Tone] = {"+": "ok", "-": "fail", "@": "muted"} if self.is_diff else {}
        texts = self.text.rstrip("\n").expandtabs(4).split("\n")
        return [Span(text, tones.get(text[:1], "plain")) for text in texts]


Block = Line | Table | Code | Disclosure
Document = Sequence[Block]


def line(text: str, tone: Tone = "plain") -> Line:
    return Line([Span(text, tone)])


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(ascii(char)[1:-1] if _is_unsafe(char) else char for char in text)


def _is_unsafe(char: str) -> bool:
    return (
        unicodedata.category(char) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(char) in _DIRECTION_CONTROLS
    )
