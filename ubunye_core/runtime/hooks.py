"""Patching the calls that integrations record, for as long as any task's body runs."""

import inspect
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, partial
from types import FrameType, FunctionType, ModuleType
from typing import Any

from ubunye_core.inference.origins import is_standard_file, is_users_file, is_users_module
from ubunye_core.model.logs import log_fault
from ubunye_core.plugins.integrations import Access, Calls, Integration
from ubunye_core.plugins.registry import integrations
from ubunye_core.runtime.patching import Call, ImportHook, find_members, patch_in_place, wrap


@dataclass(frozen=True)
class LibraryCall:
    """A call that the user's code is about to make."""

    integration: Integration
    access: Access
    # The name of the class, or "" for a function of a module.
    owner: str
    name: str
    # A native function with no signature has "0", "1" and so on, and then the keywords given.
    parameters: list[str]
    # None for a function of a module.
    receiver: Any
    # By name, and only those that differ from their defaults.
    arguments: dict[str, Any]
    raw: Call

    def look_inside(self) -> None:
        """Have the calls that the library makes for this one reported too."""
        _thread.is_inside = False

    def on(self, receiver: Any) -> Any:
        """Make the same call of a method on another receiver."""
        return getattr(receiver, self.name)(*self.raw.args[1:], **self.raw.kwargs)


# Called with a call's result, if it has one.
OnResult = Callable[[Any], None]
Observer = Callable[[LibraryCall], OnResult | None]

_lock = threading.RLock()
_observers: list[Observer] = []
_undo = ExitStack()
# For each library that has been patched, whether every patch succeeded.
_patched: dict[str, bool] = {}
_thread = threading.local()


@contextmanager
def watching(observer: Observer) -> Iterator[None]:
    try:
        with _lock:
            _observers.append(observer)
            if len(_observers) == 1:
                _install()
        yield
    finally:
        with _lock:
            _observers.remove(observer)
            if not _observers:
                _undo.close()


def failed_integrations() -> list[Integration]:
    """Return the integrations whose library is imported, but not fully patched."""
    recorded = {i.library: i for pairs in _by_module().values() for i, _ in pairs}
    with _lock:  # a run in another thread may be patching them anew
        failed = [name for name in recorded if sys.modules.get(name) and not _patched.get(name)]
    found = [recorded[name] for name in failed if not is_users_module(name)]
    # A connection's class may belong to the library's native part, such as `_duckdb`.
    return found + [i for i in integrations() if i.library[0] == "_" and i.library[1:] in failed]


@cache
def _by_module() -> dict[str, list[tuple[Integration, Calls]]]:
    found: dict[str, list[tuple[Integration, Calls]]] = {}
    for integration in integrations():
        for calls in (calls for calls in integration.calls if calls.is_recorded):
            found.setdefault(calls.module, []).append((integration, calls))
    return found


def _install() -> None:
    _patched.clear()
    for module in filter(None, map(sys.modules.get, _by_module())):
        _patch_module(module)
    # The body may be the first to import one.
    sys.meta_path.insert(0, finder := ImportHook(_by_module().__contains__, _patch_import))
    _undo.callback(sys.meta_path.remove, finder)


def _patch_import(module: ModuleType) -> None:
    with _lock:
        if _observers:  # the last run may have ended in another thread meanwhile
            _patch_module(module)


def _patch_module(module: ModuleType) -> None:
    for integration, calls in _by_module().get(module.__name__, ()):
        _patched.setdefault(integration.library, True)
        try:
            owner, names = find_members(module, calls.owner, calls.names)
            if not names:
                raise LookupError(f"{calls.owner} has no {calls.names}")
        except Exception:
            _note_failure(integration.library, calls.owner)
            continue
        for name in names:
            try:
                _patch(owner, name, integration, calls)
            except Exception:
                _note_failure(integration.library, name)


