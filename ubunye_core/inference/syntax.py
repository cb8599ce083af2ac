"""A digest of a syntax tree that ignores comments, layout and the version of Python."""

import ast
from collections.abc import Sequence

from ubunye_core.model.digests import digest

_NOT_MEANING = {"ctx", "kind", "type_comment"}


def syntax_digest(nodes: Sequence[ast.AST]) -> str:
    # Not ast.dump, whose text changes between releases, and which recurses.
    words = []
    pending: list[object] = [list(nodes)]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            words.append(hex(item.value) if type(item.value) is int else ascii(item.value))
        elif isinstance(item, ast.AST):
            fields = {
                name: value
                for name, value in ast.iter_fields(item)
                if name not in _NOT_MEANING and value is not None and value != []
            }
            words.append(f"{type(item).__name__}({','.join(fields)})")
            pending.extend(fields.values())
        elif isinstance(item, list):
            words.append(f"[{len(item)}]")
            pending.extend(item)
        else:
            words.append(ascii(item))
    return digest(words)
