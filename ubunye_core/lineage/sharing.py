"""Whether two objects have a part in common, as two pipelines do that are given one encoder."""

import gc
from itertools import islice
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from ubunye_core.inference.paths import MOST_ITEMS
from ubunye_core.plugins.values import is_any_of

# Code is shared by all, and the rest cannot change.
_CODE = (type, ModuleType, FunctionType, BuiltinFunctionType)
_NOT_STATE = (*_CODE, str, bytes, int, float, type(None))


def parts_of(value: object) -> set[int]:
    """Return the ids of the value and of what it holds, nearest first and up to a limit."""
    found, pending = set[int](), list[Any]([value])
    for part in islice(pending, MOST_ITEMS):
        if id(part) not in found and not issubclass(type(part), _NOT_STATE):
            found.add(id(part))
            # The collector does not see from a view to its array.
            is_array = is_any_of(type(part), ["numpy.ndarray"])
            pending += [part.base] if is_array else gc.get_referents(part)
    return found - {id(())}
