"""The few shapes that every view is made of. All text in them is plain, and untrusted."""

import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from ubunye_nb.ui.documents.routes import Route

Tone = Literal["plain", "strong", "muted", "code", "ok", "warn", "fail", "unknown"]

# Escape sequences, line breaks and direction overrides could redraw what is around a name.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_DIRECTION_CONTROLS = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}


@dataclass(frozen=True)
class Span:
    text: str
    tone: Tone = "plain"
    # The full text, if `text` is shortened.
    full: str | None = None
    # What a click on it shows, in a live view.
    opens: "Route | None" = None


@dataclass(frozen=True)
class Badge(Span):
    """A state that should catch the eye."""


@dataclass(frozen=True)
class Link(Span):
    """A link that only a live view shows. Its `text` is empty, so no other view has to know."""

    label: str = ""


@dataclass(frozen=True)
class Moved(Span):
    """A table cell whose value has changed."""

    was: str = ""
    now: str = ""

    @classmethod
    def between(cls, was: str, now: str, full: str | None = None) -> "Moved":
        return cls(f"{was} → {now}", "warn", full, was=was, now=now)


@dataclass(frozen=True)
class Line:
    spans: Sequence[Span]


@dataclass(frozen=True)
class Table:
    # With no headers, the first column labels the others.
    headers: Sequence[str]
    rows: Sequence[Sequence[Span]]
    numeric: Sequence[str] = ()
    # Whether these are rows of a user's table, which keep their spaces and never wrap.
    of_values: bool = False


@dataclass(frozen=True)
class Disclosure:
    """A summary line that expands into a body. Where nothing can expand, only the line shows."""

    summary: Line
    body: "Document"
    # In a report, the boxes with this `section` lead here.
    section: str | None = None
    is_open: bool = False


@dataclass(frozen=True)
class Code:
    text: str
    is_diff: bool = False

    def lines(self) -> list[Span]:
        tones: dict[str, Tone] = {"+": "ok", "-": "fail", "@": "muted"} if self.is_diff else {}
        texts = self.text.rstrip("\n").expandtabs(4).split("\n")
        return [Span(text, tones.get(text[:1], "plain")) for text in texts]


class Figure(ABC):
    """A block that only HTML can draw."""

    @abstractmethod
    def plain(self) -> "Document": ...


Block = Line | Table | Code | Disclosure | Figure
Document = Sequence[Block]


def flattened(document: Document) -> Iterator[Line | Table | Code]:
    for block in document:
        if isinstance(block, Figure):
            yield from flattened(block.plain())
        else:
            yield block.summary if isinstance(block, Disclosure) else block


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
        or char in "\ufffe\uffff"  # XML has no way to write them
    )
