"""Whether code treats a name as a Spark frame: it does something that no pandas frame allows."""

import ast
import re
from collections.abc import Container, Mapping, Sequence
from types import ModuleType

# pandas has no method in camel case.
_ONLY_SPARK = re.compile(
    r"[a-z]+([A-Z]\w*)+|select|limit|distinct|alias|union|cache|persist|collect|show|repartition"
    r"|sort|cast"
)
# Both libraries have these, and each gives a frame of the same library.
_SHARED = ("filter", "where", "drop", "join", "fillna", "dropna", "sample", "groupby", "agg")


def used_as_spark(
    statements: Sequence[ast.stmt], names: Container[str], namespace: Mapping[str, object]
) -> bool:
    calls = (n for statement in statements for n in ast.walk(statement) if isinstance(n, ast.Call))
    return any(
        _comes_from(call.func.value, names) and _is_spark_call(call.func.attr, call.args, namespace)
        for call in calls
        if isinstance(call.func, ast.Attribute)
    )


def _comes_from(node: ast.expr, names: Container[str]) -> bool:
    match node:
        case ast.Name():
            return node.id in names
        case ast.Subscript(value=inner) | ast.Attribute(value=inner, attr="write"):
            return _comes_from(inner, names)
        case ast.Call(func=ast.Attribute(value=inner, attr=method)):
            return method in (*_SHARED, "mode", "format") and _comes_from(inner, names)
    return False


def _is_spark_call(method: str, arguments: list[ast.expr], namespace: Mapping[str, object]) -> bool:
    if _ONLY_SPARK.fullmatch(method) or method in ("parquet", "csv", "save"):
        return True
    if method not in _SHARED or not arguments:
        return False
    if method in ("filter", "where") and isinstance(getattr(arguments[0], "value", None), str):
        return True
    used = (namespace.get(n.id) for a in arguments for n in ast.walk(a) if isinstance(n, ast.Name))
    return any(map(_makes_columns, used))


def _makes_columns(value: object) -> bool:
    """Return whether it is pyspark's `functions` module, or a member of it such as `col`."""
    if isinstance(value, ModuleType):
        return value.__name__.startswith("pyspark")
    return type(value).__name__ == "function" and str(value.__module__).startswith("pyspark")
