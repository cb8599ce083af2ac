"""Where the layers stand, and the curve of each edge.

An edge is level through a layer, and bends only in the gaps between them. So it meets no box.
"""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from ubunye_nb.ui.documents.layout.layers import Edge, Layered

Point = tuple[float, float]

_HEAD = 7
# A gap is wider where its edges climb far, so that they can be told apart.
_MOST_GAP, _GAP_PER_CLIMB = 150, 0.15
# An edge that points backwards runs this far off the middle, clear of one that points forwards.
_BACKWARD_OFFSET = 10


class Plane:
    def __init__(
        self, graph: Layered, sizes: Sequence[Point], ys: Sequence[float], gap: int
    ) -> None:
        self._graph, self._sizes = graph, sizes
        halves = [height / 2 for _, height in sizes] + [0] * (len(ys) - len(sizes))
        top = min(y - half for y, half in zip(ys, halves, strict=True))
        self._ys: list[float] = [round(y - top) for y in ys]

        layers = max(graph.layer_of) + 1
        self._widths, climbs = [0.0] * layers, [0.0] * layers
        for (width, _), layer in zip(sizes, graph.layer_of, strict=False):
            self._widths[layer] = max(self._widths[layer], width)
        for vertex, layer in enumerate(graph.layer_of):
            for other in graph.later[vertex]:
                climbs[layer] = max(climbs[layer], abs(ys[other] - ys[vertex]))
        gaps = (min(gap + round(climb * _GAP_PER_CLIMB), _MOST_GAP) for climb in climbs)
        steps = (sum(both) for both in zip(self._widths, gaps, strict=True))
        self._lefts = list(accumulate(steps, initial=0.0))
        bottom = max(y + half for y, half in zip(self._ys, halves, strict=True))
        self.size = self._right(layers - 1), bottom

    def centre(self, vertex: int) -> Point:
        layer = self._graph.layer_of[vertex]
        return self._lefts[layer] + self._widths[layer] / 2, self._ys[vertex]

    def curve(self, edge: Edge) -> list[Point]:
        graph, is_backward = self._graph, self._graph.is_backward(edge)
        path = graph.path(edge)[:: -1 if is_backward else 1]
        first, last = path[0], path[-1]
        start, end = graph.layer_of[first], graph.layer_of[last]
        ys = [self._ys[vertex] for vertex in path]
        if is_backward:
            # Each end moves to the side on which the edge goes on.
            sides = [1 if ys[1] >= ys[0] else -1, 1 if ys[-2] >= ys[-1] else -1]
            ys[0] += _BACKWARD_OFFSET * sides[0]
            ys[-1] += _BACKWARD_OFFSET * sides[1 if end - start > 1 else 0]

        corners = [(self.centre(first)[0] + self._sizes[first][0] / 2, ys[0])]
        for layer, (before, after) in enumerate(pairwise(ys), start):
            if before != after:
                # Every bend leaves room for a head, so that those in one gap have the same shape.
                left, right = self._right(layer), self._lefts[layer + 1] - _HEAD
                corners += [(left + _HEAD * is_backward, before), (right, after)]
        corners.append((self.centre(last)[0] - self._sizes[last][0] / 2, ys[-1]))
        if is_backward:
            corners.reverse()
        x, y = corners[-1]
        corners.insert(-1, (x + _HEAD if is_backward else x - _HEAD, y))

        points = corners[:1]
        for (x1, y1), (x2, y2) in pairwise(dict.fromkeys(corners)):
            points += [((x1 + x2) / 2, y1), ((x1 + x2) / 2, y2), (x2, y2)]
        return points

    def _right(self, layer: int) -> float:
        return self._lefts[layer] + self._widths[layer]
