"""A cell as the front end has it, parsed for the log of executions."""

import ast
from functools import lru_cache

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.model.errors import UbunyeError
from ubunye_nb.notebooks.cell_syntax import (
    cell_statements,
    named_task,
    split_task_cell,
    split_words,
)

# To run one of these again would refresh within a refresh, or lose every variable.
_COMMANDS = ("ubunye", "reset", "reload_ext", "unload_ext")


@lru_cache(maxsize=8192)
def cell_code(source: str) -> CellCode:
    parts = split_task_cell(source.splitlines(keepends=True))
    task = named_task(source)[0]
    try:
        line = split_words(parts[1]) if parts else []
        statements = cell_statements("".join(parts[2]) if parts else source)
    except (SyntaxError, ValueError, RecursionError, UbunyeError):  # the kernel reports it
        return CellCode(source, task=task, is_valid=False)
    is_command = "%" in source and any(map(_calls_a_command, statements))
    return CellCode(source, statements, task, line, is_command)


def _calls_a_command(statement: ast.stmt) -> bool:
    for node in ast.walk(statement):
        match node:
            case ast.Call(ast.Attribute(_, "run_line_magic"), [ast.Constant(magic), _]):
                if magic in _COMMANDS:
                    return True
    return False
