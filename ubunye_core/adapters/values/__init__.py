"""Plain values, handles, and objects: whatever no other adapter takes."""

import sys
from typing import Any

from ubunye_core.adapters.values import tables
from ubunye_core.adapters.values.adapter import WalkedAdapter
from ubunye_core.adapters.values.classes import class_name
from ubunye_core.adapters.values.code import code_parts
from ubunye_core.adapters.values.containers import container_parts, is_container
from ubunye_core.adapters.values.handles import is_code, is_handle_class, is_inert
from ubunye_core.adapters.values.objects import object_parts
from ubunye_core.adapters.values.parts import Parts
from ubunye_core.adapters.values.readers import own_reader
from ubunye_core.adapters.values.scalars import Written, scalar_rule
from ubunye_core.model.profiles import Profile


class PlainAdapter(WalkedAdapter):
    name = kind = "value"

    def recognises(self, cls: type) -> bool:
        return scalar_rule(cls) is not None or (is_container(cls) and not own_reader(cls))

    def parts(self, value: Any) -> Parts:
        return container_parts(value)

    def about(self, value: Any) -> str:
        is_sized = type(value) in (list, tuple, dict, set, frozenset)
        return type(value).__name__ + (f" of {len(value):,}" if is_sized else "")

    def profile(self, value: Any) -> Profile | None:
        plain = rule(value) if (rule := scalar_rule(type(value))) else None
        number = plain.number if isinstance(plain, Written) else plain
        if isinstance(number, bool) or not isinstance(number, int | float):
            return None
        # NaN fails this too. A profile with no number says that it is missing.
        return Profile(number=number if abs(number) <= sys.float_info.max else None)


class HandleAdapter(WalkedAdapter):
    name = kind = "handle"

    def recognises(self, cls: type) -> bool:
        return is_handle_class(cls)

    def parts(self, value: Any) -> Parts:
        if is_code(cls := type(value)):
            return code_parts(value)
        not_kept = None if cls is object else f"it holds a {cls.__name__}"
        return Parts(class_name(cls), not_kept=not_kept, holds_handle=not is_inert(cls))


class ObjectAdapter(WalkedAdapter):
    name = kind = "object"
    classes = ("builtins.object",)

    def parts(self, value: Any) -> Parts:
        return object_parts(value)


ADAPTERS = (*tables.ADAPTERS, PlainAdapter(), HandleAdapter(), ObjectAdapter())
