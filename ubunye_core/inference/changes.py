"""The variables that code may change in place, where no assignment to them shows it."""

import ast
from collections.abc import Iterator, Sequence

from ubunye_core.inference.paths import path_of
from ubunye_core.inference.usage import FunctionNode, block_usage

# The methods with which lists, sets, dicts and arrays change themselves, besides those of `usage`.
_METHODS = {"add", "clear", "discard", "fill", "popitem", "put", "remove", "resize", "reverse"}
_METHODS |= {"sort", "appendleft", "popleft", "subtract", "difference_update"}
# These change their first argument.
_FUNCTIONS = {"shuffle", "fill_diagonal", "put", "putmask", "copyto", "place", "setattr", "delattr"}
_FUNCTIONS |= {"heappush", "heappop", "heapify", "insort"}
# A loop over these gives the very objects that they were given.
_PASSING_ON = {"enumerate", "items", "reversed", "sorted", "values", "zip"}


def possibly_changed(statements: Sequence[ast.stmt]) -> set[str]:
    """Return the variables that are changed by a call, or through another name for them."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    found = {name for node in nodes for name in _changed_by(node)}
    defined = {
        n.name for n in statements if isinstance(n, ast.FunctionDef) and changes_an_argument(n)
    }
    calls = (n for n in nodes if isinstance(n, ast.Call) and getattr(n.func, "id", "") in defined)
    found |= {root for call in calls for given in call.args for root in _roots(given)}
    changed = found | {path.name for path in block_usage(statements).mutated}
    changed |= {name for n in nodes if isinstance(n, ast.AugAssign) for name in _roots(n.target)}
    # Last first, so that a name for a name is followed.
    for node in sorted(nodes, key=lambda node: -getattr(node, "lineno", 0)):
        match node:
            case ast.For(target, source) | ast.Assign([target], source):
                if isinstance(target, ast.Name | ast.Tuple) and changed & set(_roots(target)):
                    found |= (sources := set(_roots(source)))
                    changed |= sources
    return found


def changes_an_argument(function: FunctionNode) -> bool:
    body: Sequence[ast.stmt] = (
        [ast.Expr(function.body)] if isinstance(function, ast.Lambda) else function.body
    )
    usage = block_usage(body)
    arguments = {node.arg for node in ast.walk(function.args) if isinstance(node, ast.arg)}
    changed = possibly_changed(body) | {path.name for path in usage.mutated}
    added_to = (n.target for part in body for n in ast.walk(part) if isinstance(n, ast.AugAssign))
    changed |= {name for target in added_to for name in _roots(target)}
    # After `df = df.copy()`, a change is to the copy.
    copies = (part for part in body if isinstance(part, ast.Assign) and _is_copy(part.value))
    copied = block_usage(list(copies)).bound
    return bool((changed & arguments) - copied - {"self", "cls"})


def _is_copy(node: ast.expr) -> bool:
    return getattr(getattr(node, "func", None), "attr", "") in ("copy", "deepcopy")


def _changed_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Call):
        name = getattr(node.func, "attr", getattr(node.func, "id", ""))
        changed = [keyword.value for keyword in node.keywords if keyword.arg == "out"]
        changed += node.args[:1] if name in _FUNCTIONS else []
        changed += [node.func] if name in _METHODS and isinstance(node.func, ast.Attribute) else []
        yield from (root for part in changed for root in _roots(part))


def _roots(node: ast.expr) -> Iterator[str]:
    """Yield the variables that hold the very object which this expression gives, or its items."""
    match node:
        case ast.Tuple(items) | ast.List(items):
            yield from (root for item in items for root in _roots(item))
        case ast.Call(ast.Name(name), items) if name in _PASSING_ON:
            yield from (root for item in items for root in _roots(item))
        case ast.Call(ast.Attribute(holder, name)) if name in _PASSING_ON:
            yield from _roots(holder)
        case _ if path := path_of(node)[0]:
            yield path.name
