"""Telling the core's log of each cell that IPython runs."""

from collections.abc import Iterator
from contextlib import contextmanager

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult, InteractiveShell

from ubunye_core.lineage.executions.witness import Witness
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import Page
from ubunye_core.model.logs import log_fault
from ubunye_core.runtime.context import Context
from ubunye_core.store.namesakes import Here
from ubunye_nb.notebooks.cell_code import cell_code
from ubunye_nb.notebooks.saved_cells import saved_page


class Executions:
    def __init__(self, shell: InteractiveShell, context: Context) -> None:
        self._shell, self._context = shell, context
        self._running: ExecutionInfo | None = None
        witness, namespace = context.witness, shell.user_ns
        # JupyterLab loads it silently, which is no cell: it has no history, and no `after_cell`.
        execution = shell.displayhook.exec_result
        is_in_cell = bool(execution and not execution.info.silent)
        # A reload keeps the log, unless `%reset` has taken all that it knew of.
        variables = namespace.keys() - shell.user_ns_hidden.keys()
        if not (isinstance(witness, Witness) and variables.intersection(witness.log.names)):
            witness = context.witness = Witness(namespace, context.store)
            history = shell.history_manager.input_hist_raw[1:] if shell.history_manager else []
            with self._shielded():
                witness.recall(map(cell_code, history[:-1] if is_in_cell else history))
        self._witness = witness
        if execution and is_in_cell:
            self.before_cell(execution.info)

    def before_cell(self, info: ExecutionInfo) -> None:
        # A cell that another runs, as `%%capture` does, is part of that one.
        if not self._witness.is_watching:
            self._running = info
            with self._shielded():
                self._witness.begin(cell_code(info.raw_cell or ""), info.cell_id)

    def after_cell(self, result: ExecutionResult | None) -> None:
        if result is None or result.info is self._running:
            self._running = None
            with self._shielded():
                count = result.execution_count if result else None
                self._witness.end(not (result and result.success), count)

    def stop(self) -> None:
        with self._shielded():
            self._witness.end(failed=False)

    def kernel(self) -> KernelState:
        return KernelState(self._witness, cell_code, self._here, self._saved)

    def _here(self) -> Here:
        return Here(self._context.notebook, self._context.runs)

    def _saved(self) -> Page | None:
        notebook = self._context.notebook
        return saved_page(self._context.store.root / notebook) if notebook else None

    @contextmanager
    def _shielded(self) -> Iterator[None]:
        """Keep a fault of ours out of the user's cell. The next look finds what it has bound."""
        try:
            yield
        except Exception:
            log_fault("logging a cell")
