"""Collecting what code depends on: inputs, functions, parameters, libraries, untracked values."""

import builtins
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import resolve_name
from types import FunctionType, ModuleType
from typing import Any

from ubunye_core.inference import callables, paths
from ubunye_core.inference.functions import code_of
from ubunye_core.inference.literals import DIGEST_MARK, TooLargeError, literal_text
from ubunye_core.inference.origins import is_users_file, is_users_module, sees_outside
from ubunye_core.inference.paths import DEEPEST, MOST_ITEMS, Found, Path, Step
from ubunye_core.inference.usage import QUERY_VARIABLE, SQL_TABLE, Read, Usage
from ubunye_core.model.dependencies import Dependencies, Parameter
from ubunye_core.model.digests import digest
from ubunye_core.model.redaction import HIDDEN, is_secret, redacted, without_credentials
from ubunye_core.plugins.registry import (
    adapter_of,
    find_adapter,
    fingerprint,
    has_adapter,
    is_handle,
    is_watched,
    session_integration,
)

_LONGEST_SHOWN = 60
_OUTSIDE = "can read data that is not recorded"


@dataclass(frozen=True)
class _Scope:
    names: Mapping[str, Any]
    # What its labels start with: the module's name, or nothing in the task's own namespace.
    prefix: str = ""
    closure: Mapping[str, Any] = field(default_factory=dict)
    owner: str = ""


@dataclass
class _Walk:
    """The state of a walk through the contents of one variable."""

    label: str
    budget: int = MOST_ITEMS
    # It holds a plain value, so it is a parameter.
    is_parameter: bool = False
    # What it holds that has state and no text, such as a model.
    objects: list[Any] = field(default_factory=list)
    # The full text of each secret that its description leaves out.
    hidden: list[str] = field(default_factory=list)

    def hide(self, text: str) -> str:
        if (shared := without_credentials(text)) != text:
            self.hidden.append(text)
        return shared


