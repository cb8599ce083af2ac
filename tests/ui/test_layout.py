"""Where a diagram's boxes and edges go."""

import re
from itertools import combinations, pairwise
from random import Random

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from ubunye_nb.ui.documents.document import line
from ubunye_nb.ui.documents.figures import Box, Diagram
from ubunye_nb.ui.documents.html import as_fragment
from ubunye_nb.ui.documents.layout import layout
from ubunye_nb.ui.documents.layout.layers import Layered

BOX = (120, 44)


def chain(boxes):
    return list(pairwise(range(boxes)))


def drawn(edges):
    return layout([BOX] * (max(map(max, edges)) + 1), edges)


def crossings(placed, edges):
    """For a graph with no edge that skips a layer."""
    ends = [(placed.centres[a], placed.centres[b]) for a, b in edges]
    return sum(
        a[0] == c[0] and (a[1] - c[1]) * (b[1] - d[1]) < 0
        for (a, b), (c, d) in combinations(ends, 2)
    )


@st.composite
def graphs(draw):
    sizes = draw(st.lists(st.tuples(st.integers(40, 260), st.just(44)), min_size=2, max_size=14))
    box = st.integers(0, len(sizes) - 1)
    edges = draw(st.lists(st.tuples(box, box), max_size=24, unique=True))
    return sizes, [(a, b) for a, b in edges if a != b]


def outside(points, centre, size):
    """How far the rectangle around these points is from a box. Below 0, it reaches into it."""
    return max(
        max(min(along) - middle, middle - max(along)) - side / 2
        for along, middle, side in zip(zip(*points, strict=True), centre, size, strict=True)
    )


@seed(5)
@settings(max_examples=80, deadline=None)
@given(graphs(), st.booleans())
def test_any_graph_is_drawn_whole_and_nothing_runs_into_a_box(graph, is_upright):
    sizes, edges = graph
    placed = layout(sizes, edges, is_upright)
    boxes = list(zip(placed.centres, sizes, strict=True))
    corners = [[(x - w / 2, y - h / 2), (x + w / 2, y + h / 2)] for (x, y), (w, h) in boxes]
    for one, other in combinations(range(len(boxes)), 2):
        assert outside(corners[one], *boxes[other]) >= 10
    for (source, target), curve in zip(edges, placed.curves, strict=True):
        assert outside(curve[:1], *boxes[source]) == outside(curve[-1:], *boxes[target]) == 0
        # A Bézier curve stays within the rectangle around its four points.
        for start in range(0, len(curve) - 1, 3):
            assert min(outside(curve[start : start + 4], *box) for box in boxes) >= 0
    for x, y in (point for points in (*corners, *placed.curves) for point in points):
        assert -1 <= x <= placed.size[0] + 1
        assert -1 <= y <= placed.size[1] + 1
    assert placed == layout(sizes, edges, is_upright)


@seed(6)
@settings(max_examples=40, deadline=None)
@given(graphs(), st.randoms())
def test_with_no_cycle_every_edge_points_right(graph, random):
    sizes, edges = graph
    box = random.sample(range(len(sizes)), len(sizes))
    edges = [(box[a], box[b]) for a, b in edges if a < b]
    centres = layout(sizes, edges).centres
    assert all(centres[source][0] < centres[target][0] for source, target in edges)


def test_a_chain_at_the_limit_of_boxes_is_one_straight_line():
    placed = drawn(chain(3000))
    assert {y for curve in placed.curves for _, y in curve} == {22}


@pytest.mark.parametrize("number", range(5))
def test_a_tree_has_no_crossings_however_it_is_numbered(number):
    random = Random(number)
    box = random.sample(range(60), 60)
    edges = [(box[random.randrange(n)], box[n]) for n in range(1, 60)]
    assert crossings(drawn(edges), edges) == 0


def test_a_shuffled_mesh_is_untangled():
    box = Random(1).sample(range(30), 30)
    edges = [(box[n], box[n + 6 + down]) for n in range(24) for down in (0, 1) if n % 6 + down < 6]
    assert crossings(drawn(edges), edges) == 0


def test_a_table_that_every_task_reads_adds_one_line():
    assert drawn([*chain(40), *((0, n) for n in range(3, 40, 2))]).size[1] < 3 * 44


def test_a_task_that_reads_every_table_adds_one_line():
    assert drawn([*chain(40), *((n, 39) for n in range(0, 38, 2))]).size[1] < 3 * 44


@seed(7)
@settings(max_examples=60, deadline=None)
@given(graphs())
def test_edges_share_a_line_only_if_they_share_a_source_or_a_target(graph):
    sizes, edges = graph
    layered = Layered(len(sizes), edges)
    for one, other in combinations(edges, 2):
        if set(layered.path(one)[1:-1]) & set(layered.path(other)[1:-1]):
            assert one[0] == other[0] or one[1] == other[1]


def test_a_graph_too_tangled_to_draw_gives_its_table():
    edges = [*chain(2000), *((n, 1999 - n) for n in range(900))]
    diagram = Diagram([Box("task", "t", "v1")] * 2000, edges, [line("the table")])
    assert re.search("too many long arrows.*the table", as_fragment([diagram]))


def test_a_file_stands_beside_the_task_that_first_reads_it():
    centres = drawn([*chain(8), (8, 9), (9, 7)]).centres
    assert [centres[8][0], centres[9][0]] == [centres[5][0], centres[6][0]]


def test_an_edge_and_its_return_are_drawn_apart():
    there, back = drawn([(0, 1), (1, 0)]).curves
    assert {y for _, y in there}.isdisjoint(y for _, y in back)


def test_no_boxes_take_no_room():
    assert layout([], []).size == (0, 0)
