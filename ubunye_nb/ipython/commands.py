"""`%ubunye`, which runs a command with this kernel's variables and the cells that it has run."""

import sys
from dataclasses import replace
from datetime import datetime, timezone

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from ubunye_core.lineage.execution_log import Cell, KernelState
from ubunye_core.model.errors import UbunyeError
from ubunye_core.runtime.context import Context
from ubunye_core.store.private import Source
from ubunye_nb.cli import execute
from ubunye_nb.cli.options import LiveNotebook
from ubunye_nb.ipython.auto import AutoCells
from ubunye_nb.ipython.cards import Cards, show_document
from ubunye_nb.ipython.cells import as_usage_error, without_traceback
from ubunye_nb.notebooks.cell_syntax import cell_statements, named_task, split_words
from ubunye_nb.ui.documents.document import printable


class CommandMagic:
    def __init__(
        self, shell: InteractiveShell, context: Context, cards: Cards, auto: AutoCells
    ) -> None:
        self._shell, self._context, self._cards, self._auto = shell, context, cards, auto
        # The cells that have run. Their code is parsed only if a command needs it.
        self._cells: list[Cell] = []
        self._running: dict[ExecutionInfo, int] = {}

    def before_cell(self, info: ExecutionInfo) -> None:
        task, text = named_task(info.raw_cell or "")
        self._running[info] = len(self._cells)
        self._cells.append(Cell(text, datetime.now(timezone.utc), id=info.cell_id, task=task))

    def after_cell(self, result: ExecutionResult | None) -> None:
        """Record the cell's execution count, which only the result has."""
        if result and result.info in self._running:
            at = self._running.pop(result.info)
            self._cells[at] = replace(self._cells[at], count=result.execution_count)

    def ubunye(self, line: str) -> None:
        """The ubunye-nb command line, as in `%ubunye gate`. `%ubunye --help` lists the commands."""
        with as_usage_error():
            words = split_words(line)
        live = LiveNotebook(
            self._context, self._kernel, self._rerun, show_document, self._auto.turn
        )
        result = execute(words, live)
        if result.as_json:
            print(result.json_text())
        elif result.document:
            self._cards.show_result(result)
        for warning in result.warnings:
            print(printable(str(warning)), file=sys.stderr)
        if result.exit_code:
            # As a failed command stops a script, so a failed gate stops Run All.
            raise without_traceback(UbunyeError(result.error or f"%ubunye {words[0]} failed."))

    def _kernel(self) -> KernelState:
        tasks = [run.task for run in self._context.runs]
        return KernelState(self._shell.user_ns, cell_statements, tasks, self._cells)

    def _rerun(self, source: Source) -> bool:
        return bool(self._shell.run_cell(source.cell).success)
