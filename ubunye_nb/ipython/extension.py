"""Registering the magics and their hooks, and taking them away again."""

from contextlib import ExitStack
from functools import partial
from typing import NoReturn
from weakref import WeakKeyDictionary, WeakSet

import click
from IPython.core.error import UsageError
from IPython.core.interactiveshell import InteractiveShell
from IPython.core.magic import no_var_expand

from ubunye_core import progress
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import stand_in_for_keys
from ubunye_core.runtime.context import pin_context
from ubunye_nb.ipython.auto import AutoCells
from ubunye_nb.ipython.caching import CACHE_ENTRY_POINT
from ubunye_nb.ipython.cards import Cards
from ubunye_nb.ipython.cells import TaskCells, without_traceback
from ubunye_nb.ipython.commands import CommandMagic
from ubunye_nb.ipython.completion import completions
from ubunye_nb.ipython.panel import answering_panel
from ubunye_nb.ipython.rewrite import ENTRY_POINT, warn_if_too_late
from ubunye_nb.ipython.session import notebook_path
from ubunye_nb.ipython.tab_key import completing
from ubunye_nb.ipython.task_line import task_command
from ubunye_nb.ipython.unmarked import UNMARKED_ENTRY_POINT
from ubunye_nb.ipython.whole_notebook import WholeNotebook

_loaded: WeakKeyDictionary[InteractiveShell, ExitStack] = WeakKeyDictionary()
_for_good: WeakSet[InteractiveShell] = WeakSet()
# Those that JupyterLab has loaded ahead of the notebook, and those in which it wants every cell.
_ahead: WeakSet[InteractiveShell] = WeakSet()
_always_auto: WeakSet[InteractiveShell] = WeakSet()


def load(shell: InteractiveShell, is_for_good: bool = False) -> None:
    """Load the extension anew. If it `is_for_good`, the notebook cannot unload or reload it."""
    if shell in _for_good or shell in _ahead:
        _ahead.discard(shell)
        return
    unload(shell)
    warn_if_too_late(shell)
    undo = _loaded[shell] = ExitStack()
    context = pin_context(notebook_path(shell))
    cards = Cards(shell, context.store)
    context.subscribers.append(cards.show)
    undo.callback(context.subscribers.remove, cards.show)
    undo.callback(cards.widgets.clear)
    progress.listen(cards.progress)
    undo.callback(progress.listen, None)

    auto = AutoCells(shell, context)
    auto.turn(shell in _always_auto)
    notebook = WholeNotebook(context.handover) if is_for_good and context.handover else None
    cells = TaskCells(shell, context, cards.show, notebook or auto)
    undo.callback(cells.abandon)
    for entry, begin in ((ENTRY_POINT, cells.begin), (UNMARKED_ENTRY_POINT, cells.begin_unmarked)):
        setattr(shell, entry, begin)
        undo.callback(delattr, shell, entry)
    setattr(shell, CACHE_ENTRY_POINT, cells.caching)
    undo.callback(delattr, shell, CACHE_ENTRY_POINT)
    for transformer in (cells.unmarked, cells.caching):
        shell.ast_transformers.append(transformer)
        undo.callback(shell.ast_transformers.remove, transformer)
    shell.input_transformers_cleanup.append(cells.rewriter)
    undo.callback(shell.input_transformers_cleanup.remove, cells.rewriter)
    if notebook:
        _for_good.add(shell)
        shell.events.register("pre_run_cell", notebook.before_cell)
        shell.events.register("post_run_cell", notebook.after_cell)
    command = CommandMagic(shell, context, cards, auto, cells.caching)
    undo.callback(command.executions.stop)
    for event, handler in (
        ("pre_run_cell", cells.close_interrupted),
        ("pre_run_cell", command.executions.before_cell),
        ("pre_run_cell", cards.before_cell),
        ("pre_run_cell", cells.unmarked.before_cell),
        ("pre_execute", auto.passes.before_execution),
        ("pre_execute", stand_in_for_keys),
        ("post_run_cell", cells.after_cell),
        ("post_run_cell", cells.close_interrupted),
        ("post_run_cell", command.executions.after_cell),
        ("post_run_cell", auto.passes.after_cell),
        ("post_execute", cells.after_execution),
        ("post_execute", cells.unmarked.forget),
    ):
        shell.events.register(event, handler)
        undo.callback(shell.events.unregister, event, handler)

    undo.enter_context(answering_panel(shell, context, command.kernel))
    undo.enter_context(completing(shell, partial(completions, context, shell.user_ns)))

    def ubunye_task(line: str, cell: str) -> None:
        # Reached only through run_cell_magic; a typed cell is rewritten before IPython looks.
        result = shell.run_cell(f"%%ubunye_task {line}\n{cell}")
        if not result.success:
            raise without_traceback(UbunyeError("The task failed."))

    ubunye_task.__doc__ = task_command.get_help(click.Context(task_command, None, "%%ubunye_task"))
    for kind, name, function in (
        ("line", "ubunye", command.ubunye),
        ("cell", "ubunye_task", no_var_expand(ubunye_task)),
        # Below a line of code, IPython takes `%%name` for the line magic `%name`.
        ("line", "%ubunye_task", _misplaced),
    ):
        shell.register_magic_function(function, kind, name)
        undo.callback(shell.magics_manager.magics[kind].pop, name, None)


def load_for_lab(shell: InteractiveShell, auto: bool | None = None) -> None:
    """Load it unknown to IPython, or the notebook's own `%load_ext` would print a complaint.

    `auto` turns `%ubunye auto` on or off, in a way that outlasts `%reload_ext`.
    """
    if shell not in _loaded:
        load(shell)
        _ahead.add(shell)
    if auto is not None:
        shell.run_line_magic("ubunye", "auto" if auto else "auto off")
        (_always_auto.add if auto else _always_auto.discard)(shell)


def unload(shell: InteractiveShell) -> None:
    if shell not in _for_good and (undo := _loaded.pop(shell, None)):
        undo.close()


def _misplaced(line: str) -> NoReturn:
    """`%%ubunye_task` goes at the top of a cell."""
    raise UsageError("%%ubunye_task must come before any code. Move it to the top of a cell.")
