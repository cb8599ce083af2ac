"""A document as HTML. It has no script, and still reads where a viewer strips the styles."""

import json
from collections.abc import Sequence

from ubunye_nb.ui.documents import figures
from ubunye_nb.ui.documents.diagram import TOO_TANGLED, diagram_html
from ubunye_nb.ui.documents.document import (
    Badge,
    Block,
    Code,
    Disclosure,
    Document,
    Figure,
    Line,
    Link,
    Moved,
    Span,
    Table,
)
from ubunye_nb.ui.documents.formats import MARKS, duration, shortened
from ubunye_nb.ui.documents.markup import (
    Medium,
    anchor,
    embedded,
    encoded,
    image,
    styles,
    tag,
    text,
)
from ubunye_nb.ui.documents.routes import Route

_LONGEST_UNWRAPPED = 24
# Without the last two, Jupyter typesets "price $ and cost $" as mathematics.
_ROOT = "ubunye tex2jax_ignore mathjax_ignore"


def as_html(document: Document, medium: Medium = Medium.SAVED) -> str:
    renderer = _Renderer(medium)
    body = renderer.blocks(document)
    if medium is Medium.SAVED:
        return tag("div", styles(*renderer.sheets) + body, _ROOT)
    css = styles("base", "trace", "page", "diagram", "controls")
    return tag("div", css + tag("div", body, "u-region"), f"{_ROOT} u-live")


def as_fragment(document: Document) -> str:
    """Return HTML that replaces a part of a live view."""
    return _Renderer(Medium.LIVE).blocks(document)


class _Renderer:
    def __init__(self, medium: Medium) -> None:
        self._medium = medium
        self.sheets = {"base": None}

    def blocks(self, document: Document) -> str:
        return "".join(map(self._block, document))

    def _block(self, block: Block) -> str:
        match block:
            case Line(spans):
                return tag("div", self._spans(spans))
            case Table():
                return self._table(block)
            case Code():
                return self._scrolling(tag("pre", "<br>".join(map(self._span, block.lines()))))
            case Disclosure(summary, body):
                inner = tag("div", self.blocks(body), id=block.section and anchor(block.section))
                return _details(self._spans(summary.spans), inner, block.is_open)
            case figures.Trace():
                self.sheets["trace"] = None
                return self._trace(block)
            case figures.Bars(bars):
                self.sheets["trace"] = None
                return _bars(bars)
            case _:
                self.sheets["page"] = None
                return self._figure(block)

    def _figure(self, figure: Figure) -> str:
        is_live = self._medium is Medium.LIVE
        match figure:
            case figures.Heading(title):
                return tag("div", text(title), "u-heading", role="heading", aria_level=4)
            case figures.Banner(tone, title, body):
                lead = tag("div", text(f"{MARKS[tone]} {title}"), f"u-lead u-{tone}")
                return tag("div", lead + self.blocks(body), f"u-banner u-is-{tone}")
            case figures.Tabs(panels):
                parts = (
                    _details(text(name), tag("div", self.blocks(body)), is_open=not n)
                    for n, (name, body) in enumerate(panels.items())
                )
                return tag("div", "".join(parts), "u-tabs")
            case figures.Toolbar(title, controls) if is_live:
                inner = tag("div", self._spans(title), "u-title") if title else ""
                bar = tag("div", inner + "".join(map(_control, controls)), "u-toolbar")
                return tag("div", bar + tag("div", "", "u-region u-below"), "u-holder")
            case figures.Toolbar():
                return tag("div", self.blocks(figure.plain()), "u-toolbar")
            case figures.Later(route, _) if is_live:
                return tag("div", "", "u-region", data_later=encoded(route))
            case figures.Picture(description, draw, _):
                if self._medium is Medium.SAVED:
                    return tag("div", image(draw(), description), "u-picture")
                return tag("div", draw(), "u-picture", role="group", aria_label=description)
            case figures.Images(images) if self._medium is not Medium.SAVED:
                return tag("div", "".join(map(_captioned, images)), "u-images")
            case figures.Diagram(instead=instead):
                return diagram_html(figure, self._medium) or self.blocks([TOO_TANGLED, *instead])
        return self.blocks(figure.plain())

    def _spans(self, spans: Sequence[Span]) -> str:
        return "".join(map(self._span, spans))

    def _span(self, span: Span) -> str:
        if isinstance(span, Link):
            is_live = self._medium is Medium.LIVE
            return f" {self._link(text(span.label), span.opens)}" if is_live else ""
        if isinstance(span, Moved):
            both = f"{tag('del', text(span.was))} → {tag('ins', text(span.now))}"
            return tag("span", both, "u-moved", title=span.full)
        inner = text(span.text)
        if span.tone != "plain" or span.full:
            classes = f"u-{span.tone}" + " u-badge" * isinstance(span, Badge)
            inner = tag("span", inner, classes, title=span.full)
        return self._link(inner, span.opens)

    def _link(self, inner: str, route: Route | None) -> str:
        if route is None or self._medium is not Medium.LIVE:
            return inner
        go = encoded(route)
        return tag("button", inner, "u-link", type="button", data_go=go, data_leaves=True)

    def _table(self, table: Table) -> str:
        numeric = {n for n, header in enumerate(table.headers) if header in table.numeric}

        def cell(name: str, number: int, span: Span) -> str:
            is_long = len(span.text) > _LONGEST_UNWRAPPED and not table.of_values
            kinds = {"num": number in numeric, "long": is_long}
            return tag(name, self._span(span), " ".join(f"u-{k}" for k in kinds if kinds[k]))

        def row(name: str, spans: Sequence[Span]) -> str:
            return tag("tr", "".join(cell(name, *numbered) for numbered in enumerate(spans)))

        def heading(name: str) -> Span:
            if table.of_values and len(name) > _LONGEST_UNWRAPPED:
                return Span(shortened(name, _LONGEST_UNWRAPPED), full=name)
            return Span(name)

        head = row("th", list(map(heading, table.headers))) if table.headers else ""
        rows = head + "".join(row("td", cells) for cells in table.rows)
        return self._scrolling(tag("table", rows, "u-values" * table.of_values))

    def _scrolling(self, inner: str) -> str:
        return inner if self._medium is Medium.SAVED else tag("div", inner, "u-scroll")

    def _trace(self, trace: figures.Trace) -> str:
        def side(boxes: Sequence[figures.Box], classes: str) -> str:
            return tag("div", "".join(tag("div", self._box(box)) for box in boxes), classes)

        arrow = tag("div", "→", "u-arrow")
        reads = side(trace.inputs, "u-in") + arrow if trace.inputs else ""
        writes = arrow + side(trace.outputs, "u-out") if trace.outputs else ""
        return self._scrolling(tag("div", reads + self._box(trace.task) + writes, "u-trace"))

    def _box(self, box: figures.Box) -> str:
        name = tag("div", self._link(text(box.name), box.opens), "u-strong", title=box.name)
        flags = "".join(f" · {self._span(flag)}" for flag in box.flags)
        detail = tag("div", tag("span", text(box.detail), "u-muted") + flags)
        tone = f" u-is-{box.flags[0].tone}" if box.flags else ""
        return tag("div", name + detail, f"u-box u-{box.kind}{tone}")


