"""Finding in code the values that differ in every run, such as a timer or a temporary folder."""

import ast
import re
from collections.abc import Collection, Sequence
from enum import Flag, auto

_CLOCK = re.compile(
    r"((time|timeit)\.)?((time|perf_counter|monotonic|process_time)(_ns)?|(default_)?timer)"
)
_CHANCE = re.compile(
    r"([\w.]+\.)?(now|utcnow|today|uuid[14]|mkdtemp|gettempdir|getcwd|getpid)|[\w.]*Path\.(cwd|home)"
)
# These bring in nothing but their arguments.
_PLAIN_CALLS = {"abs", "divmod", "float", "format", "int", "round", "str", "print", "display"}
_PLAIN_CALLS |= {"Path", "join", "resolve", "date", "isoformat", "strftime", "total_seconds"}
_PLAIN_CALLS |= {"timedelta"}
# What a time looks like when it is printed.
_READING = r" *([\d.:,+eT/-]+(?: [\d:.]{5,})?)"
_MODULES = {"datetime", "dt", "os", "pathlib", "pd"}


class Uses(Flag):
    NOTHING = 0
    VOLATILE = auto()
    DATA = auto()


def may_be_volatile(source: str) -> bool:
    """Return whether the code is worth a closer look, which most is not."""
    called = re.findall(r"(?<![\w.])([\w.]+)\s*\(", source)
    return any(_CLOCK.fullmatch(name) or _CHANCE.fullmatch(name) for name in called)


def uses(node: ast.AST, volatile: Collection[str]) -> Uses:
    """Return what an expression or a statement is computed from, constants aside."""
    found, pending = Uses.NOTHING, [node]
    while pending:
        match pending.pop():
            case ast.Call(func) if _is(_CLOCK, func) or _is(_CHANCE, func):
                found |= Uses.VOLATILE
            case ast.BinOp(ast.Call(func), ast.Sub(), ast.Name()) if _is(_CLOCK, func):
                found |= Uses.VOLATILE
            case ast.BinOp(a, ast.Add() | ast.Sub(), b) if _is_amount(b) or _is_amount(a):
                # The 30 in `today - timedelta(days=30)` is a choice, and an edit to it must show.
                found |= Uses.DATA
                pending += [a, b]
            case ast.Call(func, args, keywords):
                if getattr(func, "attr", getattr(func, "id", "")) not in _PLAIN_CALLS:
                    found |= Uses.DATA
                is_method = _dotted(func).partition(".")[0] not in _MODULES
                pending += [func.value] if isinstance(func, ast.Attribute) and is_method else []
                pending += [*args, *keywords]
            case ast.Name(name, ast.Load()):
                found |= Uses.VOLATILE if name in volatile else Uses.DATA
            case other:
                pending += ast.iter_child_nodes(other)
    return found


def volatile_names(statements: Sequence[ast.AST], known: Collection[str] = ()) -> set[str]:
    """Return the names that hold nothing else than such values. `known` did so before the code."""
    nodes = [node for statement in statements for node in ast.walk(statement)]
    assignments = sorted((n for n in nodes if isinstance(n, ast.Assign)), key=lambda n: n.lineno)
    stores = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    arguments = {node.arg for node in nodes if isinstance(node, ast.arg)}
    found, targets = {*known} - arguments, list[ast.expr]()
    for assignment in assignments:
        if uses(assignment.value, found) == Uses.VOLATILE:
            found |= {target.id for target in assignment.targets if isinstance(target, ast.Name)}
            targets += assignment.targets
    # If a name is also used for something else, so may be all that was computed from it.
    reused = found & (arguments | {name.id for name in stores if name not in targets})
    for assignment in assignments if reused else ():
        if uses(assignment.value, found - reused) != Uses.VOLATILE:
            reused |= {target.id for target in assignment.targets if isinstance(target, ast.Name)}
    return found - reused


def only_timed(statements: Sequence[ast.stmt], volatile: Collection[str]) -> set[str]:
    """Return the names that are read only to work out a time, as `start` is in `time() - start`."""
    read: dict[bool, set[str]] = {True: set(), False: set()}
    for statement in statements:
        names = {node.id for node in ast.walk(statement) if isinstance(node, ast.Name)}
        read[uses(statement, volatile) == Uses.VOLATILE] |= names
    return read[True] - read[False]


def line_pattern(call: ast.Call, volatile: Collection[str]) -> str | None:
    """Return a pattern for what a `print` writes, with a group for each time in it.

    There is none if a time is mixed up with other values, as by `%` or `format`.
    """
    arguments = []
    for argument in call.args:
        parts = []
        for piece in argument.values if isinstance(argument, ast.JoinedStr) else [argument]:
            if (used := uses(piece, volatile)) == Uses.VOLATILE | Uses.DATA:
                return None
            if isinstance(piece, ast.Constant):
                parts.append(r"\s*".join(map(re.escape, re.split(r"\s+", str(piece.value)))))
            else:
                parts.append(_READING if used == Uses.VOLATILE else ".*")
        arguments.append("".join(parts))
    return " ".join(arguments)


def _is_amount(node: ast.expr) -> bool:
    """Return whether it is written with numbers, and reads no variable."""
    parts = list(ast.walk(node))
    called = [part for call in parts if isinstance(call, ast.Call) for part in ast.walk(call.func)]
    has_number = any(type(getattr(part, "value", None)) in (int, float) for part in parts)
    return has_number and not any(isinstance(p, ast.Name) and p not in called for p in parts)


def _is(pattern: re.Pattern[str], function: ast.expr) -> bool:
    return bool(pattern.fullmatch(_dotted(function)))


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return getattr(node, "id", "()")
