"""Completing flags, commands, task names and references on a task line and after `%ubunye`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import FunctionType, ModuleType

import click

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskPattern
from ubunye_core.runtime.context import Context
from ubunye_core.store.versions import Tables
from ubunye_nb.cli import commands
from ubunye_nb.ipython.task_line import task_command
from ubunye_nb.notebooks.cell_syntax import TASK_MARK

_LINE = re.compile(rf"\s*({TASK_MARK}|%ubunye)\s+(.*)")
_IN_A_CALL = re.compile(r"""(?<![\w.])([\w.]+)\((?:[^()]*,\s*)?["']([^"']*)$""")
_TAKE_REFERENCES = ("read_table", "diff")
_TAKE_TASKS, _TAKE_TABLES = ("name", "task"), ("reference", "old", "new")
_MAX_VERSIONS = 10


def completions(
    kernel: Context, namespace: Mapping[str, object], text: str
) -> tuple[str, list[str]]:
    """Return the last word of the text before the cursor, and the words that could replace it."""
    with suppress(UbunyeError, OSError):
        call = _IN_A_CALL.search(text)
        if call and _is_ours(call[1], namespace):
            return _result(call[2], _references(kernel, call[2]))
        if line := _LINE.fullmatch(text):
            *before, word = re.split(r"\s+", line[2])
            command = commands if line[1] == "%ubunye" else task_command
            if before[-1:] == ["--in"] and "=" in word:
                word = word.partition("=")[2]
                return _result(word, _references(kernel, word))
            return _result(word, _choices(kernel, command, before, word))
    return "", []


def _is_ours(callee: str, namespace: Mapping[str, object]) -> bool:
    """Return whether a dotted name is our `read_table` or `diff`. pandas has both names too."""
    first, *rest = callee.split(".")
    if first not in namespace:  # its import may be in this cell, which has not run
        return callee.removeprefix("ubunye_core.") in _TAKE_REFERENCES
    found = namespace[first]
    if not rest:
        origin = (found.__module__, found.__name__) if isinstance(found, FunctionType) else None
        return origin in [("ubunye_core.api", name) for name in _TAKE_REFERENCES]
    is_package = isinstance(found, ModuleType) and found.__name__.split(".")[0] == "ubunye_core"
    return is_package and rest[-1] in _TAKE_REFERENCES


def _result(word: str, choices: Iterator[str]) -> tuple[str, list[str]]:
    return word, [choice for choice in dict.fromkeys(choices) if choice.startswith(word)]


def _choices(
    kernel: Context, command: click.Command, before: list[str], word: str
) -> Iterator[str]:
    if isinstance(command, click.Group):
        context = click.Context(command)
        if not before:
            yield from command.list_commands(context)
        elif inner := command.get_command(context, before[0]):
            yield from _choices(kernel, inner, before[1:], word)
        return
    options = {flag: p for p in command.params if isinstance(p, click.Option) for flag in p.opts}
    option = options.get(before[-1]) if before else None
    if word.startswith("-"):
        yield from options
        return
    arguments = [p for p in command.params if isinstance(p, click.Argument)]
    param = option if option and not option.is_flag else next(iter(arguments), None)
    if param is None:
        return
    if isinstance(param.type, click.Choice):
        yield from map(str, param.type.choices)
    elif param.name in _TAKE_TABLES or "OUTPUT" in (param.metavar or ""):
        yield from _references(kernel, word)
    elif param.name in _TAKE_TASKS:
        for history in kernel.store.histories(TaskPattern()):
            yield history.task.short
            if command is not task_command:
                yield history.name


def _references(kernel: Context, word: str) -> Iterator[str]:
    for table in Tables.in_store(kernel.store).all:
        full, qualifier = table.head.table, table.history.qualifier
        is_plain = not qualifier or kernel.here.owns(table.history)
        for name in [full.removeprefix(qualifier), table.output] if is_plain else [full]:
            if not word.startswith(f"{name}@"):
                yield f"{name}@HEAD"
                continue
            yield from (f"{name}@HEAD{'^' * back}" for back in range(min(len(table.versions), 2)))
            yield from (f"{name}@{v.number}" for v in table.versions[: -_MAX_VERSIONS - 1 : -1])
