"""Whether using a model or another object may have changed it, told without hashing it."""

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from ubunye_core.inference import callables
from ubunye_core.inference.paths import holds_figure, members
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import is_any_of

_MOST_PARTS = 200
_CONTAINERS = (list, dict, set, bytearray, tuple)
_WITH_STATE = ("object", "value", "figure")
_OWNERS = ("figure", "_figure", "_parent_figure")
_GENERATORS = ("random.Random", "numpy.Generator", "numpy.RandomState", "torch.Generator")
# By the conventions of scikit-learn, statsmodels and pandas, these only ask.
_ONLY_ASKS = re.compile(
    r"(predict|transform|inverse_transform|decision_function|score|summary|conf_int|get|to|is|plot"
    r"|describe|agg|sum|mean|count|size|min|max|items|keys|values|round|head|tolist|copy)(_\w+|2)?"
)


def can_change(value: object) -> bool:
    """Return whether the value has state that code could change in place."""
    adapter = adapter_of(value)
    if type(value) is tuple:
        return any(map(can_change, value[:_MOST_PARTS]))
    if adapter.kind == "value":
        return isinstance(value, _CONTAINERS) or members(value) is not None
    is_module = type(value).__name__ == "module"
    return not (adapter.is_lazy or callables.is_callable(value) or is_module)


def may_change_unseen(value: object, methods: Collection[str], is_handed_on: bool) -> bool:
    """Return whether this use could change the value and leave its `layout` as it was.

    `is_handed_on` says that code of the user's, or of an unknown library, may have got it.
    """
    kind = adapter_of(value).kind
    if kind in ("table", "array", "value"):
        return holds_figure(value)
    is_opaque = kind != "object" or _fields(value) is None or is_any_of(type(value), _GENERATORS)
    return is_opaque or is_handed_on or not all(map(_ONLY_ASKS.fullmatch, methods))


def layout(value: object) -> int:
    """Return a number that changes when any part of the value is replaced, as `fit` does."""
    held = (_held(part) for part in parts_of(value).values())
    return hash(tuple((len(items), *map(id, items)) for items in held))


def parts_of(value: object) -> dict[int, Any]:
    """Return the value and what it holds, by id, nearest first and up to a limit."""
    found, pending = dict[int, Any](), [value]
    for part in islice(pending, _MOST_PARTS):
        if id(part) not in found:
            found[id(part)] = part
            items = _held(part)
            if members(part) is None and type(part).__name__ != "ndarray":
                # A library's model may keep its data, and does not change that. Its steps it does.
                items = [item for item in items if adapter_of(item).kind in _WITH_STATE]
            pending += (item for item in items if type(item) not in (str, int, float, type(None)))
    return found


def _held(part: Any) -> list[Any]:
    if type(part).__name__ == "ndarray":
        return [part.base, *islice(part.flat if part.dtype.hasobject else (), _MOST_PARTS)]
    if items := members(part):
        return [item for _, item in islice(items, _MOST_PARTS)]
    kind = adapter_of(part).kind
    fields = (_fields(part) if kind in ("object", "figure") else None) or {}
    # Of all that an axes refers to, only its figure is likely to have a name.
    held = (fields.get(key) for key in _OWNERS) if kind == "figure" else fields.values()
    return list(islice(held, _MOST_PARTS))


def _fields(value: object) -> dict[str, Any] | None:
    has_fields = type(value).__dictoffset__ and not issubclass(type(value), type)
    return object.__getattribute__(value, "__dict__") if has_fields else None
