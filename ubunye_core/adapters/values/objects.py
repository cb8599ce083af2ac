"""The parts of any other object: the state that it would be pickled with, or else stores."""

import copyreg
from typing import Any

from ubunye_core.adapters.values.attributes import (
    PICKLING_HOOKS,
    has_only_attributes,
    runs_users_code,
    stored_attributes,
    without_caches,
)
from ubunye_core.adapters.values.classes import by_class, class_name, definer, is_users
from ubunye_core.adapters.values.libraries import without_noise
from ubunye_core.adapters.values.parts import Parts, UnmeasurableError, in_order, named_parts
from ubunye_core.adapters.values.readers import own_reader
from ubunye_core.adapters.values.scalars import scalar_rule
from ubunye_core.plugins.registry import adapter_of


def object_parts(value: object) -> Parts:
    cls = type(value)
    state = without_noise(cls, _state(value))
    if is_users(cls):
        return named_parts(class_name(cls), state)
    # A window or a model takes a table's rows in their order, and shows no dict to anyone.
    state = {k: in_order(v) if _is_table(v) else v for k, v in state.items()}
    return named_parts(class_name(cls), state, inner_order="unseen", has_public_names=True)


def _is_table(value: object) -> bool:
    return value is not None and not scalar_rule(type(value)) and adapter_of(value).kind == "table"


def _state(value: object) -> dict[str, Any]:
    cls = type(value)
    # A library knows best which of its attributes are state, and alone can read its native parts.
    if read := own_reader(cls) or (_reduced if _pickles_itself(cls) else None):
        try:
            return read(value)
        except UnmeasurableError:
            raise
        except Exception:
            if read is not _reduced:
                raise _unreadable(cls) from None
    if not has_only_attributes(cls):
        raise _unreadable(cls)
    return stored_attributes(value)


def _unreadable(cls: type) -> UnmeasurableError:
    return UnmeasurableError(f"the state of a {cls.__name__} cannot be read")


@by_class
def _pickles_itself(cls: type) -> bool:
    has_hook = any(definer(cls, name) for name in PICKLING_HOOKS)
    return not runs_users_code(cls) and (has_hook or not has_only_attributes(cls))


def _reduced(value: Any) -> dict[str, Any]:
    cls: Any = type(value)
    registered = copyreg.dispatch_table.get(cls)
    reduced: Any = registered(value) if registered else cls.__reduce_ex__(value, 4)
    if isinstance(reduced, str):
        return {"[name]": reduced}
    padded: Any = (*reduced, None, None, None)
    maker, arguments, state, items, pairs = padded[:5]
    if (
        type(state) is tuple
        and len(state) == 2
        and _is_named(state[1])
        and _is_named(state[0] or {})
    ):
        state = (state[0] or {}) | state[1]  # its `__dict__` and its slots
    found = dict(state) if _is_named(state) else {} if state is None else {"[state]": state}
    if getattr(maker, "__name__", "").startswith("__pyx_unpickle"):
        arguments = arguments[2:]  # after the class and a checksum of its build
    elif maker is not cls and getattr(maker, "__module__", None) != "copyreg":
        found["[maker]"] = maker
    if arguments := [argument for argument in arguments if argument is not cls]:
        found["[arguments]"] = arguments
    if items or pairs:
        found["[items]"] = [*(items or ()), *(pairs or ())]
    return without_caches(cls, found)


def _is_named(state: object) -> bool:
    return type(state) is dict and all(type(key) is str for key in state)
