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
_PLAIN_CALLS |= {"timedelta", "Timedelta"}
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


def _is(pattern: re.Pattern[str], function: ast.expr) -> bool:
    return bool(pattern.fullmatch(_dotted(function)))


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return getattr(node, "id", "()")
