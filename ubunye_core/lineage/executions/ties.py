"""Which variables share an object, so that a change through one is a change to the other."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

from ubunye_core.inference import callables
from ubunye_core.inference.paths import attributes, members
from ubunye_core.plugins.registry import adapter_of

_MOST_PARTS = 200
_CONTAINERS = (list, dict, set, bytearray, tuple)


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


def can_change(value: object) -> bool:
    """Return whether the value has state that code could change in place."""
    adapter = adapter_of(value)
    if type(value) is tuple:
        return any(map(can_change, value[:_MOST_PARTS]))
    if adapter.kind == "value":
        return isinstance(value, _CONTAINERS) or members(value) is not None
    return not (adapter.is_lazy or callables.is_callable(value) or _is_module(value))


def sharing(name: str, others: Iterable[str], namespace: Mapping[str, Any]) -> set[str]:
    """Return those of the others that are the name's very object, or a part or a holder of it."""
    value = namespace[name]
    parts = _parts(value) if can_change(value) else set()
    changeable = (n for n in (others if parts else ()) if n != name and can_change(namespace[n]))
    return {n for n in changeable if id(namespace[n]) in parts or id(value) in _parts(namespace[n])}


def _parts(value: object) -> set[int]:
    """Return the ids of the value and of what it holds, nearest first and up to a limit."""
    found, pending = set[int](), list[Any]([value])
    for part in islice(pending, _MOST_PARTS):
        if id(part) in found:
            continue
        found.add(id(part))
        kind = adapter_of(part).kind
        if type(part).__name__ == "ndarray":
            pending += [] if part.base is None else [part.base]
        elif items := members(part):
            pending += (item for _, item in islice(items, _MOST_PARTS))
        elif kind == "object" and attributes(part) is None and type(part).__dictoffset__:
            # A library's model may keep its data, and does not change that. Its steps it does.
            fields = object.__getattribute__(part, "__dict__").values()
            pending += (f for f in fields if adapter_of(f).kind in ("object", "value"))
    return found


def _is_module(value: object) -> bool:
    return type(value).__name__ == "module"
