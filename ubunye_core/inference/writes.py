"""Finding in code the calls that write, by what the integrations declare."""

import ast
import re
from collections.abc import Sequence
from functools import cache

from ubunye_core.plugins.registry import integrations

_INSERT = re.compile(r"(?i)\binsert\s+into\b")


def unseen_write(call: ast.Call) -> str | None:
    """Return a name for the call, if it writes data that no receipt records."""
    callee = _dotted(call.func)
    return next((found[1] for pattern in _unrecorded() if (found := pattern.search(callee))), None)


def unseen_append(call: ast.Call, write: str | None) -> str | None:
    """Return a name for the call, if it adds to a file or a table and no receipt records that."""
    name = _dotted(call.func).rpartition(".")[2]
    if write and "append" in _constants(call):
        return name
    if name.startswith(("execute", "sql")) and any(map(_INSERT.search, texts_in(_arguments(call)))):
        return "INSERT"
    is_shell = name in ("system", "getoutput", "run_cell_magic")
    return ">>" if is_shell and any(">>" in text for text in texts_in(_arguments(call))) else None


@cache
def _unrecorded() -> list[re.Pattern[str]]:
    found = (c.in_code.replace("{names}", c.names) for i in integrations() for c in i.calls)
    return [re.compile(pattern) for pattern in dict.fromkeys(found) if pattern]


def _dotted(node: ast.expr) -> str:
    """Return the names along a chain of calls: `a.b(1)[0].c` gives `a.b.c`."""
    names = []
    while isinstance(node, ast.Attribute | ast.Call | ast.Subscript):
        names += [node.attr] if isinstance(node, ast.Attribute) else []
        node = node.func if isinstance(node, ast.Call) else node.value
    return ".".join([getattr(node, "id", ""), *reversed(names)])


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _constants(call: ast.Call) -> list[str]:
    return [str(given.value) for given in _arguments(call) if isinstance(given, ast.Constant)]


def texts_in(nodes: Sequence[ast.expr]) -> list[str]:
    parts = (part for node in nodes for part in ast.walk(node))
    return [p.value for p in parts if isinstance(p, ast.Constant) and isinstance(p.value, str)]
