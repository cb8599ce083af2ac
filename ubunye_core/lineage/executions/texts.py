"""The texts that a cell is about to hand to calls, worked out without running it.

Native code and other programs open a file with no event, so these say which files to look at.
"""

import ast
import os
import re
from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import Any

_LONGEST_TEXT, _MOST_WORDS = 8192, 200
_WORD = re.compile(r"""[^\s"'<>|;&=(),]+""")
# The path that these give is made of their arguments.
_JOINING = {"Path", "PurePath", "join", "joinpath", "str", "fspath"}
# The text that these are given is a command or a query, which may name files.
_RUNNING = {"system", "getoutput", "run_cell_magic", "run_line_magic", "run", "sql", "execute"}


def handed_texts(nodes: Sequence[ast.Assign | ast.Call], namespace: Mapping[str, Any]) -> list[str]:
    """`nodes` are a cell's assignments and calls, in the order of its text."""
    own: dict[str, str | None] = {}
    found, names = list[str](), ChainMap[str, Any](own, namespace)  # type: ignore[arg-type]
    for node in nodes:
        if isinstance(node, ast.Assign):
            text = _text(node.value, names)
            own |= {target.id: text for target in node.targets if isinstance(target, ast.Name)}
        elif (name := called(node)) not in _JOINING:
            texts = list(filter(None, (_text(part, names) for part in _parts(node))))
            found += _WORD.findall(" ".join(texts))[:_MOST_WORDS] if name in _RUNNING else texts
    return found


def _parts(call: ast.Call) -> Iterator[ast.expr]:
    if isinstance(call.func, ast.Attribute):
        yield call.func.value
    for given in (*call.args, *(keyword.value for keyword in call.keywords)):
        yield from given.elts if isinstance(given, ast.List | ast.Tuple) else [given]


def called(call: ast.Call) -> str:
    return getattr(call.func, "attr", getattr(call.func, "id", ""))


def _text(node: ast.expr, names: Mapping[str, Any], depth: int = 0) -> str | None:
    def each(parts: Iterable[ast.expr]) -> list[str] | None:
        texts = [_text(part, names, depth + 1) if depth < 20 else None for part in parts]
        return None if None in texts or not texts else list(filter(None, texts))

    value: object = None
    match node:
        case ast.Constant():
            value = node.value
        case ast.Name(name):
            value = names.get(name)
        case ast.FormattedValue(inner, -1, None):
            value = _text(inner, names, depth + 1)
        case ast.JoinedStr(parts) if texts := each(parts):
            value = "".join(texts)
        case ast.BinOp(left, ast.Add() | ast.Div() as sign, right) if texts := each([left, right]):
            value = "".join(texts) if isinstance(sign, ast.Add) else os.path.join(*texts)
        case ast.Call(func, parts) if called(node) in _JOINING:
            holder = [func.value] if called(node) == "joinpath" and hasattr(func, "value") else []
            value = (texts := each([*holder, *parts])) and os.path.join(*texts)
    is_plain = type(value) is str or issubclass(type(value), PurePath)
    is_small = type(value) is int and depth > 0 and value.bit_length() < 64
    return text if (is_plain or is_small) and len(text := str(value)) <= _LONGEST_TEXT else None
