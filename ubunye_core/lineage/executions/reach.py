"""The variables, helpers and libraries that code reaches through the functions that it calls.

It looks only at code, never at the contents of data, so it is quick enough for every cell.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

from ubunye_core.inference import callables
from ubunye_core.inference.functions import code_of
from ubunye_core.inference.origins import is_users_module, sees_outside
from ubunye_core.inference.paths import Step, members
from ubunye_core.inference.usage import Usage
from ubunye_core.plugins.registry import integrations, is_watched, session_integration

# Of a helper module: all that it defines.
WHOLE = "*"
_MOST_MEMBERS, _DEEPEST = 50, 2
_CONFIGURES = re.compile(
    r"\.((re)?set(_\w+|err|locale|context)?|use|rc(Params|defaults)?|options|filterwarnings|simplefilter"
    r"|basicConfig|Config|register\w*|enable\w*|disable\w*|renderers|templates)(\.|$)|^sys\.path"
)
_READS_A_FILE = re.compile(r"\.(read|scan)_\w+$")
_READS_THE_STORE = re.compile(r"ubunye_core\.(.*\.)?(read_table|diff)")


@dataclass
class Reach:
    names: set[str] = field(default_factory=set)
    # The variables that the functions change or bind.
    changed: set[str] = field(default_factory=set)
    # A module of the user's own, and a name in it.
    helpers: set[tuple[str, str]] = field(default_factory=set)
    # For each variable, what it reaches that can read data which the log does not follow.
    outside: dict[str, str] = field(default_factory=dict)
    # The libraries' functions that read a file, each with the variable that reaches it.
    readers: dict[str, str] = field(default_factory=dict)
    # The values of those modules that their own functions change, as `module.name`.
    own_state: tuple[str, ...] = ()
    # It asks which files there are, as `glob` and `exists` do.
    looks_at_files: bool = False
    # It changes a library's settings, on which any later cell may depend.
    configures: bool = False
    uses_a_database: bool = False
    # The user's functions and classes that it reaches.
    code: list[Any] = field(default_factory=list)
    calls_own_code: bool = False
    changes_arguments: bool = False
    appends: set[str] = field(default_factory=set)


def reach(usage: Usage, namespace: Mapping[str, Any]) -> Reach:
    walk = _Walk(namespace)
    walk.found.looks_at_files = bool(usage.file_methods)
    for read, walk.bound in usage.reads.items():
        if read.imported:
            walk.start(read.path.name, sys.modules.get(read.path.name), read.path.steps)
        else:
            walk.start(read.path.name, namespace.get(read.path.name), read.path.steps)
    for name, steps in usage.mutated:
        value = namespace.get(name)
        module = value.__name__ if type(value) is ModuleType else None
        is_environment = any(step.key == "environ" for step in steps)
        walk.found.configures |= bool(module and not (is_users_module(module) or is_environment))
    return walk.found


class _Walk:
    def __init__(self, namespace: Mapping[str, Any]) -> None:
        self.found, self._namespace = Reach(), namespace
        self._seen: set[tuple[str, int]] = set()
        self._root = ""
        # What the cell has itself bound by the time that it makes the call.
        self.bound: frozenset[str] = frozenset()

    def start(self, name: str, value: object, steps: tuple[Step, ...]) -> None:
        self._root = name
        self._visit(value, steps)

    def _visit(self, value: Any, steps: tuple[Step, ...] = (), depth: int = 0) -> None:
        cls = type(value)
        if cls in (str, int, float, bool, type(None)):
            return
        if issubclass(cls, ModuleType):
            self._visit_module(value, steps)
        elif (self._root, id(value)) not in self._seen:
            self._seen.add((self._root, id(value)))
            if callables.is_callable(value):
                self._visit_code(value)
            elif is_watched(value) or session_integration(value):
                self.found.outside[self._root] = self._root
                self.found.uses_a_database = True
            elif depth < _DEEPEST:
                if is_users_module(cls.__module__):
                    self._visit(cls)
                if issubclass(cls, defaultdict):
                    self._visit(value.default_factory)
                for _, item in islice(members(value) or (), _MOST_MEMBERS):
                    self._visit(item, depth=depth + 1)

    def _visit_module(self, module: ModuleType, steps: tuple[Step, ...]) -> None:
        name, route = vars(module).get("__name__"), [str(s.key) for s in steps if s.is_attribute]
        if is_users_module(name):
            self.found.helpers.add((str(name), route[0] if route else WHOLE))
            self._visit(vars(module).get(route[0]) if route else None, steps[1:])
        else:
            self._note_library(".".join([str(name), *route]))

    def _visit_code(self, value: Any) -> None:
        module = getattr(value, "__module__", None) or type(value).__module__
        is_function = isinstance(value, FunctionType)
        if is_function and is_users_module(value.__globals__.get("__name__")):
            self._visit_function(value)
        elif isinstance(value, type) and is_users_module(module):
            for base in (base for base in value.__mro__ if is_users_module(base.__module__)):
                self.found.code.append(base)
                self.found.helpers.add((base.__module__, base.__qualname__.partition(".")[0]))
                for _, member in callables.written_members(base):
                    self._visit(member)
        elif (inner := callables.wrapped_by(value)) is not None:
            self._visit(inner)
        else:
            self._note_library(f"{module}.{value.__name__}")

    def _visit_function(self, function: FunctionType) -> None:
        code, scope, found = code_of(function), function.__globals__, self.found
        module, closure = str(scope.get("__name__")), callables.closure_of(function)
        found.calls_own_code = True
        found.code.append(function)
        found.looks_at_files |= bool(code.usage.file_methods)
        found.changes_arguments |= code.changes_an_argument
        found.appends |= code.usage.appends
        if scope is self._namespace:
            found.changed |= {path.name for path in code.usage.mutated} - closure.keys()
        else:
            found.own_state += tuple(f"{module}.{path.name}" for path in code.usage.mutated)
            found.helpers.add((module, function.__qualname__.partition(".")[0]))
        for read in code.usage.reads:
            name, steps = read.path
            if read.imported:
                self._visit(sys.modules.get(name), steps)
            elif name in closure:
                self._visit(closure[name], steps)
            elif name in scope:
                if scope is not self._namespace:
                    found.helpers.add((module, name))
                elif name not in self.bound:
                    found.names.add(name)
                self._visit(scope[name], steps)
        for default in callables.defaults_of(function).values():
            self._visit(default)

    def _note_library(self, dotted: str) -> None:
        self.found.configures |= bool(_CONFIGURES.search(dotted)) and not dotted.startswith(
            "builtins."
        )
        library = dotted.partition(".")[0]
        # A task records what it reads from a database. Nothing does so for a plain cell.
        is_database = any(i.library == library and i.watched_classes for i in integrations())
        self.found.uses_a_database |= is_database
        if sees_outside(dotted) or is_database or _READS_THE_STORE.fullmatch(dotted):
            self.found.outside.setdefault(self._root, dotted)
        elif _READS_A_FILE.search(dotted):
            self.found.readers[dotted] = self._root
