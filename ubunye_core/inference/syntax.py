"""A digest of a syntax tree that ignores comments, layout and the version of Python."""

import ast
from collections.abc import Sequence

from ubunye_core.model.digests import digest

_IGNORED_FIELDS = {"ctx", "kind", "type_comment"}


def syntax_digest(nodes: Sequence[ast.AST]) -> str:
    # Not ast.dump, whose text changes between releases, and which recurses.
    tokens = []
    pending: list[object] = [list(nodes)]
    while pending:
        item = pending.pop()
        if isinstance(item, ast.Constant):
            tokens.append(hex(item.value) if type(item.value) is int else ascii(item.value))
        elif isinstance(item, ast.AST):
            fields = {
                name: value
                for name, value in ast.iter_fields(item)
                if name not in _IGNORED_FIELDS and value is not None and value != []
            }
            tokens.append(f"{type(item).__name__}({','.join(fields)})")
            pending.extend(fields.values())
        elif isinstance(item, list):
            tokens.append(f"[{len(item)}]")
            pending.extend(item)
        else:
            tokens.append(ascii(item))
    return digest(tokens)