def _patch(owner: Any, name: str, integration: Integration, calls: Calls) -> None:
    if integration.hook:
        wrap(owner, name, integration.hook, _undo)
        return
    library = integration.library
    hook = partial(_Observation, integration, calls, name, os.getpid())
    if function := _own_function(owner, name, library):
        patch_in_place(function, hook, _undo)
        return
    member = inspect.unwrap(getattr(owner, name))
    code = getattr(member, "__code__", None)
    if not callable(member) or (code and is_users_file(code.co_filename)):
        raise TypeError(f"{name} is not a function of {library}")
    # Native, or a closure. A name that was bound to it before the task is not watched.
    wrap(owner, name, hook, _undo, as_caller=True)


def _note_failure(library: str, target: str) -> None:
    log_fault(f"patching {target}")
    _patched[library] = False


def _own_function(owner: Any, name: str, library: str) -> FunctionType | None:
    """Return the library's plain function, beneath any decorator, `partial` or user's override."""
    for holder in getattr(owner, "__mro__", [owner]):
        member: Any = vars(holder).get(name)
        if member is None:
            continue
        member = member.fget if isinstance(member, property) else member
        function = inspect.unwrap(member.func if isinstance(member, partial) else member)
        is_plain = isinstance(function, FunctionType) and not function.__closure__
        if is_plain and function.__globals__["__name__"].partition(".")[0] == library:
            return function  # type: ignore[no-any-return]
    return None


class _Observation:
    """Reports one call to the observers. A generator in its place would show in tracebacks."""

    def __init__(self, library: Integration, calls: Calls, name: str, pid: int, call: Call) -> None:
        self._call = call
        self._described: LibraryCall | None = None
        self._on_results: list[OnResult | None] = []
        # Series.to_csv calls DataFrame.to_csv, and a forked worker has no run to report to.
        self._was_inside = getattr(_thread, "is_inside", False)
        if self._was_inside or pid != os.getpid() or not _is_users(sys._getframe(2), library):
            return
        self._described = _describe(library, calls, name, call)

    def __enter__(self) -> None:
        _thread.is_inside = True
        try:
            if described := self._described:
                self._on_results = [observer(described) for observer in list(_observers)]
        except BaseException:
            _thread.is_inside = self._was_inside
            raise

    def __exit__(self, error_type: object, *error: object) -> None:
        _thread.is_inside = True
        try:
            for on_result in () if error_type else filter(None, self._on_results):
                on_result(self._call.result)
        finally:
            _thread.is_inside = self._was_inside


def _is_users(frame: FrameType | None, integration: Integration) -> bool:
    """Return whether the user's code made the call. A library's own cache is not an input."""
    wrappers = (*_passing_on(), *(integration.wrappers or [f"{integration.library}."]))
    while frame:
        path, module = frame.f_code.co_filename, f"{frame.f_globals.get('__name__')}."
        if module.startswith("concurrent."):  # a pool's thread does not show who gave it the work
            break
        # The guard calls DuckDB from a line of its own that has the caller's variables.
        is_guards = frame.f_code.co_names == ("_ubunye_call",)
        if not (is_guards or is_standard_file(path) or module.startswith(wrappers)):
            return is_users_file(path)
        frame = frame.f_back
    return True


@cache
def _passing_on() -> tuple[str, ...]:
    # A library that only computes has no files of its own. It passes a call on, as in `map`.
    return "ubunye_guard.", *(f"{i.library}." for i in integrations() if i.pure == i.library)


def _describe(integration: Integration, calls: Calls, name: str, call: Call) -> LibraryCall | None:
    owner = calls.owner.partition(":")[2]
    if call.signature is None:
        receiver, *values = call.args if owner and call.args else [None, *call.args]
        given = {str(at): value for at, value in enumerate(values)} | call.kwargs
        return LibraryCall(integration, calls.access, owner, name, [*given], receiver, given, call)
    try:
        given = dict(call.signature.bind(*call.args, **call.kwargs).arguments)
    except TypeError:
        return None  # the library is about to say so itself
    receiver, parameters = given.pop("self", None), call.signature.parameters
    for key, parameter in parameters.items():
        value, default = given.get(key), parameter.default
        if parameter.kind is parameter.VAR_KEYWORD:
            given |= given.pop(key, None) or {}
        elif type(value) is type(default) and value == default:
            given.pop(key, None)
    names = [key for key in parameters if key != "self"]
    return LibraryCall(integration, calls.access, owner, name, names, receiver, given, call)
