"""The digests of a value, made from those of its parts, also where parts form a cycle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ubunye_core.adapters.values.parts import Parts, UnmeasurableError, text_digest

_MOST_CYCLE_STEPS = 1_000_000
_UNORDERED = ("set", "attributes")


class Digests(NamedTuple):
    data: str
    # It also covers the order of dicts and of rows.
    order: str
    # It also covers how the values are stored.
    exact: str


_UNFINISHED = Digests("cycle", "cycle", "cycle")


@dataclass(eq=False, slots=True)
class Node:
    # Held so that no other value gets its id during the walk.
    value: object
    parts: Parts
    # The parts as they are digested, which for a long sequence is not one by one.
    walked: Parts
    # Whether it is under a secret's name.
    is_secret: bool
    # The keys, then the values. A child stays a node only if it leads to a cycle.
    children: "list[Child]"
    # For a node that leads to a cycle, these cover only as far as the cycle closes.
    digests: Digests = _UNFINISHED
    is_settled: bool = False


# A text stands for three equal digests.
Child = str | Digests | Node


def digests_of(child: Child) -> Digests:
    if isinstance(child, str):
        return Digests(child, child, child)
    return child.digests if isinstance(child, Node) else child


def close(node: Node) -> None:
    """Digest a node whose children have all been visited."""
    known = [c.digests if type(c) is Node else c for c in node.children]
    node.digests = _combined(node.walked, known)
    if any(not c.is_settled for c in node.children if type(c) is Node):
        node.children = [
            c.digests if type(c) is Node and c.is_settled else c for c in node.children
        ]
    else:
        node.children, node.is_settled = [], True


def whole_digests(root: Child, nodes: Iterable[Node]) -> Digests:
    if isinstance(root, Node) and not root.is_settled:
        return _cyclic_digests(root, [node for node in nodes if not node.is_settled])
    return digests_of(root)


def _combined(parts: Parts, children: Sequence[Any]) -> Digests:
    data, order, exact = ([c if type(c) is str else c[n] for c in children] for n in range(3))
    if parts.inner_order == "data":
        data = order
    head, is_unordered = f"{parts.label!a},{parts.form},{parts.content}", parts.form in _UNORDERED
    whole = _digest(head, parts, data, is_unordered or parts.form == "mapping")
    is_unseen = parts.inner_order == "unseen" or (order == data and parts.form != "mapping")
    seen = whole if is_unseen else _digest(head + parts.order, parts, order, is_unordered)
    return Digests(
        whole, seen, _digest(f"{head}{parts.order},{parts.storage}", parts, exact, is_unordered)
    )


def _digest(head: str, parts: Parts, tokens: list[str], is_sorted: bool) -> str:
    if count := len(parts.keys):
        tokens = list(map(":".join, zip(tokens[:count], tokens[count:], strict=True)))
    return "#" + text_digest(f"{head}({','.join(sorted(tokens) if is_sorted else tokens)})")


def _cyclic_digests(root: Node, nodes: Sequence[Node]) -> Digests:
    """Digest a value with cycles, whichever way they were entered and whatever is shared.

    Each round digests every node from its neighbours' last digests. Once a round tells no more
    nodes apart, the set of all its steps describes the whole graph.
    """
    current = dict.fromkeys(nodes, Digests("", "", ""))
    steps_per_round = sum(5 + len(node.children) for node in nodes)
    counts, settled = [0, 0, 0], ["", "", ""]
    for _ in range(max(_MOST_CYCLE_STEPS // steps_per_round, 8)):
        last = current
        current = {
            node: _combined(
                node.walked, [last[c] if isinstance(c, Node) else c for c in node.children]
            )
            for node in nodes
        }
        for side in range(3):
            steps = {last[node][side] + current[node][side] for node in nodes}
            if not settled[side] and len(steps) == counts[side]:
                settled[side] = text_digest(",".join([current[root][side], *sorted(steps)]))
            counts[side] = len(steps)
        if all(settled):
            return Digests(*settled)
    raise UnmeasurableError("it holds too long a cycle of parts that look alike")
