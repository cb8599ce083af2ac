"""The statements of a cell that set the process up, and so may change what any later cell does."""

import ast
from collections.abc import Mapping, Sequence

from ubunye_core.inference.paths import path_of
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.model.receipt import IMPORTED

# What these set up is a figure, which is an output, or its style, which does not count.
_WITHOUT_EFFECT = ("IPython", "logging", "matplotlib", "pylab", "seaborn", "time", "warnings")


def imports_in(statements: Sequence[ast.stmt]) -> dict[str, str]:
    """Return the full name of what each top-level import binds."""
    found = {}
    for node in statements:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if isinstance(node, ast.ImportFrom):
                origin = f"{node.module or ''}.{alias.name}"
                found[origin if alias.name == "*" else alias.asname or alias.name] = origin
            else:
                top = alias.name.partition(".")[0]
                found[alias.asname or top] = alias.name if alias.asname else top
    return found


def setup_in(statements: Sequence[ast.stmt], imported: Mapping[str, str]) -> dict[str, str]:
    """Return a cell's imports, and a digest of each setting, such as `pd.set_option(...)`.

    `imported` has the imports of the whole notebook.
    """
    settings: dict[str, list[ast.stmt]] = {}
    for node in statements:
        match node:
            case ast.Expr(ast.Call(target)) | ast.Assign(
                [ast.Attribute() | ast.Subscript() as target]
            ):
                path = path_of(target)[0]
            case _:
                continue
        reads = {read.path.name for read in block_usage([node]).reads}
        if path and reads <= imported.keys() and path.name in imported:
            route = [imported[path.name], *(str(s.key) for s in path.steps if s.is_attribute)]
            if not route[0].startswith(_WITHOUT_EFFECT):
                settings.setdefault(".".join(route), []).append(node)
    digests = {name: syntax_digest(nodes)[-16:] for name, nodes in settings.items()}
    return {IMPORTED + name: origin for name, origin in imports_in(statements).items()} | digests
