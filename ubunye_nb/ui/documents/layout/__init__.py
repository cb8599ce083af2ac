"""Laying out a directed graph in layers, from left to right, by Sugiyama's method.

`layers` puts each box in a layer, `ordering` untangles each layer, `spacing` places its boxes,
and `curves` draws the edges. The same graph always gets the same layout.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ubunye_nb.ui.documents.layout.curves import Plane, Point
from ubunye_nb.ui.documents.layout.layers import Edge, Layered
from ubunye_nb.ui.documents.layout.ordering import ordered
from ubunye_nb.ui.documents.layout.spacing import positions

# The least room between layers.
_GAP, _UPRIGHT_GAP = 34, 22


@dataclass(frozen=True)
class Layout:
    size: Point
    centres: Sequence[Point]
    # For each edge, from its source's side to its target's: a start, and then three points for
    # each Bézier curve. The last curve is straight, and as long as an arrow's head.
    curves: Sequence[Sequence[Point]]


def layout(sizes: Sequence[Point], edges: Sequence[Edge], is_upright: bool = False) -> Layout:
    """Place boxes of these widths and heights. Raises TooTangledError.

    Each edge joins two different boxes.
    """
    if not sizes:
        return Layout((0, 0), [], [])
    if not is_upright:
        return _lying(sizes, edges, _GAP)
    lying = _lying(_turned(sizes), edges, _UPRIGHT_GAP)
    return Layout(lying.size[::-1], _turned(lying.centres), list(map(_turned, lying.curves)))


def _lying(sizes: Sequence[Point], edges: Sequence[Edge], gap: int) -> Layout:
    graph = Layered(len(sizes), edges)
    ys = positions(graph, ordered(graph), [height for _, height in sizes])
    plane = Plane(graph, sizes, ys, gap)
    centres = [plane.centre(box) for box in range(len(sizes))]
    return Layout(plane.size, centres, [plane.curve(edge) for edge in edges])


def _turned(points: Sequence[Point]) -> list[Point]:
    return [(y, x) for x, y in points]
