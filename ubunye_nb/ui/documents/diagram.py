"""A diagram as SVG."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from ubunye_core.model.errors import counted
from ubunye_nb.ui.documents.document import line, printable
from ubunye_nb.ui.documents.figures import Box, Diagram
from ubunye_nb.ui.documents.formats import shortened
from ubunye_nb.ui.documents.layout import Layout, layout
from ubunye_nb.ui.documents.layout.curves import Point
from ubunye_nb.ui.documents.layout.layers import TooTangledError
from ubunye_nb.ui.documents.markup import Medium, anchor, encoded, image, styles, tag, text

_HEIGHT, _MARGIN = 44, 12
_LONGEST_NAME, _LETTER, _SMALL_LETTER = 30, 7.6, 6.1
# Past this many boxes, the keyboard reaches them through the list alone.
_MAX_TAB_STOPS = 30
TOO_TANGLED = line("It has too many long arrows to be drawn. Narrow it with -p or -t.", "warn")


def diagram_html(diagram: Diagram, medium: Medium) -> str:
    """Return nothing if the diagram is too tangled to lay out."""
    boxes = diagram.boxes
    widths = tuple(map(_width, boxes))
    try:
        placed = _layout(widths, tuple(diagram.edges), diagram.is_upright)
    except TooTangledError:
        return ""
    drawn = [_edge(*pair) for pair in zip(diagram.edges, placed.curves, strict=True)]
    drawn += [_node(diagram, n, widths[n], placed.centres[n], medium) for n in range(len(boxes))]
    width, height = (round(side + 2 * _MARGIN) for side in placed.size)
    description = f"Lineage of {counted(sum(box.kind == 'task' for box in boxes), 'task')}"
    svg = tag(
        "svg",
        styles("base", "diagram") * (medium is Medium.SAVED) + tag("g", "".join(drawn)),
        "ubunye u-diagram",
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"{-_MARGIN} {-_MARGIN} {width} {height}",
    )
    if medium is Medium.SAVED:
        return tag("div", image(svg, description), "u-picture")
    canvas = tag("div", svg, "u-canvas", role="group", aria_label=description)
    return tag("div", canvas + tag("div", "", "u-region u-below"), "u-holder")


@lru_cache(maxsize=4)
def _layout(
    widths: tuple[int, ...], edges: tuple[tuple[int, int], ...], is_upright: bool
) -> Layout:
    return layout([(width, _HEIGHT) for width in widths], edges, is_upright)


def _edge(edge: tuple[int, int], curve: Sequence[Point]) -> str:
    start, *curves, _, _, tip = curve
    (x, y), (dx, dy) = curves[-1], (tip[0] - curves[-1][0], tip[1] - curves[-1][1])
    head = [tip, (x - dy / 2, y + dx / 2), (x + dy / 2, y - dx / 2)]
    inner = tag("path", d=f"M{_path([start])}C{_path(curves)}") + tag("polygon", points=_path(head))
    return tag("g", inner, "u-edge", data_from=edge[0], data_to=edge[1])


def _path(points: Sequence[Point]) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)


def _node(diagram: Diagram, number: int, width: int, centre: Point, medium: Medium) -> str:
    box = diagram.boxes[number]
    left, top, right, bottom = -width // 2, -_HEIGHT // 2, width // 2, _HEIGHT // 2
    if box.kind == "file":
        fold = [(right - 10, top), (right, top + 10)]
        corners = [(left, top), *fold, (right, bottom), (left, bottom)]
        shape = tag("polygon", "", "u-shape", points=_path(corners))
    else:
        radius = bottom if box.kind == "task" else 4
        shape = tag("rect", "", "u-shape", x=left, y=top, width=width, height=_HEIGHT, rx=radius)
    flags = "".join(" · " + tag("tspan", text(flag.text), f"u-{flag.tone}") for flag in box.flags)
    notes = (flag.full or flag.text for flag in box.flags)
    about = ", ".join([box.name, box.noun or box.kind, box.detail, *notes])
    inner = (
        tag("title", text(about))
        + shape
        + tag("text", text(shortened(printable(box.name), _LONGEST_NAME)), "u-name", y=-3)
        + tag("text", text(box.detail) + flags, "u-detail", y=13)
    )
    attributes: dict[str, object] = {"data_node": number}
    if box.opens and medium is Medium.LIVE:
        tabindex = 0 if len(diagram.boxes) <= _MAX_TAB_STOPS else -1
        attributes.update(role="button", tabindex=tabindex)
        attributes.update(data_go=encoded(box.opens), data_below=True)
    classes = f"u-node u-{box.kind}" + (f" u-is-{box.flags[0].tone}" if box.flags else "")
    node = tag("g", inner, classes, transform=f"translate({_path([centre])})", **attributes)
    return tag("a", node, href=f"#{anchor(box.section)}") if box.section else node


def _width(box: Box) -> int:
    detail = " · ".join([box.detail, *(flag.text for flag in box.flags)])
    name = shortened(printable(box.name), _LONGEST_NAME)
    points = max(_letters(name) * _LETTER, _letters(detail) * _SMALL_LETTER)
    return round(points / 2) * 2 + (36 if box.kind == "task" else 24)


def _letters(name: str) -> float:
    """Estimate a name's width in ordinary letters. No font is at hand to measure it with."""
    wide = {c for c in name if unicodedata.east_asian_width(c) in "WF" or c in "MWmw@"}
    return sum(1.8 if c in wide else 1.2 if c.isupper() else 1 for c in name)
