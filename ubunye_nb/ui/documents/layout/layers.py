"""Putting each box in a layer, so that edges run one way and are short."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

Edge = tuple[int, int]
# For each vertex, the vertices that it is linked to.
Links = list[list[int]]

# The work follows their number, which can be the square of the boxes'. These take some seconds.
_MOST_WAYPOINTS = 150_000


class TooTangledError(Exception):
    """The edges are so many and so long that a layout would take minutes."""


class _TrackKey(NamedTuple):
    box: int
    # Edges into a box and edges out of it never share, or their line would not say which is which.
    is_source: bool
    # 1 if the track runs from its box to later layers, or -1.
    step: int


class Layered:
    """A graph whose links join only layers that are next to each other.

    Its vertices are the boxes, and then the waypoints: places where an edge passes a layer.
    """

    def __init__(self, boxes: int, edges: Sequence[Edge]) -> None:
        self.boxes = boxes
        self.layer_of = _layer_numbers(boxes, edges)
        self.earlier, self.later = _unlinked(boxes), _unlinked(boxes)
        # A box, and then the waypoints that its long edges share: a table that twenty tasks read
        # adds one line and not twenty. So does a task that reads twenty tables.
        self.tracks: dict[_TrackKey, list[int]] = {}
        long = [edge for edge in edges if self._span(edge) > 1]
        self._sharing = Counter(key for edge in long for key in self._track_keys(edge))
        for edge in edges:
            self._add(edge)

    @property
    def size(self) -> int:
        return len(self.layer_of) + sum(map(len, self.later))

    def neighbours(self) -> Links:
        return [[*a, *b] for a, b in zip(self.earlier, self.later, strict=True)]

    def is_backward(self, edge: Edge) -> bool:
        return self.layer_of[edge[0]] > self.layer_of[edge[1]]

    def path(self, edge: Edge) -> list[int]:
        """Return the vertices that an edge passes, from its source to its target."""
        key = self._track_key(edge)
        shared = self.tracks[key][: self._span(edge)]
        return [*shared, edge[1]] if key.is_source else [edge[0], *reversed(shared)]

    def _span(self, edge: Edge) -> int:
        return abs(self.layer_of[edge[0]] - self.layer_of[edge[1]])

    def _track_keys(self, edge: Edge) -> tuple[_TrackKey, _TrackKey]:
        step = -1 if self.is_backward(edge) else 1
        return _TrackKey(edge[0], True, step), _TrackKey(edge[1], False, -step)

    def _track_key(self, edge: Edge) -> _TrackKey:
        """An edge takes the track of whichever end has more long edges."""
        return max(self._track_keys(edge), key=self._sharing.__getitem__)

    def _add(self, edge: Edge) -> None:
        key, span = self._track_key(edge), self._span(edge)
        track = self.tracks.setdefault(key, [key.box])
        while len(track) < span:
            track.append(len(self.layer_of))
            self.layer_of.append(self.layer_of[track[-2]] + key.step)
            self.earlier.append([])
            self.later.append([])
            self._link(*track[-2:])
        self._link(track[span - 1], edge[1] if key.is_source else edge[0])
        if len(self.layer_of) - self.boxes > _MOST_WAYPOINTS:
            raise TooTangledError

    def _link(self, *vertices: int) -> None:
        first, second = sorted(vertices, key=self.layer_of.__getitem__)
        self.later[first].append(second)
        self.earlier[second].append(first)


def _depth_first(starts: Sequence[int], links: Links) -> Iterator[int]:
    """Yield each vertex that can be reached, after those that it leads to."""
    seen: set[int] = set()
    stack = [(-1, iter(starts))]
    while stack:
        vertex, rest = stack[-1]
        if (found := next((other for other in rest if other not in seen), None)) is not None:
            seen.add(found)
            stack.append((found, iter(links[found])))
        else:
            stack.pop()
            if stack:
                yield vertex


def _unlinked(vertices: int) -> Links:
    return [[] for _ in range(vertices)]


def _layer_numbers(boxes: int, edges: Sequence[Edge]) -> list[int]:
    targets = _unlinked(boxes)
    for source, target in edges:
        targets[source].append(target)
    # Starting from boxes that nothing leads to, a cycle is cut at the edge that closes it.
    led_to = {target for _, target in edges}
    order = list(_depth_first(sorted(range(boxes), key=led_to.__contains__), targets))[::-1]
    place = {box: number for number, box in enumerate(order)}
    earlier, later = _unlinked(boxes), _unlinked(boxes)
    for edge in edges:
        first, last = sorted(edge, key=place.__getitem__)
        later[first].append(last)
        earlier[last].append(first)

    layer = [0] * boxes

    def pull_back() -> None:
        for box in order:
            layer[box] = max((layer[other] + 1 for other in earlier[box]), default=layer[box])

    pull_back()
    # A file that is first read late in the pipeline starts late, with all that is made from it.
    for box in reversed(order):
        layer[box] = min((layer[other] - 1 for other in later[box]), default=layer[box])
    pull_back()
    return layer
