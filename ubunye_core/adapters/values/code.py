"""The parts of a function, a class or a module that a value holds."""

import sys
from functools import partial
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from ubunye_core.adapters.values.attributes import stored_attributes
from ubunye_core.adapters.values.classes import class_name, public_name
from ubunye_core.adapters.values.parts import Parts, named_parts
from ubunye_core.inference.callables import closure_of, defaults_of
from ubunye_core.inference.functions import code_of
from ubunye_core.inference.origins import is_users_module


def code_parts(code: Any) -> Parts:
    cls = type(code)
    if issubclass(cls, type):
        return Parts("class", content=class_name(code))
    if issubclass(cls, ModuleType):
        name = stored_attributes(code).get("__name__")
        return Parts("module", content=str(name))
    if issubclass(cls, partial):
        return _function("partial", {"of": code.func, "args": code.args, "with": code.keywords})
    if cls is FunctionType:
        return _python_function(code)
    if cls in (MethodType, BuiltinFunctionType) and not _is_free(code.__self__):
        function = code.__func__ if cls is MethodType else code.__name__
        return _function("method", {"of": code.__self__, "function": function})
    if cls.__module__ in ("typing", "types") or cls is property:
        return Parts("type", content="" if cls is property else repr(code))
    wrapped = (getattr(code, name, None) for name in ("__wrapped__", "pyfunc", "py_func"))
    name = getattr(code, "__qualname__", None) or getattr(code, "__name__", "")
    held = {"of": next((found for found in wrapped if found is not None), None)}
    return _function(public_name(getattr(code, "__module__", None), name), held)


def _is_free(owner: object) -> bool:
    return owner is None or type(owner) is ModuleType or type(owner).__name__ == "PyCapsule"


def _python_function(function: FunctionType) -> Parts:
    module = function.__module__
    if is_users_module(module) or module not in sys.modules:
        return _function(code_of(function).digest, defaults_of(function) | closure_of(function))
    # A function that a library made for this value has its settings in its closure.
    is_made = "<locals>" in function.__qualname__
    held = closure_of(function) if is_made else {}
    return _function(public_name(module, function.__qualname__), held)


def _function(identity: str, held: dict[str, Any]) -> Parts:
    return named_parts("function", held, content=identity, inner_order="unseen")
