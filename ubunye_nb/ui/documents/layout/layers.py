"""Putting each box in a layer, so that edges run one way and are short."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

Edge = tuple[int, int]
# For each vertex, the vertices that it is linked to.
Links = list[list[int]]


@dataclass
class Layered:
    """A graph whose links join only layers that are next to each other.

    Its vertices are the boxes, and then the waypoints: places where an edge passes a layer.
    """

    boxes: int
    layer_of: list[int]
    earlier: Links
    later: Links
    # A box, and then the waypoints that its long edges share: a table that twenty tasks read
    # adds one line and not twenty. The key is the box, and whether those edges point backwards.
    tracks: dict[tuple[int, bool], list[int]] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.layer_of) + sum(map(len, self.later))

    def neighbours(self) -> Links:
        return [[*a, *b] for a, b in zip(self.earlier, self.later, strict=True)]

    def is_backward(self, edge: Edge) -> bool:
        return self.layer_of[edge[0]] > self.layer_of[edge[1]]

    def add(self, edge: Edge) -> None:
        first, last = sorted(edge, key=self.layer_of.__getitem__)
        track = self.tracks.setdefault((first, self.is_backward(edge)), [first])
        span = self.layer_of[last] - self.layer_of[first]
        while len(track) < span:
            track.append(len(self.layer_of))
            self.layer_of.append(self.layer_of[track[-2]] + 1)
            self.earlier.append([])
            self.later.append([])
            self._link(*track[-2:])
        self._link(track[span - 1], last)

    def _link(self, first: int, second: int) -> None:
        self.later[first].append(second)
        self.earlier[second].append(first)


def layered(boxes: int, edges: Sequence[Edge]) -> Layered:
    graph = Layered(boxes, _layer_numbers(boxes, edges), _unlinked(boxes), _unlinked(boxes))
    for edge in edges:
        graph.add(edge)
    return graph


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
