"""The one patcher: it runs a hook around a library's function, or after a module's import.

The gate's guard takes a copy of this file, so it may import only the standard library.
"""

import gc
import inspect
import re
import sys
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial, wraps
from importlib.machinery import ModuleSpec
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any


@dataclass
class Call:
    # None for a native function whose signature cannot be read.
    signature: inspect.Signature | None
    # A hook may change these before the function gets them.
    args: list[Any]
    kwargs: dict[str, Any]
    result: Any = None
    is_answered: bool = False

    def answer(self, result: Any) -> None:
        """Have the call return this, without running the function. It must not be async."""
        self.result, self.is_answered = result, True


# The function runs inside the context that its hook returns.
Hook = Callable[[Call], AbstractContextManager[object]]


def find_members(module: ModuleType, owner: str, pattern: str) -> tuple[Any, list[str]]:
    """Return the module or class that `module:Class` names, and its members that match."""
    found = getattr(module, name, None) if (name := owner.partition(":")[2]) else module
    return found, list(_matching(found, pattern, len(vars(found)))) if found else []


@lru_cache(maxsize=256)
def _matching(owner: Any, pattern: str, size: int) -> list[str]:
    """List the members anew only if their number has changed."""
    return list(filter(re.compile(pattern).fullmatch, dir(owner)))


def set_attribute(owner: Any, name: str, value: object) -> None:
    try:
        setattr(owner, name, value)
    except TypeError:
        # A class from C or Cython. Its dictionary can be changed, if Python is then told.
        import ctypes

        gc.get_referents(vars(owner))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def _remove_attribute(owner: Any, name: str) -> None:
    try:
        delattr(owner, name)
    except TypeError:
        import ctypes

        del gc.get_referents(vars(owner))[0][name]
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))


def wrap(
    owner: Any, name: str, hook: Hook, undo: ExitStack | None = None, as_caller: bool = False
) -> None:
    """Replace a function or a method with a wrapper. Do nothing if the owner has no such one.

    With `as_caller`, the function sees the caller's variables and line, and not the wrapper's.
    """
    member = vars(owner).get(name) or inspect.getattr_static(owner, name, None)
    if isinstance(member, classmethod | staticmethod):
        wrapper = type(member)(_wrapper(member.__func__, hook, as_caller))
    elif member is not None and callable(function := getattr(owner, name)):
        wrapper = _wrapper(function, hook, as_caller)
    else:
        return
    if undo and name in vars(owner):
        undo.callback(set_attribute, owner, name, member)
    elif undo:
        undo.callback(_remove_attribute, owner, name)
    set_attribute(owner, name, wrapper)


def _wrapper(function: Any, hook: Hook, as_caller: bool) -> Any:
    # A method from pybind11 cannot be hashed.
    signature, is_async = _facts(function) if isinstance(function, Hashable) else (None, False)

    def plain(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        with hook(call := Call(signature, [*args], kwargs)):
            if call.is_answered:
                return call.result
            work = partial(function, *call.args, **call.kwargs)
            if not (as_caller and (caller := sys._getframe().f_back)):
                call.result = work()
                return call.result
            place = caller.f_code.co_filename, caller.f_lineno or 1
            try:
                call.result = eval(_call_at(*place), caller.f_globals, _Variables(caller, work))
            except BaseException as error:
                # Leave the traceback as it would be without these two frames.
                inner = error.__traceback__ and error.__traceback__.tb_next
                error.__traceback__ = inner and inner.tb_next
                raise
        return call.result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        with hook(call := Call(signature, [*args], kwargs)):
            call.result = await function(*call.args, **call.kwargs)
        return call.result

    return wraps(function)(awaited if is_async else plain)


# Each task patches anew, and reading a native function's signature is slow.
@lru_cache(maxsize=1024)
def _facts(function: Any) -> tuple[inspect.Signature | None, bool]:
    """Return its signature if it has one, and whether it is a coroutine function."""
    with suppress(ValueError, TypeError):
        return inspect.signature(function), inspect.iscoroutinefunction(function)
    return None, False


_WORK = "_ubunye_work"


@lru_cache(maxsize=256)
def _call_at(file: str, line: int) -> CodeType:
    return compile(f"{_WORK}()", file, "eval").replace(co_firstlineno=line)


class _Variables(Mapping[str, Any]):
    """A frame's variables, in which DuckDB looks for tables. They are read only on demand,
    because Python then keeps a copy of them alive."""

    def __init__(self, frame: FrameType, work: Callable[[], object]) -> None:
        self._frame, self._work = frame, work

    def __getitem__(self, name: str) -> Any:
        return self._work if name == _WORK else self._frame.f_locals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._frame.f_locals))

    def __len__(self) -> int:
        return len(self._frame.f_locals)


def patch_in_place(function: FunctionType, hook: Hook, undo: ExitStack) -> None:
    """Swap the code of a function that has no closure, so that it keeps its identity.

    A wrapper would miss `from pandas import read_csv`, and break the pickling of a reader.
    """
    code, keyword_defaults = function.__code__, function.__kwdefaults__
    signature = _facts(function)[0]
    original = FunctionType(code, function.__globals__, code.co_name, function.__defaults__)
    original.__kwdefaults__, original.__qualname__ = keyword_defaults, function.__qualname__

    def restore() -> None:
        function.__code__, function.__kwdefaults__ = code, keyword_defaults
        vars(function).pop("__signature__", None)

    undo.callback(restore)
    patch = (original, hook, partial(Call, signature))
    function.__kwdefaults__ = (keyword_defaults or {}) | {"_ubunye_patch": patch}
    vars(function)["__signature__"] = signature
    # With the library's own file name, its warnings still point at the user's line.
    function.__code__ = _stub_in(code.co_filename, code.co_name)


@cache
def _stub_in(file: str, name: str) -> CodeType:
    return _stub.__code__.replace(co_filename=file, co_name=name)


def _stub(*args: Any, _ubunye_patch: Any, **kwargs: Any) -> Any:
    # This runs with the library's globals, so it can use none of this module's names.
    __tracebackhide__ = True
    original, hook, new_call = _ubunye_patch
    with hook(call := new_call([*args], kwargs)):
        if call.is_answered:
            return call.result
        try:
            call.result = original(*call.args, **call.kwargs)
        except BaseException as error:
            # Leave the traceback as it would be without this frame.
            error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
            raise
    return call.result


class ImportHook:
    """While it is on `sys.meta_path`, it calls `loaded` with each wanted module, once imported."""

    def __init__(self, wants: Callable[[str], bool], loaded: Callable[[ModuleType], None]) -> None:
        self._wants, self.loaded = wants, loaded

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        finders = sys.meta_path[sys.meta_path.index(self) + 1 :] if self._wants(name) else ()
        specs = (f.find_spec(name, path, target) for f in finders if hasattr(f, "find_spec"))
        if (spec := next(filter(None, specs), None)) and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec.loader, self)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any, hook: ImportHook) -> None:
        self._loader, self._hook = loader, hook

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        # Libraries choose how to read a package's files by the class of its loader.
        if spec := getattr(module, "__spec__", None):
            spec.loader = self._loader
        if getattr(module, "__loader__", None) is self:
            module.__loader__ = self._loader
        self._loader.exec_module(module)
        if self._hook in sys.meta_path:
            self._hook.loaded(module)
