"""Ordering each layer, so that few links cross."""

import math
from bisect import bisect_right, insort
from collections.abc import Iterable, Iterator
from itertools import islice
from random import Random

from ubunye_nb.ui.documents.layout.layers import Layered, Links

Order = list[list[int]]

# Sweeps times the graph's size. A large graph gets fewer sweeps, and so a few more crossings.
_EFFORT = 150_000
_FEWEST_SWEEPS, _MOST_SWEEPS, _SWEEPS_PER_START = 2, 96, 12


def ordered(graph: Layered) -> Order:
    sweeps = min(max(_EFFORT // graph.size, _FEWEST_SWEEPS), _MOST_SWEEPS)
    best: Order = []
    fewest = math.inf
    for order in islice(_attempts(graph), sweeps + 1):
        crossings = _crossings(order, graph.later)
        if crossings < fewest:
            best, fewest = [layer[:] for layer in order], crossings
        if not crossings:
            break
    return best


def _attempts(graph: Layered) -> Iterator[Order]:
    """Yield orders without end: a walk of the graph, its improvements, and then another walk."""
    starts, random = list(range(graph.boxes)), Random(0)
    both_ways = graph.neighbours()
    while True:
        order: Order = [[] for _ in range(max(graph.layer_of) + 1)]
        for vertex in _walk(starts, both_ways):
            order[graph.layer_of[vertex]].append(vertex)
        yield order
        place = _places(order)
        for sweep in range(_SWEEPS_PER_START):
            layers, links = (order[::-1], graph.later) if sweep % 2 else (order, graph.earlier)
            for layer in layers:
                _sort(layer, links, place)
            for layer in layers:
                _swap(layer, graph, place, on_ties=sweep % 4 < 2)
            yield order
        for vertices in (starts, *both_ways):
            random.shuffle(vertices)


def _walk(starts: list[int], links: Links) -> Iterable[int]:
    """Return the vertices as a depth-first walk meets them: a tree then has no crossings."""
    met: dict[int, None] = {}
    stack = starts[::-1]
    while stack:
        if (vertex := stack.pop()) not in met:
            met[vertex] = None
            stack += links[vertex][::-1]
    return met


def _places(order: Order) -> dict[int, int]:
    return {vertex: place for layer in order for place, vertex in enumerate(layer)}


def _sort(layer: list[int], links: Links, place: dict[int, int]) -> None:
    """Sort by the mean place of each vertex's neighbours. One that has none stays where it is."""
    means = {v: sum(place[n] for n in links[v]) / len(links[v]) for v in layer if links[v]}
    moved = iter(sorted(means, key=means.__getitem__))
    layer[:] = [next(moved) if vertex in means else vertex for vertex in layer]
    place.update(_places([layer]))


def _swap(layer: list[int], graph: Layered, place: dict[int, int], on_ties: bool) -> None:
    """Swap neighbours wherever that saves crossings. Swapping on a tie can lead to a saving."""
    sides = graph.earlier, graph.later
    ends = {v: [[place[n] for n in links[v]] for links in sides] for v in layer}
    for steps in (range(len(layer) - 1), range(len(layer) - 2, -1, -1)):
        for at in steps:
            upper, lower = layer[at], layer[at + 1]
            now = swapped = 0
            for above, below in zip(ends[upper], ends[lower], strict=True):
                for a in above:
                    for b in below:
                        now += a > b
                        swapped += a < b
            if swapped < now or (on_ties and 0 < now == swapped):
                layer[at], layer[at + 1] = lower, upper
        on_ties = False
    place.update(_places([layer]))


def _crossings(order: Order, later: Links) -> int:
    place, total = _places(order), 0
    for layer in order:
        ends: list[int] = []
        for vertex in layer:
            for end in sorted(place[other] for other in later[vertex]):
                total += len(ends) - bisect_right(ends, end)
                insort(ends, end)
    return total
