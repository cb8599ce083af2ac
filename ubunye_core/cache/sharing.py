"""The objects that a cell's variables share with others. A hit must leave them shared."""

import gc
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from ubunye_core.cache.entries import NotCachedError
from ubunye_core.inference.paths import Step, members
from ubunye_core.lineage.executions.state import can_change
from ubunye_core.lineage.executions.variables import identities
from ubunye_core.plugins.registry import adapter_of

_MOST_PARTS = 20_000

# A variable, and the way from it to one of its parts.
Route = tuple[str, tuple[Step, ...]]


def routes(names: Iterable[str], namespace: Mapping[str, Any]) -> dict[int, Route]:
    """Return the way to each part of these variables that can change, by its id."""
    found: dict[int, Route] = {}
    pending = [(namespace[name], name, tuple[Step, ...]()) for name in sorted(names)]
    for value, name, steps in pending:
        if id(value) not in found and can_change(value):
            found[id(value)] = name, steps
            pending += ((part, name, (*steps, step)) for step, part in _held(value))
            if len(found) > _MOST_PARTS:
                raise NotCachedError(f"{name} has too many parts to follow")
    return found


def follow(route: Route, namespace: Mapping[str, Any]) -> Any:
    value = namespace[route[0]]
    for step in route[1]:
        value = dict(_held(value))[step]
    return value


def is_array(value: object) -> bool:
    return type(value).__name__ == "ndarray"


def refuse_view(name: str, value: Any) -> None:
    """Raise NotCachedError if a write to this new value would change another."""
    # Here, the array and the call refer to its base.
    is_shared = is_array(value) and value.base is not None and sys.getrefcount(value.base) > 2
    if (is_shared and value.flags.writeable) or adapter_of(value).is_view(value):
        raise NotCachedError(f"{name} is a view of another array or table")


def refuse_shared(name: str, namespace: Mapping[str, Any], bound: Collection[str]) -> None:
    """Raise NotCachedError unless a new object in this variable is as good as a change in place.

    The variables that the cell has `bound` come back with it, and so may share with it.
    """
    refusal = NotCachedError(f"it changes {name} in place, and something else refers to that")
    own = routes([name], namespace)
    others = [namespace[other] for other in identities(namespace).keys() - {name, *bound}]
    if any(id(value) in own or adapter_of(value).is_view(value) for value in others):
        raise refusal
    parts = tuple(follow(route, namespace) for route in own.values() if len(route[1]) < 3)
    holders = {id(vars(part)) for part in parts if type(part).__dictoffset__}
    history = (namespace, namespace.get("Out"), parts, others)
    allowed = {*own, *holders, *map(id, history)}
    for referrer in gc.get_referrers(*parts):
        if id(referrer) not in allowed and not _is_ipythons(referrer):
            raise refusal


def _is_ipythons(referrer: object) -> bool:
    """Return whether it only remembers what a cell has shown."""
    is_history = type(referrer) is dict and ("_oh" in referrer or "___" in referrer)
    return is_history or type(referrer).__module__.startswith(("IPython.", "ipykernel."))


def _held(value: Any) -> list[tuple[Step, Any]]:
    items = members(value)
    if items is None and adapter_of(value).kind == "object" and type(value).__dictoffset__:
        fields = object.__getattribute__(value, "__dict__")
        items = ((Step(key, is_attribute=True), part) for key, part in fields.items())
    return [(step, part) for step, part in items or () if type(part) not in (str, int, float)]
