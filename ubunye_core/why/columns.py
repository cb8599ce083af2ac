"""Which columns of a table a statement can depend on.

`flights.distance.sum()` owes nothing to an edit of the column `late`. Only a few plain forms are
known to be so narrow. Any other use of a table depends on all of it, which is None here.
"""

import ast
import re
from collections.abc import Collection

Wanted = frozenset[str] | None

# These look at no column but those that their arguments name.
_BY_NAMED_COLUMNS = {"copy", "groupby", "head", "query", "reset_index", "sort_values", "tail"}
_BY_SUBSET = {"drop_duplicates", "dropna"}


def joined(one: Wanted, other: Wanted) -> Wanted:
    return None if one is None or other is None else one | other


def column_set_by(statement: ast.stmt) -> tuple[str, str] | None:
    """Return the variable and the column of `df["late"] = ...`."""
    match statement:
        case ast.Assign([ast.Subscript(ast.Name(variable), ast.Constant(str(column)))]):
            return variable, column
    return None


def columns_used(
    statement: ast.stmt, variable: str, known: Collection[str], of_target: Wanted
) -> Wanted:
    """`known` has every column of the cell's tables. `of_target` is wanted of what it assigns."""
    parents = {child: node for node in ast.walk(statement) for child in ast.iter_child_nodes(node)}
    text = ast.unparse(statement)
    words = re.findall(r"\w+", text)
    names = (n for n in parents if isinstance(n, ast.Name) and n.id == variable)
    uses = list(names)
    # It is also named where no syntax shows it, as in a query.
    if len(uses) != words.count(variable):
        return None
    named = {c for c in known if c in text and (c in words or not c.isidentifier())}
    wanted: Wanted = frozenset(named)
    for use in (use for use in uses if isinstance(use.ctx, ast.Load)):
        node: ast.AST = use
        while same_columns := _with_same_columns(node, parents, known):
            node = same_columns
        match parents[node]:
            case ast.Assign([ast.Name()]):
                wanted = joined(wanted, of_target)
            case parent if not _takes_named_columns(parent, node, parents, known):
                return None
    return wanted


def _with_same_columns(
    frame: ast.AST, parents: dict[ast.AST, ast.AST], known: Collection[str]
) -> ast.AST | None:
    """Return the expression that picks or orders this frame's rows, if that is its use."""
    parent = parents[frame]
    match parent, parents.get(parent):
        case ast.Subscript(value, mask, ast.Load()), _ if value is frame and _is_mask(mask, known):
            return parent
        case ast.Attribute(attr=name), ast.Call(callee, arguments, keywords) as call:
            has_subset = name in _BY_SUBSET and any(one.arg == "subset" for one in keywords)
            given = [*arguments, *(keyword.value for keyword in keywords)]
            if callee is parent and (has_subset or name in _BY_NAMED_COLUMNS):
                return call if all(_is_plain(one, known) for one in given) else None
    return None


def _takes_named_columns(
    parent: ast.AST, frame: ast.AST, parents: dict[ast.AST, ast.AST], known: Collection[str]
) -> bool:
    match parent, parents.get(parent):
        case ast.Attribute(), ast.Call(callee) if callee is parent:
            return False
        case ast.Attribute(attr="loc"), ast.Subscript(_, ast.Tuple([_, columns])):
            return _are_names(columns)
        case ast.Attribute(attr=name), _:
            return name in known
        case ast.Subscript(value, columns), _:
            return value is frame and _are_names(columns)
        case ast.Call(ast.Name("len")), _:
            return True
    return False


def _is_mask(node: ast.expr, known: Collection[str]) -> bool:
    match node:
        case ast.Attribute(attr=name) | ast.Subscript(_, ast.Constant(str(name))):
            return name in known
        case ast.BinOp(op=ast.BitAnd() | ast.BitOr()) | ast.UnaryOp(ast.Invert()) | ast.Compare():
            return True
        case ast.Call(ast.Attribute(attr=name)):
            return name in ("between", "isin", "isna", "notna")
    return False


def _are_names(node: ast.expr) -> bool:
    items = node.elts if isinstance(node, ast.List) else [node]
    return all(isinstance(item, ast.Constant) and isinstance(item.value, str) for item in items)


def _is_plain(node: ast.expr, known: Collection[str]) -> bool:
    """Return True for a constant, or for what is worked out from a column, as `df.day.dt.month`."""
    match node:
        case ast.List(items):
            return all(_is_plain(item, known) for item in items)
        case ast.Attribute(ast.Name(), name) | ast.Subscript(ast.Name(), ast.Constant(str(name))):
            return name in known
        case ast.Attribute(inner) | ast.Subscript(inner) | ast.Call(inner):
            return _is_plain(inner, known)
    return isinstance(node, ast.Constant)
