"""The column formulas in a cell's code, such as `df.price * df.qty`, worked out on a snapshot.

None of the user's code runs. Only columns, constants, arithmetic and comparisons are understood.
"""

import ast
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ubunye_core.why.slices import parsed

_ARITHMETIC: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.BitAnd: operator.and_,
    ast.And: operator.and_,
    ast.BitOr: operator.or_,
    ast.Or: operator.or_,
}
_COMPARISONS: Mapping[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_METHODS = {"abs", "between", "eq", "ge", "gt", "isin", "isna", "isnull", "le", "lt", "ne"}
_METHODS |= {"notna", "notnull"}
_TAKE_QUERIES = {"query", "eval", "filter", "where"}


@dataclass(frozen=True)
class Formula:
    values: "pd.Series[Any]"
    columns: frozenset[str]


class _NotAFormula(Exception):
    pass


class Formulas:
    def __init__(self, code: Sequence[str], constants: Mapping[str, object]) -> None:
        self._statements = [statement for text in code for statement in parsed(text)]
        self._constants = constants

    @property
    def operands(self) -> list[float]:
        """The numbers that the code adds, subtracts, multiplies or divides by."""
        nodes = (node for statement in self._statements for node in ast.walk(statement))
        sides = (
            s for node in nodes if isinstance(node, ast.BinOp) for s in (node.left, node.right)
        )
        found = []
        for side in sides:
            with suppress(_NotAFormula):
                found.append(self._constant(side))
        return list(
            dict.fromkeys(n for n in found if type(n) in (int, float) and 0 < abs(n) < 1e18)
        )

    def on(self, table: pd.DataFrame) -> list[Formula]:
        return [f for statement in self._statements for f in self._within(statement, table)]

    def _within(self, node: ast.AST, table: pd.DataFrame) -> Iterator[Formula]:
        used: set[str] = set()
        with suppress(_NotAFormula, TypeError, ValueError, ArithmeticError, NotImplementedError):
            if isinstance(values := self._value(node, table, used), pd.Series):
                yield Formula(values, frozenset(used))
                # `df[df.paid].amount` has a second formula inside it.
                if not isinstance(node, ast.Attribute | ast.Subscript):
                    return
                node = node.value
        match node:
            case ast.Call(ast.Attribute(attr=name), [ast.Constant(str(query))]) if (
                name in _TAKE_QUERIES
            ):
                for statement in parsed(query.replace("@", "")):
                    yield from self._within(statement, table)
        for child in ast.iter_child_nodes(node):
            yield from self._within(child, table)

    def _value(self, node: ast.AST, table: pd.DataFrame, used: set[str]) -> Any:
        def of(part: ast.AST) -> Any:
            return self._value(part, table, used)

        if (name := _column_name(node)) in table.columns and name not in self._constants:
            used.add(name)
            return table[name]
        match node:
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return _ARITHMETIC[type(op)](_numeric(of(left)), _numeric(of(right)))
            case ast.BoolOp(op, [left, right]):
                return _ARITHMETIC[type(op)](_numeric(of(left)), _numeric(of(right)))
            case ast.Compare(left, [op], [right]) if type(op) in _COMPARISONS:
                return _COMPARISONS[type(op)](of(left), self._compared(right, of))
            case ast.UnaryOp(ast.Invert() | ast.Not(), operand):
                return ~_numeric(of(operand))
            case ast.Call(ast.Attribute(column, method), arguments, []) if method in _METHODS:
                if isinstance(values := of(column), pd.Series):
                    return getattr(values, method)(*map(self._constant, arguments))
        return self._constant(node)

    def _compared(self, node: ast.AST, of: Callable[[ast.AST], Any]) -> Any:
        # In `df.kind == "price"`, the text is a value even if a column has that name.
        return node.value if isinstance(node, ast.Constant) else of(node)

    def _constant(self, node: ast.AST) -> Any:
        if isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            if (label := ast.unparse(node).replace("'", '"')) in self._constants:
                return self._constants[label]
        elif isinstance(node, ast.expr):
            with suppress(ValueError, TypeError):
                return ast.literal_eval(node)
        raise _NotAFormula


def _column_name(node: ast.AST) -> str:
    match node:
        case ast.Attribute(attr=name, ctx=ast.Load()) | ast.Name(name, ast.Load()):
            return name
        case ast.Subscript(_, ast.Constant(str(name)), ast.Load()) | ast.Constant(str(name)):
            return name
        case ast.Call(ast.Name("col") | ast.Attribute(attr="col"), [ast.Constant(str(name))]):
            return name
    return ""


def _numeric(value: Any) -> Any:
    is_column = isinstance(value, pd.Series) and pd.api.types.is_numeric_dtype(value)
    if is_column or isinstance(value, int | float):
        return value
    raise _NotAFormula
