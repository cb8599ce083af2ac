"""The parts of containers and records: lists, dicts, sets, dataclasses, namedtuples and enums."""

from collections import OrderedDict, deque
from collections.abc import Iterator
from enum import Enum
from types import MappingProxyType, SimpleNamespace
from typing import Any

from ubunye_core.adapters.values.attributes import stored_attributes
from ubunye_core.adapters.values.classes import class_name, definer, is_users, member
from ubunye_core.adapters.values.libraries import without_noise, without_timings
from ubunye_core.adapters.values.parts import Parts, named_parts

_EMPTY: dict[None, None] = {}
_KEYS, _VALUES, _ITEMS = map(type, (_EMPTY.keys(), _EMPTY.values(), _EMPTY.items()))
# A subclass comes before its base.
_COLLECTIONS: tuple[Any, ...] = (
    *(list, tuple, OrderedDict, dict, set, frozenset, deque),
    *(MappingProxyType, _KEYS, _VALUES, _ITEMS),
)


def is_container(cls: type) -> bool:
    is_record = definer(cls, "__dataclass_fields__") is not None
    return is_record or issubclass(cls, (*_COLLECTIONS, Enum, SimpleNamespace, slice))


def container_parts(value: Any) -> Parts:
    cls = type(value)
    if cls in _COLLECTIONS:
        return _items(value, cls)
    name, attributes = class_name(cls), without_noise(cls, stored_attributes(value))
    if issubclass(cls, Enum):
        attributes = {"name": attributes.get("_name_"), "value": attributes.get("_value_")}
    elif cls is slice:
        attributes = {"start": value.start, "stop": value.stop, "step": value.step}
    elif base := next((base for base in _COLLECTIONS if issubclass(cls, base)), None):
        items = _items(value, base)._replace(storage=name)
        fields = member(cls, "_fields") if base is tuple else None
        if isinstance(fields, tuple) and len(fields) == len(items.values):
            attributes = dict(zip(fields, items.values, strict=True)) | attributes
        # Some dicts are their own `__dict__`.
        elif not attributes or _mirrors(attributes, items):
            return items
        else:
            attributes["[items]"] = items
    return named_parts(name, attributes, has_public_names=not is_users(cls))


def _mirrors(attributes: dict[str, Any], items: Parts) -> bool:
    return list(map(id, attributes.values())) == list(map(id, items.values))


def _items(value: Any, base: Any) -> Parts:
    """Read the items as `base` holds them, since a subclass may have its own `__iter__`."""
    if base in (dict, OrderedDict, MappingProxyType):
        held = without_timings(value if type(value) is dict else dict(base.items(value)))
        form: Any = "ordered" if base is OrderedDict else "mapping"
        return Parts("dict", form, list(held.values()), list(held), storage=base.__name__)
    each: Iterator[Any] = base.__iter__(value)
    items = value if type(value) in (list, tuple) else list(each)
    if base in (set, frozenset):
        return Parts("set", "set", items, storage=base.__name__)
    return Parts(base.__name__, "sequence", items)
