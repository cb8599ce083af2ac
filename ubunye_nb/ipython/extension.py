"""Registering the magics and their hooks, and taking them away again."""

import os
import sys
from contextlib import ExitStack
from typing import NoReturn
from weakref import WeakKeyDictionary

from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from ubunye_core import progress
from ubunye_core.lineage.execution_log import KernelState
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import stand_in_for_keys
from ubunye_core.runtime.context import Context, pin_context
from ubunye_core.store.private import Source
from ubunye_nb.cli import commands, execute
from ubunye_nb.cli.options import LiveNotebook
from ubunye_nb.ipython.cards import Cards, show_document
from ubunye_nb.ipython.cell_log import CellLog
from ubunye_nb.ipython.cells import TaskCells, as_usage_error, without_traceback
from ubunye_nb.ipython.completion import matcher
from ubunye_nb.ipython.rewrite import ENTRY_POINT
from ubunye_nb.ipython.task_line import task_command, task_help
from ubunye_nb.notebooks.cell_syntax import cell_statements
from ubunye_nb.notebooks.words import split_words
from ubunye_nb.ui.documents.document import printable

_loaded: WeakKeyDictionary[InteractiveShell, ExitStack] = WeakKeyDictionary()


def load(shell: InteractiveShell) -> None:
    unload(shell)
    undo = _loaded[shell] = ExitStack()
    context = pin_context(_notebook_path(shell))
    cards = Cards(shell, context.store)
    context.subscribers.append(cards.show)
    undo.callback(context.subscribers.remove, cards.show)
    undo.callback(cards.widgets.clear)
    progress.listen(cards.progress)
    undo.callback(progress.listen, None)

    cells = TaskCells(shell, context, cards.show)
    undo.callback(cells.abandon)
    setattr(shell, ENTRY_POINT, cells.begin)
    undo.callback(delattr, shell, ENTRY_POINT)
    shell.input_transformers_cleanup.append(cells.rewriter)
    undo.callback(shell.input_transformers_cleanup.remove, cells.rewriter)
    log = CellLog()
    for event, handler in (
        ("pre_run_cell", cells.close_interrupted),
        ("pre_run_cell", log.before_cell),
        ("pre_run_cell", cards.before_cell),
        ("pre_execute", stand_in_for_keys),
        ("post_run_cell", log.after_cell),
        ("post_run_cell", cells.after_cell),
        ("post_run_cell", cells.close_interrupted),
        ("post_execute", cells.after_execution),
    ):
        shell.events.register(event, handler)
        undo.callback(shell.events.unregister, event, handler)

    shell.Completer.custom_matchers.append(match := matcher(context.store, task_command, commands))
    undo.callback(shell.Completer.custom_matchers.remove, match)

    def ubunye(line: str) -> None:
        """The ubunye-nb command line, as in `%ubunye gate`. `%ubunye --help` lists the commands."""
        _run_command(shell, context, log, cards, line)

    def ubunye_task(line: str, cell: str) -> None:
        # Reached only through run_cell_magic; a typed cell is rewritten before IPython looks.
        result = shell.run_cell(f"%%ubunye_task {line}\n{cell}")
        if not result.success:
            raise without_traceback(UbunyeError("The task failed."))

    ubunye_task.__doc__ = task_help()
    for kind, name, function in (
        ("line", "ubunye", ubunye),
        ("cell", "ubunye_task", no_var_expand(ubunye_task)),
        # Below a line of code, IPython takes `%%name` for the line magic `%name`.
        ("line", "%ubunye_task", _misplaced),
    ):
        shell.register_magic_function(function, kind, name)
        undo.callback(shell.magics_manager.magics[kind].pop, name, None)


def unload(shell: InteractiveShell) -> None:
    if undo := _loaded.pop(shell, None):
        undo.close()


def _misplaced(line: str) -> NoReturn:
    """`%%ubunye_task` goes at the top of a cell."""
    raise UsageError("%%ubunye_task must come before any code. Move it to the top of a cell.")


def _notebook_path(shell: InteractiveShell) -> str | None:
    # VS Code sets the first; Jupyter Server, the second.
    for name in ("__vsc_ipynb_file__", "__session__"):
        path = shell.user_ns.get(name)
        if isinstance(path, str) and path.endswith(".ipynb") and os.path.isfile(path):
            return path
    return None


def _run_command(
    shell: InteractiveShell, context: Context, log: CellLog, cards: Cards, line: str
) -> None:
    with as_usage_error():
        words = split_words(line)

    def kernel() -> KernelState:
        tasks = [run.task for run in context.runs]
        return KernelState(shell.user_ns, cell_statements, tasks, log.cells)

    def rerun(source: Source) -> bool:
        return bool(shell.run_cell(source.cell).success)

    result = execute(words, LiveNotebook(context, kernel, rerun, show_document))
    if result.as_json:
        print(result.json_text())
    elif result.document:
        cards.show_result(result)
    for warning in result.warnings:
        print(printable(warning), file=sys.stderr)
    if result.exit_code:
        # As a failed command stops a script, so a failed gate stops Run All.
        raise without_traceback(UbunyeError(result.error or f"%ubunye {words[0]} failed."))
