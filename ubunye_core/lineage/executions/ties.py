"""Which variables share an object, so that a change through one is a change to the other."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ubunye_core.lineage.executions.state import can_change, parts_of


class Ties:
    """Follows executions in some order: that in which they ran, or that of the page."""

    def __init__(self) -> None:
        self._tied: defaultdict[str, set[str]] = defaultdict(set)

    def of(self, names: Iterable[str]) -> set[str]:
        """Return the other names that are tied to any of these."""
        given = set(names)
        return set[str]().union(*(self._tied.get(name, ()) for name in given)) - given

    def update(self, bound: Iterable[str], shared: Mapping[str, Collection[str]]) -> None:
        """Untie the names that were bound anew, and tie each name to those it shares with."""
        for name in bound:
            for other in self._tied.pop(name, ()):
                self._tied[other].discard(name)
        found = {name: {*others, *self.of(others)} - {name} for name, others in shared.items()}
        for name, others in found.items():
            self._tied[name] |= others
            for other in others:
                self._tied[other].add(name)


def sharing(name: str, others: Iterable[str], namespace: Mapping[str, Any]) -> set[str]:
    """Return those of the others that are the name's very object, or a part or a holder of it."""
    value = namespace[name]
    parts = parts_of(value) if can_change(value) else {}
    changeable = (n for n in (others if parts else ()) if n != name and can_change(namespace[n]))
    return {
        n for n in changeable if id(namespace[n]) in parts or id(value) in parts_of(namespace[n])
    }
