"""A diagram as SVG. Graphviz lays out the boxes and the arrows, and never sees a name."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from threading import Lock

from ubunye_core.model.errors import counted
from ubunye_nb.ui.documents.document import printable
from ubunye_nb.ui.documents.figures import Box, Diagram
from ubunye_nb.ui.documents.formats import shortened
from ubunye_nb.ui.documents.markup import Medium, anchor, encoded, image, styles, tag, text

_HEIGHT, _MARGIN, _POINTS_PER_INCH = 44, 12, 72
_LONGEST_NAME, _LETTER, _SMALL_LETTER = 30, 7.6, 6.1
# Past this many boxes, the keyboard reaches them through the list alone.
_MAX_TAB_STOPS = 30

_Point = tuple[float, float]
# Graphviz keeps its state in globals, and a kernel may answer widgets in several threads.
_graphviz = Lock()


@dataclass(frozen=True)
class _Layout:
    size: _Point
    centres: Sequence[_Point]
    # For each edge: the tip of its arrow, and then the points of its Bézier curves.
    splines: Sequence[Sequence[_Point]]


def diagram_html(diagram: Diagram, medium: Medium) -> str:
    boxes = diagram.boxes
    widths = tuple(map(_width, boxes))
    layout = _layout(widths, tuple(diagram.edges), diagram.is_upright)
    drawn = [_edge(*pair) for pair in zip(diagram.edges, layout.splines, strict=True)]
    drawn += [_node(diagram, n, widths[n], layout.centres[n], medium) for n in range(len(boxes))]
    width, height = (round(side + 2 * _MARGIN) for side in layout.size)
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
) -> _Layout:
    import pygraphviz

    direction, gap = ("TB", 0.3) if is_upright else ("LR", 0.5)
    with _graphviz:
        # The limits keep a tangled graph to seconds, for a few more crossings.
        graph = pygraphviz.AGraph(
            directed=True, rankdir=direction, nodesep=0.2, ranksep=gap, nslimit=4, mclimit=0.5
        )
        inches = _HEIGHT / _POINTS_PER_INCH
        graph.node_attr.update(shape="box", fixedsize="true", label="", height=inches)
        graph.edge_attr.update(arrowsize=0.7)
        for number, width in enumerate(widths):
            graph.add_node(number, width=width / _POINTS_PER_INCH)
        graph.add_edges_from(edges)
        graph.layout("dot")
        *_, width_text, height_text = graph.graph_attr["bb"].split(",")
        height = float(height_text)

        def points(position: str) -> list[_Point]:
            pairs = (pair.split(",") for pair in position.removeprefix("e,").split())
            return [(float(x), height - float(y)) for x, y in pairs]

        return _Layout(
            (float(width_text), height),
            [points(graph.get_node(n).attr["pos"])[0] for n in range(len(widths))],
            [points(graph.get_edge(*edge).attr["pos"]) for edge in edges],
        )


def _edge(edge: tuple[int, int], spline: Sequence[_Point]) -> str:
    tip, start, *curves = spline
    (x, y), (dx, dy) = curves[-1], (tip[0] - curves[-1][0], tip[1] - curves[-1][1])
    head = [tip, (x - dy / 2, y + dx / 2), (x + dy / 2, y - dx / 2)]
    inner = tag("path", d=f"M{_path([start])}C{_path(curves)}") + tag("polygon", points=_path(head))
    return tag("g", inner, "u-edge", data_from=edge[0], data_to=edge[1])


def _path(points: Sequence[_Point]) -> str:
    return " ".join(f"{x:.0f},{y:.0f}" for x, y in points)


def _node(diagram: Diagram, number: int, width: int, centre: _Point, medium: Medium) -> str:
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
    task = getattr(box.opens, "task", None)
    return tag("a", node, href=f"#{anchor(task)}") if task and medium is Medium.REPORT else node


def _width(box: Box) -> int:
    detail = " · ".join([box.detail, *(flag.text for flag in box.flags)])
    name = shortened(printable(box.name), _LONGEST_NAME)
    points = max(_letters(name) * _LETTER, _letters(detail) * _SMALL_LETTER)
    return round(points / 2) * 2 + (36 if box.kind == "task" else 24)


def _letters(name: str) -> float:
    """Estimate a name's width in ordinary letters. No font is at hand to measure it with."""
    wide = {c for c in name if unicodedata.east_asian_width(c) in "WF" or c in "MWmw@"}
    return sum(1.8 if c in wide else 1.2 if c.isupper() else 1 for c in name)
