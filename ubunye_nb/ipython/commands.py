"""`%ubunye`, which runs a command with this kernel's variables and the cells that it has run."""

import sys

from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import PageCell
from ubunye_core.model.errors import UbunyeError
from ubunye_core.progress import closing
from ubunye_core.runtime.context import Context
from ubunye_nb.cli import execute
from ubunye_nb.cli.options import LiveNotebook
from ubunye_nb.ipython.auto import AutoCells
from ubunye_nb.ipython.caching import Caching
from ubunye_nb.ipython.cards import Cards, show_document
from ubunye_nb.ipython.cells import as_usage_error, without_traceback
from ubunye_nb.ipython.executions import Executions
from ubunye_nb.notebooks.cell_syntax import split_words
from ubunye_nb.ui.documents.document import printable


class CommandMagic:
    def __init__(
        self,
        shell: InteractiveShell,
        context: Context,
        cards: Cards,
        auto: AutoCells,
        caching: Caching,
    ) -> None:
        self._shell, self._context, self._cards, self._auto = shell, context, cards, auto
        self._caching = caching
        self.executions = Executions(shell, context)

    def ubunye(self, line: str) -> None:
        """The ubunye-nb command line, as in `%ubunye gate`. `%ubunye --help` lists the commands."""
        with as_usage_error():
            words = split_words(line)
        # This cell counts as far as it has come. The cells that a refresh runs are no part of it.
        self.executions.stop()
        self.kernel().log.doubt_all()
        live = LiveNotebook(self._context, self.kernel, self._rerun, show_document, self._set_auto)
        with self._cards.answering():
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

    def kernel(self) -> KernelState:
        return self.executions.kernel()

    def _set_auto(self, on: bool, cache: bool) -> None:
        self._auto.turn(on)
        self._caching.mode = "all" if on and cache else "marked"

    def _rerun(self, cell: PageCell) -> None:
        with closing(False):
            self._shell.run_cell(cell.source, cell_id=cell.id)
