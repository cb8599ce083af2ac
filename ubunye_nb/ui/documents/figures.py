"""Blocks that need more than text. Each also says how it reads as plain lines and tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ubunye_core.lineage.pipeline import Kind
from ubunye_nb.ui.documents.document import Document, Figure, Line, Span, Table, Tone, line
from ubunye_nb.ui.documents.formats import DOT, MARKS, duration
from ubunye_nb.ui.documents.routes import Route


@dataclass(frozen=True)
class Heading(Figure):
    text: str

    def plain(self) -> Document:
        return [line(self.text, "strong")]


@dataclass(frozen=True)
class Banner(Figure):
    tone: Tone
    title: str
    body: Document = ()

    def plain(self) -> Document:
        return [line(f"{MARKS[self.tone]} {self.title}", self.tone), *self.body]


@dataclass(frozen=True)
class Tabs(Figure):
    panels: Mapping[str, Document]

    def plain(self) -> Document:
        return [block for name, body in self.panels.items() for block in (Heading(name), *body)]


@dataclass(frozen=True)
class Picker:
    """A drop-down that opens `route`, with the chosen value as its `field`."""

    label: str
    route: Route
    field: str
    # From value to label.
    options: Mapping[str, str]
    # Whether the choice holds for the same output of other runs, as a key or a sort order does.
    is_kept: bool = False

    @property
    def chosen(self) -> str:
        return str(getattr(self.route, self.field))

    @property
    def text(self) -> str:
        return self.options[self.chosen]


@dataclass(frozen=True)
class Entry:
    """A text box that opens `route`, with what was typed as its `field`."""

    label: str
    route: Route
    field: str
    placeholder: str = ""
    # Its width, in characters.
    size: int = 20
    is_kept: bool = False

    @property
    def text(self) -> str:
        return str(getattr(self.route, self.field))


@dataclass(frozen=True)
class Button:
    label: str
    # None disables it.
    route: Route | None
    # Where it opens: in place of this view, under the toolbar, or as another view with a way back.
    leads: Literal["here", "below", "away"] = "here"
    # Its name for screen readers, if the label is not enough.
    name: str | None = None


Control = Picker | Entry | Button


@dataclass(frozen=True)
class Toolbar(Figure):
    title: Sequence[Span]
    controls: Sequence[Control] = ()

    def plain(self) -> Document:
        fields = (control for control in self.controls if not isinstance(control, Button))
        chosen = [Span(f"{field.label}: {field.text}", "muted") for field in fields if field.text]
        spans = [*self.title, *(part for span in chosen for part in (DOT, span))]
        return [Line(spans if self.title else spans[1:])] if spans else []


@dataclass(frozen=True)
class Later(Figure):
    """A part that a live view fetches once it shows. Data and code come only this way."""

    route: Route
    instead: Document

    def plain(self) -> Document:
        return self.instead


@dataclass(frozen=True)
class Box:
    kind: Kind
    name: str
    detail: str
    # Notes such as "failed". The first gives the box its tone.
    flags: Sequence[Span] = ()
    opens: Route | None = None
    # What to call it, if `kind` is too broad.
    noun: str | None = None
    # In a report, the `Disclosure` that it leads to.
    section: str | None = None


@dataclass(frozen=True)
class Trace(Figure):
    inputs: Sequence[Box]
    task: Box
    outputs: Sequence[Box]

    def plain(self) -> Document:
        sides = (self.inputs, [self.task], self.outputs)
        texts = (", ".join(f"{box.name} ({box.detail})" for box in side) for side in sides if side)
        return [line(" → ".join(texts))]


@dataclass(frozen=True)
class Bar:
    label: str
    # read, transform, hash, write or other.
    kind: str
    start: float
    seconds: float


@dataclass(frozen=True)
class Bars(Figure):
    bars: Sequence[Bar]

    def plain(self) -> Document:
        rows = [[Span(bar.label), Span(duration(bar.seconds))] for bar in self.bars]
        return [Table(["Step", "Time"], rows, ["Time"])] if rows else []


@dataclass(frozen=True)
class Picture(Figure):
    description: str
    # Gives SVG. Called only where a picture can show.
    draw: Callable[[], str]
    instead: Document = ()

    def plain(self) -> Document:
        return self.instead


@dataclass(frozen=True)
class Image:
    """A user's picture. It is untrusted, so even an SVG goes only in an `img`."""

    name: str
    mime: str
    data: bytes
    caption: str = ""


@dataclass(frozen=True)
class Images(Figure):
    """Pictures side by side."""

    images: Sequence[Image]

    def plain(self) -> Document:
        return [line("Pictures show in a live notebook, or a report with --show-rows.", "muted")]


@dataclass(frozen=True)
class Diagram(Figure):
    boxes: Sequence[Box]
    # Pairs of indexes into `boxes`: source, then target.
    edges: Sequence[tuple[int, int]]
    instead: Document = ()
    is_upright: bool = False

    def plain(self) -> Document:
        return self.instead
