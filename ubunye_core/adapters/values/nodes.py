"""The digests of a value, made from those of its parts, also where parts form a cycle."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ubunye_core.adapters.values.parts import Parts, UnmeasurableError, text_digest

_MOST_CYCLE_STEPS = 1_000_000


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
    children: "list[Digests | Node]" = field(default_factory=list)
    # For a node that leads to a cycle, these cover only as far as the cycle closes.
    digests: Digests = _UNFINISHED
    is_settled: bool = False


def combined(parts: Parts, children: Sequence[Digests]) -> Digests:
    head, form = f"{parts.label!a},{parts.form},{parts.content}", parts.form
    data, order, exact = map(list, zip(*children, strict=True)) if children else ([], [], [])
    if parts.inner_order == "data":
        data = order.copy()
    if count := len(parts.keys):
        data, order, exact = (
            list(map(":".join, zip(side[:count], side[count:], strict=True)))
            for side in (data, order, exact)
        )
    if form in ("set", "mapping", "attributes"):
        data.sort()
    if form in ("set", "attributes"):
        order.sort()
        exact.sort()
    whole = "#" + text_digest(f"{head}({','.join(data)})")
    is_plain = order == data or parts.inner_order == "unseen"
    seen = whole if is_plain else "#" + text_digest(f"{head}[{','.join(order)}]")
    return Digests(whole, seen, "#" + text_digest(f"{head},{parts.storage}({','.join(exact)})"))


def cyclic_digests(root: Node, nodes: Sequence[Node]) -> Digests:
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
            node: combined(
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
