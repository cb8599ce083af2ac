"""Looking inside functions and classes without calling them."""

import inspect
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

# By name, so that nothing has to be imported to recognise them.
_COMPILED_FUNCTIONS = {
    "_ArrayFunctionDispatcher",
    "_lru_cache_wrapper",
    "cython_function_or_method",
    "method_descriptor",
    "ufunc",
}
_CLASS_MACHINERY = {"_abc_impl", "_is_protocol"}


def is_callable(value: object) -> bool:
    cls = type(value)
    kinds = (type, FunctionType, BuiltinFunctionType, MethodType, partial)
    return issubclass(cls, kinds) or cls.__name__ in _COMPILED_FUNCTIONS


def wrapped_by(function: Any) -> object:
    """Return what a partial, a bound method or a library's decorator wraps, or else None."""
    if isinstance(function, partial):
        return [function.func, function.args, function.keywords]
    if isinstance(function, MethodType | BuiltinFunctionType):
        owner = function.__self__
        return None if isinstance(owner, ModuleType | None) else [owner, function.__name__]
    return getattr(function, "__dict__", {}).get("__wrapped__")


def closure_of(function: FunctionType) -> dict[str, Any]:
    closure = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # the variable is not assigned yet
            closure[name] = cell.cell_contents
    return closure


def defaults_of(function: FunctionType) -> dict[str, Any]:
    positional = function.__code__.co_varnames[: function.__code__.co_argcount]
    defaults = dict(zip(positional[::-1], (function.__defaults__ or ())[::-1], strict=False))
    defaults |= function.__kwdefaults__ or {}
    return {name: value for name, value in defaults.items() if value is not None}


def written_members(cls: type) -> Iterator[tuple[str, Any]]:
    """Yield the methods and attributes in a class's own body, except generated ones."""
    for name, member in list(vars(cls).items()):
        if isinstance(member, staticmethod | classmethod):
            member = member.__func__
        elif isinstance(member, property):
            member = member.fget
        elif isinstance(member, cached_property):
            member = member.func
        if name.startswith("_") and (name.endswith("_") or name in _CLASS_MACHINERY):
            # dataclass and namedtuple compile their methods from strings, or bring their own.
            is_function = isinstance(member, FunctionType) and member.__module__ == cls.__module__
            if is_function and inspect.unwrap(member).__code__.co_filename != "<string>":
                yield name, member
        elif is_callable(member) or not hasattr(type(member), "__get__"):
            yield name, member
