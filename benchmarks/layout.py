"""Lay out graphs of several shapes, beside Graphviz's dot, and measure both drawings.

scripts/setup bench && .venv/bin/python benchmarks/layout.py
"""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import Any

import numpy as np
import pygraphviz
from numpy.typing import NDArray
from timing import medians

from ubunye_nb.ui.documents.layout import Layout, layout
from ubunye_nb.ui.documents.layout.curves import Point
from ubunye_nb.ui.documents.layout.layers import Edge

HEIGHT, INCH = 44, 72


def pipeline(tasks: int, reach: int, seed: int = 2) -> list[Edge]:
    """Each task reads a new file or up to three of the last `reach` tables, and makes 1 or 2."""
    random = Random(seed)
    edges: list[Edge] = []
    tables: list[int] = []
    boxes = 0
    for _ in range(tasks):
        if not tables or random.random() < 0.1:
            reads, boxes = {boxes}, boxes + 1
        else:
            reads = set(random.choices(tables[-reach:], k=random.choice((1, 1, 1, 2, 2, 3))))
        made = range(boxes + 1, boxes + 1 + random.choice((1, 1, 1, 2)))
        edges += [(read, boxes) for read in sorted(reads)] + [(boxes, table) for table in made]
        tables += made
        boxes = made.stop
    return edges


def chain(boxes: int) -> list[Edge]:
    return [(n, n + 1) for n in range(boxes - 1)]


GRAPHS = {
    "small": pipeline(6, 4),
    "wide": [edge for n in range(2, 30, 2) for edge in [(0, n), (n, n + 1), (n + 1, 1)]],
    "long": chain(30),
    "edges that skip": [*chain(14), (0, 5), (0, 9), (2, 7), (4, 13), (2, 11)],
    "one table read by all": [*chain(20), *((0, n) for n in range(3, 20, 2))],
    "cycles": [*chain(7), (2, 1), (5, 2)],
    "medium": pipeline(20, 8),
    "large": pipeline(84, 20),
    "large and tangled": pipeline(84, 200),
    "very large": pipeline(420, 60),
    "at the limit": pipeline(1230, 100),
}


def sizes_of(edges: Sequence[Edge]) -> list[Point]:
    random = Random(0)
    return [(random.randrange(100, 170, 2), HEIGHT) for _ in range(max(map(max, edges)) + 1)]


def dot(sizes: Sequence[Point], edges: Sequence[Edge]) -> Layout:
    # Without the two limits, dot takes minutes on the largest graphs.
    graph = pygraphviz.AGraph(
        directed=True, rankdir="LR", nodesep=0.2, ranksep=0.5, nslimit=4, mclimit=0.5
    )
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    graph.edge_attr.update(arrowhead="none")
    for number, (width, height) in enumerate(sizes):
        graph.add_node(number, width=width / INCH, height=height / INCH)
    graph.add_edges_from(edges)
    graph.layout("dot")

    def points(text: str) -> list[Point]:
        return [(float(x), float(y)) for x, y in (pair.split(",")[-2:] for pair in text.split())]

    return Layout(
        points(graph.graph_attr["bb"])[0],
        [points(graph.get_node(n).attr["pos"])[0] for n in range(len(sizes))],
        [points(graph.get_edge(*edge).attr["pos"]) for edge in edges],
    )


def segments(drawn: Layout) -> NDArray[Any]:
    """Return the edges as short straight lines. What several edges share is there once."""
    t = np.linspace(0, 1, 8)[:, None]
    weights = np.hstack([(1 - t) ** 3, 3 * t * (1 - t) ** 2, 3 * t**2 * (1 - t), t**3])
    pieces = {tuple(c[n : n + 4]) for c in drawn.curves for n in range(0, len(c) - 1, 3)}
    lines = weights @ np.array(list(pieces))
    return np.concatenate([lines[:, :-1], lines[:, 1:]], axis=2).reshape(-1, 4)


def crossings(drawn: Layout) -> int:
    """Count the places where two lines cross. Lines that merge or part do not cross."""
    lines = segments(drawn)
    lines = lines[np.argsort(lines[:, [0, 2]].min(axis=1))]
    lefts, places = lines[:, [0, 2]].min(axis=1), set()
    for number, (x1, y1, x2, y2) in enumerate(lines):
        x3, y3, x4, y4 = lines[number + 1 : np.searchsorted(lefts, max(x1, x2))].T
        with np.errstate(divide="ignore", invalid="ignore"):
            skew = (x2 - x1) * (y4 - y3) - (y2 - y1) * (x4 - x3)
            along = ((x3 - x1) * (y4 - y3) - (y3 - y1) * (x4 - x3)) / skew
            other = ((x3 - x1) * (y2 - y1) - (y3 - y1) * (x2 - x1)) / skew
        is_inside = (abs(along - 0.5) < 0.5 - 1e-6) & (abs(other - 0.5) < 0.5 - 1e-6)
        for t in along[is_inside & (abs(skew) > 1e-6)]:
            places.add((round(x1 + t * (x2 - x1), 2), round(y1 + t * (y2 - y1), 2)))
    return len(places)


def overlaps(drawn: Layout, sizes: Sequence[Point]) -> int:
    """Count the boxes that another box, or an edge, runs into."""
    centres, halves, lines = np.array(drawn.centres), np.array(sizes) / 2, segments(drawn)
    lows, highs = np.minimum(lines[:, :2], lines[:, 2:]), np.maximum(lines[:, :2], lines[:, 2:])
    found = 0
    for centre, half in zip(centres, halves - 2, strict=True):
        boxes = (abs(centres - centre) < halves + half).all(axis=1).sum() - 1
        near = lines[((lows < centre + half) & (highs > centre - half)).all(axis=1)]
        points = np.linspace(near[:, :2], near[:, 2:], 200)
        found += bool(boxes or (abs(points - centre) < half).all(axis=-1).any())
    return found


def main() -> None:
    print("Each cell is ours, and then dot's.\n")
    print("| Graph | Boxes | Crossings | Overlaps | Size | Seconds |\n|---|---|---|---|---|---|")
    for name, edges in GRAPHS.items():
        sizes = sizes_of(edges)
        contenders: dict[str, Callable[[], Layout]] = {
            "ours": partial(layout, sizes, edges),
            "dot": partial(dot, sizes, edges),
        }
        both = [draw() for draw in contenders.values()]
        cells = [
            [f"{crossings(drawn):,}" for drawn in both],
            [str(overlaps(drawn, sizes)) for drawn in both],
            ["{:.0f}x{:.0f}".format(*drawn.size) for drawn in both],
            [f"{took:.3f}" for took in medians(contenders, 3).values()],
        ]
        print(f"| {name} | {len(sizes):,} | {' | '.join(map(' / '.join, cells))} |", flush=True)


if __name__ == "__main__":
    main()
