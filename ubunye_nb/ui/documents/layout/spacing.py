"""Placing each vertex within its layer, so that links are level and nothing touches."""

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from statistics import median_low

from ubunye_nb.ui.documents.layout.layers import Layered, Links
from ubunye_nb.ui.documents.layout.ordering import Order

# Rounds times the graph's size.
_EFFORT = 60_000
_FEWEST_ROUNDS, _MOST_ROUNDS = 1, 40
_MARGIN, _WAYPOINT_MARGIN = 7, 9
# How much more it matters that a long edge stays level than that a short one does.
_LONG_EDGE = 3
# A link that is this nearly level is made level, even if that takes a little of a margin.
_NEARLY, _SQUEEZE = 12, 2


def positions(graph: Layered, order: Order, breadths: Sequence[float]) -> list[float]:
    """Return the middle of each vertex, across the layers."""
    spacing = _Spacing(graph, order, breadths)
    spacing.sweep(_alike(graph, graph.earlier))
    spacing.sweep(_alike(graph, graph.later), is_reversed=True)
    both_ways = graph.neighbours()
    rounds = min(max(_EFFORT // graph.size, _FEWEST_ROUNDS), _MOST_ROUNDS)
    for number in range(rounds):
        # It falls from 100 to 1: boxes first spread out evenly, and then line up.
        softness = 100 * 0.01 ** ((number + 1) / rounds)
        for is_reversed in (False, True):
            spacing.sweep(both_ways, is_reversed, softness)
    spacing.level()
    # Twice, as a track that is straight can leave room for the one beside it.
    for track in [*graph.tracks.values()] * 2:
        spacing.straighten(track)
    return spacing.at


def _alike(graph: Layered, links: Links) -> Links:
    """Have boxes follow boxes, and waypoints waypoints. Else each pushes the other ever further."""
    return [
        [other for other in others if (other < graph.boxes) == (vertex < graph.boxes)] or others
        for vertex, others in enumerate(links)
    ]


class _Spacing:
    def __init__(self, graph: Layered, order: Order, breadths: Sequence[float]) -> None:
        self._graph, self._order = graph, order
        # How far from its middle each vertex keeps others.
        self._reach = [breadth / 2 + _MARGIN for breadth in breadths]
        self._reach += [_WAYPOINT_MARGIN] * (len(graph.layer_of) - graph.boxes)
        # Where each vertex is when its layer is packed tight.
        self._packed = [0.0] * len(graph.layer_of)
        for layer in order:
            steps = (self._reach[a] + self._reach[b] for a, b in pairwise(layer))
            for vertex, at in zip(layer, accumulate(steps, initial=0), strict=False):
                self._packed[vertex] = at
        self.at = self._packed[:]
        self._below = {a: b for layer in order for a, b in pairwise(layer)}
        self._above = {b: a for a, b in self._below.items()}

    def sweep(self, links: Links, is_reversed: bool = False, softness: float = 100) -> None:
        """Move each layer's vertices towards their neighbours, keeping them in order and apart."""
        at, packed, boxes = self.at, self._packed, self._graph.boxes
        for layer in reversed(self._order) if is_reversed else self._order:
            # Vertices that would touch move as one run: isotonic regression, by pooling.
            runs: list[tuple[float, float, int]] = []
            for vertex in layer:
                # The slight weight keeps a vertex with no neighbours where it is.
                here, weight, count = at[vertex], 1e-6, 1
                total = weight * here
                for other in links[vertex]:
                    # A near neighbour pulls harder, so that one link ends level and not all askew.
                    pull: float = _LONG_EDGE if vertex >= boxes and other >= boxes else 1
                    pull /= abs(at[other] - here) + softness
                    total, weight = total + pull * at[other], weight + pull
                shift = total / weight - packed[vertex]
                while runs and runs[-1][0] > shift:
                    other_shift, other_weight, others = runs.pop()
                    shift = (shift * weight + other_shift * other_weight) / (weight + other_weight)
                    weight, count = weight + other_weight, count + others
                runs.append((shift, weight, count))
            shifts = (shift for shift, _, count in runs for _ in range(count))
            for vertex, shift in zip(layer, shifts, strict=True):
                at[vertex] = packed[vertex] + shift

    def level(self) -> None:
        """Line each vertex up with an earlier one, where it is close to that and has room."""
        at = self.at
        for layer in self._order:
            # Both ways, as one vertex's move can make room for the next.
            for vertex in (*layer, *reversed(layer)):
                aims = (at[other] for other in self._graph.earlier[vertex])
                aim = min(aims, key=lambda aim: abs(aim - at[vertex]), default=at[vertex])
                low, high = self._room(vertex)
                if low - _SQUEEZE <= aim <= high + _SQUEEZE and abs(aim - at[vertex]) <= _NEARLY:
                    at[vertex] = aim

    def straighten(self, track: Sequence[int]) -> None:
        """Make a track level for as long at a time as there is room."""
        at, start = self.at, 1
        while start < len(track):
            end, (low, high) = start + 1, self._room(track[start])
            while end < len(track):
                next_low, next_high = self._room(track[end])
                if max(low, next_low) > min(high, next_high) + _SQUEEZE:
                    break
                end, low, high = end + 1, max(low, next_low), min(high, next_high)
            aim = min(max(median_low(at[vertex] for vertex in track[start:end]), low), high)
            for vertex in track[start:end]:
                at[vertex] = aim
            start = end

    def _room(self, vertex: int) -> tuple[float, float]:
        """Return the least and the greatest position that its neighbours in the layer allow."""
        at, reach = self.at, self._reach
        above, below = self._above.get(vertex), self._below.get(vertex)
        low = -math.inf if above is None else at[above] + reach[above] + reach[vertex]
        high = math.inf if below is None else at[below] - reach[below] - reach[vertex]
        return low, high