def _details(summary: str, body: str, is_open: bool) -> str:
    return tag("details", tag("summary", summary) + body, open=is_open)


def _captioned(one: figures.Image) -> str:
    drawn = embedded(one.mime, one.data, f"{one.name} {one.caption.lower()}".strip())
    return tag("div", tag("div", text(one.caption), "u-muted") + drawn)


def _bars(bars: Sequence[figures.Bar]) -> str:
    whole = sum(bar.seconds for bar in bars) or 1

    def row(bar: figures.Bar) -> str:
        extent = f"margin-left:{bar.start / whole:.1%};width:{bar.seconds / whole:.1%}"
        drawn = tag("td", tag("div", "", f"u-{bar.kind}", style=extent), "u-track")
        took = tag("td", text(duration(bar.seconds)), "u-num")
        return tag("tr", tag("td", text(bar.label)) + drawn + took)

    return tag("table", "".join(map(row, bars)), "u-bars")


def _control(control: figures.Control) -> str:
    if isinstance(control, figures.Button):
        return tag(
            "button",
            text(control.label),
            type="button",
            aria_label=control.name or control.label,
            data_go=control.route and encoded(control.route),
            data_below=control.leads == "below",
            data_leaves=control.leads == "away",
            # Not `disabled`, which would drop the keyboard's focus on the last page.
            aria_disabled=None if control.route else "true",
        )
    shared = {
        "aria_label": control.label,
        "name": control.field,
        "data_go": encoded(control.route),
        "data_kept": control.is_kept,
    }
    if isinstance(control, figures.Entry):
        hint, size = control.placeholder, control.size
        field = tag("input", value=control.text, placeholder=hint, size=size, **shared)
    else:
        options = (
            tag("option", text(label), value=json.dumps(value), selected=value == control.chosen)
            for value, label in control.options.items()
        )
        field = tag("select", "".join(options), **shared)
    return tag("label", tag("span", text(control.label), "u-muted") + field)
