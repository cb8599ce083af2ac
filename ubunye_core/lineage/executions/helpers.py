"""The user's own modules: the text that the kernel has loaded, against the text on disk."""

import ast
import sys
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import FunctionType, ModuleType

from ubunye_core.inference.origins import is_users_file
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.lineage.executions.reach import WHOLE
from ubunye_core.model.dependencies import reachable
from ubunye_core.sources.disk import Stamp, stamp_of


@dataclass
class _Loaded:
    path: str
    text: bytes
    stamp: Stamp | None
    # A reload replaces the module's spec, and `%autoreload` may replace only its functions' code.
    parts: list[object]


class Helpers:
    def __init__(self) -> None:
        self._loaded: dict[str, _Loaded] = {}
        self._seen: set[str] = set()

    def look(self) -> None:
        """Note the text of each module that has been imported or reloaded since the last look."""
        new = sys.modules.keys() - self._seen
        self._seen |= new
        edited = (name for name, was in self._loaded.items() if stamp_of(was.path) != was.stamp)
        for name in [*new - {"__main__"}, *edited]:
            # A lazy module would import itself if it were asked for an attribute.
            if type(module := sys.modules.get(name)) is not ModuleType:
                continue
            path, was = vars(module).get("__file__"), self._loaded.get(name)
            if isinstance(path, str) and path.endswith(".py") and is_users_file(path):
                parts = _parts(module)
                if not was or list(map(id, was.parts)) != list(map(id, parts)):
                    self._loaded[name] = _Loaded(path, _read(path), stamp_of(path), parts)

    def path(self, module: str) -> str:
        return self._loaded[module].path

    def loaded(self, module: str, name: str) -> str | None:
        """Return the digest of the code behind a name, as the kernel has it."""
        return _digest(was.text, name) if (was := self._loaded.get(module)) else None

    def on_disk(self, module: str, name: str) -> str | None:
        was = self._loaded.get(module)
        if was and stamp_of(was.path) != was.stamp:
            return _digest(_read(was.path), name)
        return self.loaded(module, name)


def _parts(module: ModuleType) -> list[object]:
    values = list(vars(module).values())
    classes = (v for v in values if type(v) is type and v.__module__ == module.__name__)
    values += [member for cls in classes for member in vars(cls).values()]
    return [module.__spec__, *(v.__code__ for v in values if type(v) is FunctionType)]


def _read(path: str) -> bytes:
    with suppress(OSError):
        return Path(path).read_bytes()
    return b""


@lru_cache(maxsize=4096)
def _digest(text: bytes, name: str) -> str:
    """Return the digest of the statements that set the name, or a name that those mention."""
    statements = _statements(text)

    def mentioned(name: str) -> set[str]:
        return {other for _, sets, names in statements if name in sets for other in names}

    needed = reachable([name, WHOLE], mentioned)
    return " ".join(code for code, sets, _ in statements if name == WHOLE or sets & needed)


@lru_cache(maxsize=64)
def _statements(text: bytes) -> list[tuple[str, set[str], set[str]]]:
    """Return each statement's digest, the names that it sets, and those that it mentions."""
    try:
        body = ast.parse(text).body
    except (SyntaxError, ValueError):
        return [("invalid", {WHOLE}, set())]
    found = []
    for statement in body:
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        if is_text or (isinstance(statement, ast.If) and "__name__" in ast.dump(statement.test)):
            continue
        usage = block_usage([statement])
        # One that sets no name may affect any.
        sets = usage.maybe_bound | {path.name for path in usage.mutated} or {WHOLE}
        names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        found.append((syntax_digest([statement])[-16:], sets, names))
    return found