class DependencyCollector:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self.dependencies = Dependencies()
        # Frames, arrays and objects. Plain values are parameters.
        self.inputs: dict[str, Any] = {}
        # The paths from the namespace that are read, and those that are surely changed in place.
        self.read_paths: list[Path] = []
        self.mutated: list[Path] = []
        self._namespace = namespace
        self._seen: set[object] = set()
        self._bound: frozenset[str] = frozenset()
        self._imports: list[tuple[Path, str | None]] = []

    def add_block(self, usage: Usage) -> None:
        self._add_usage(usage, _Scope(self._namespace), is_block=True)

    def add_imports(self) -> None:
        """Add the modules that the code itself imports. Call it after the code has run."""
        while self._imports:
            path, package = self._imports.pop()
            with suppress(ImportError, KeyError):
                name = resolve_name(path.name, package)
                self._add_found(paths.follow(name, sys.modules[name], path.steps))

    def add_value(self, label: str, value: object, name: str = "") -> None:
        """Add a value and all that it reaches. A `name` such as `password` makes it a secret."""
        if (label, id(value)) in self._seen:
            return
        self._seen.add((label, id(value)))
        if (frames := paths.frames_in(label, value)) is None or adapter_of(value).kind == "array":
            self.dependencies.libraries.add(str(type(value).__module__).partition(".")[0])
            self.inputs[label] = value
            return
        self.inputs |= frames
        walk = _Walk(label)
        try:
            text = self._describe(value, walk, 0)
        except TooLargeError:
            walk.objects.append(value)
        if walk.objects:
            if is_secret(name, value):
                self.dependencies.untracked[label] = "its name marks it as a secret"
            else:  # a bound method is a handle, and stands for its object
                self.inputs[label] = walk.objects if is_handle(value) else value
            return
        is_secret_itself = walk.is_parameter and is_secret(name, value)
        if walk.hidden or is_secret_itself:
            self.dependencies.hidden[label] = digest([text, walk.hidden])
        if walk.is_parameter and not is_secret_itself:
            is_short = len(text) <= _LONGEST_SHOWN and DIGEST_MARK not in text
            shown = redacted(text) if is_short else None
            self.dependencies.parameters[label] = Parameter(digest(text), shown)

    # Resolving the names that code reads

    def _add_usage(self, usage: Usage, scope: _Scope, is_block: bool = False) -> None:
        for method in usage.file_methods:
            self.dependencies.untracked[f".{method}()"] = _OUTSIDE
        self.dependencies.unseen_writes |= usage.unseen_writes
        self.dependencies.appends |= usage.appends
        if not scope.prefix:
            self.mutated += [path for path in usage.mutated if path.name not in scope.closure]
        for read, bound in usage.reads.items():
            if is_block:
                # A function sees what the block has bound by the time it is called.
                self._bound = bound
            if read.imported:
                self._imports.append((read.path, scope.names.get("__package__")))
            else:
                self._add_read(read, scope, usage)

    def _add_read(self, read: Read, scope: _Scope, usage: Usage) -> None:
        name, steps = read.path
        if name == "get_ipython":  # what every %magic and !command is turned into
            self.dependencies.untracked["magics and shell commands"] = _OUTSIDE
            return
        if read.in_sql_of and session_integration(scope.names.get(read.in_sql_of)):
            return  # a session's SQL names tables and views, never variables
        if name in scope.closure:
            label, value = f"{scope.owner}.{name}", scope.closure[name]
        elif not scope.prefix and name in self._bound:
            return
        elif name in scope.names:
            label, value = scope.prefix + name, scope.names[name]
        else:
            if name in vars(builtins) and read.in_sql_of is None:
                self._add_library(f"builtins.{name}", name)
            return
        found = paths.follow(label, value, steps)
        # Assigning to a container's key or an object's field reads nothing from it.
        assigned = not found.rest or (len(found.rest) == 1 and paths.members(found.value))
        if (read.stored and assigned) or (read.in_sql_of is not None and not has_adapter(value)):
            return
        if label == name:
            self.read_paths.append(read.path)
        # Any key along the way can mark it as a secret, as in `config["token"]`.
        keys = [step.key for step in steps[: len(steps) - len(found.rest)]]
        self._add_found(found, " ".join(map(str, [name, *keys])))
        if found.rest and found.rest[0].is_attribute and (adapter := find_adapter(found.value)):
            for key in {str(found.rest[0].key)}.intersection(adapter.unhashed_attributes):
                self.add_value(f"{found.label}.{key}", getattr(found.value, key))
        text = found.value if type(found.value) is str else ""
        for variable in QUERY_VARIABLE.findall(text) if usage.has_query else ():
            self._add_read(Read(Path(variable)), scope, Usage())
        for runner in sorted(usage.sql_runners):
            for table in SQL_TABLE.findall(text):
                self._add_read(Read(Path(table), in_sql_of=runner), scope, Usage())

    def _add_found(self, found: Found, name: str = "") -> None:
        session = session_integration(found.value) if found.rest else None
        if issubclass(type(found.value), ModuleType) and not is_users_module(found.value.__name__):
            route = [str(step.key) for step in found.rest if step.is_attribute]
            dotted, label = (".".join([top, *route]) for top in (found.value.__name__, found.label))
            self._add_library(dotted, label)
        elif session and found.rest[0].key in session.session_attributes:
            self.dependencies.libraries.add(session.library)
        else:
            self.add_value(found.label, found.value, name or found.label)

    def _add_library(self, dotted: str, label: str) -> None:
        self.dependencies.libraries.add(dotted.partition(".")[0])
        if sees_outside(dotted):
            self.dependencies.untracked[label] = _OUTSIDE

    # Describing a value as text, and following the code in it

    def _describe(self, value: Any, walk: _Walk, depth: int) -> str:
        walk.budget -= 1
        if walk.budget < 0 or depth > DEEPEST:
            raise TooLargeError(f"more than {MOST_ITEMS:,} items, or {DEEPEST} levels deep")
        if has_adapter(value):
            return "frame"
        if (text := literal_text(value, walk.hide)) is not None:
            walk.is_parameter = True
            walk.budget -= len(text) // 100
            return text
        cls = type(value)
        if callables.is_callable(value) or issubclass(cls, ModuleType):
            return self._describe_code(value, walk, depth)
        if cls in (set, frozenset):
            walk.is_parameter = True
            first_hidden = len(walk.hidden)
            parts = sorted(self._describe(item, walk, depth + 1) for item in value)
            walk.hidden[first_hidden:] = sorted(walk.hidden[first_hidden:])
            return f"{{{', '.join(parts)}}}"
        if is_users_module(cls.__module__):
            self._add_class(cls)
        if (items := paths.members(value)) is None or _has_library_base(cls):
            self.dependencies.libraries.add(str(cls.__module__).partition(".")[0])
            if not is_handle(value):
                walk.objects.append(value)
            elif not is_watched(value) and fingerprint(value).holds_handle:
                why = f"{cls.__name__} objects have no fingerprint"
                self.dependencies.untracked[walk.label] = why
            return cls.__name__
        keyed = not issubclass(cls, list | tuple)
        parts = [self._describe_member(step, item, keyed, walk, depth) for step, item in items]
        # The order of a list of functions matters, and so does being empty.
        walk.is_parameter |= not parts or not all(part.endswith("frame") for part in parts)
        return f"{{{', '.join(parts)}}}" if keyed else f"[{', '.join(parts)}]"

    def _describe_member(self, step: Step, item: Any, keyed: bool, walk: _Walk, depth: int) -> str:
        if not keyed:
            return self._describe(item, walk, depth + 1)
        was_parameter = walk.is_parameter
        key = self._describe(step.key, walk, depth + 1)
        walk.is_parameter = was_parameter
        if isinstance(step.key, str) and not has_adapter(item) and is_secret(step.key, item):
            walk.hidden.append(self._describe(item, walk, depth + 1))
            walk.is_parameter = was_parameter
            return f"{key}: {HIDDEN}"
        return f"{key}: {self._describe(item, walk, depth + 1)}"

    def _describe_code(self, value: Any, walk: _Walk, depth: int) -> str:
        label = walk.label
        if isinstance(value, ModuleType):
            self._add_module(value, label)
        elif isinstance(value, FunctionType) and self._is_users(value):
            self._add_function(value, label)
            if value.__name__ == "<lambda>":
                return DIGEST_MARK + code_of(value).digest
        elif isinstance(value, type) and is_users_module(value.__module__):
            self._add_class(value)
        elif (inner := callables.wrapped_by(value)) is not None:
            return self._describe(inner, walk, depth + 1)
        else:
            module = getattr(value, "__module__", None) or type(value).__module__
            self._add_library(f"{module}.{value.__name__}", label)
            # Under another name, as in `summarise = np.mean`, it is a parameter.
            walk.is_parameter |= label.rpartition(".")[2] != value.__name__
        return str(value.__name__)

    def _is_users(self, function: FunctionType) -> bool:
        return function.__globals__ is self._namespace or (
            is_users_file(function.__code__.co_filename)
            and is_users_module(function.__globals__.get("__name__"))
        )

    def _first_time(self, code: object) -> bool:
        seen = id(code) in self._seen
        self._seen.add(id(code))
        return not seen

    def _add_function(self, function: FunctionType, label: str) -> None:
        code = code_of(function)
        self.dependencies.code.setdefault(label, set()).add(code.digest)
        if code.text:
            self.dependencies.sources[f"{label} {code.digest[-8:]}"] = code.text
        if not self._first_time(function):
            return
        module = function.__globals__.get("__name__")
        prefix = "" if module == self._namespace.get("__name__") else f"{module}."
        scope = _Scope(function.__globals__, prefix, callables.closure_of(function), label)
        self._add_usage(code.usage, scope)
        for name, default in callables.defaults_of(function).items():
            self.add_value(f"{label}.{name}", default, name)

    def _add_class(self, cls: type) -> None:
        for base in cls.__mro__:
            if not is_users_module(base.__module__):
                self.dependencies.libraries.add(str(base.__module__).partition(".")[0])
            elif self._first_time(base):
                parents = [parent.__name__ for parent in base.__bases__]
                self.dependencies.code.setdefault(base.__name__, set()).add(digest(parents))
                for name, member in callables.written_members(base):
                    self.add_value(f"{base.__name__}.{name}", member, name)

    def _add_module(self, module: ModuleType, label: str) -> None:
        if not is_users_module(module.__name__):
            self._add_library(module.__name__, label)
        elif self._first_time(module):
            for name, value in list(vars(module).items()):
                if not name.startswith("__"):
                    self.add_value(f"{module.__name__}.{name}", value, name)


def parameter_digest(label: str, value: object, namespace: Mapping[str, Any]) -> str | None:
    """Return the digest that code which reads the value has among its parameters, if any."""
    (collector := DependencyCollector(namespace)).add_value(label, value, label)
    parameter = collector.dependencies.parameters.get(label)
    return parameter.digest if parameter else None


def _has_library_base(cls: type) -> bool:
    """Return whether it extends a library's class, which may keep state outside its fields."""
    plain = ("builtins", "abc", "collections", "types", "typing", "pydantic.main")
    return not all(b.__module__ in plain or is_users_module(b.__module__) for b in cls.__mro__)
