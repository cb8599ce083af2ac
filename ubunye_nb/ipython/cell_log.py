"""Remembering the cells that have run. Their code is read only if `status` asks."""

from dataclasses import replace
from datetime import datetime, timezone

from IPython.core.interactiveshell import ExecutionInfo, ExecutionResult

from ubunye_core.lineage.execution_log import Cell
from ubunye_nb.notebooks.cell_syntax import named_task


class CellLog:
    def __init__(self) -> None:
        self.cells: list[Cell] = []
        self._running: dict[ExecutionInfo, int] = {}

    def before_cell(self, info: ExecutionInfo) -> None:
        task, text = named_task(info.raw_cell or "")
        self._running[info] = len(self.cells)
        self.cells.append(Cell(text, datetime.now(timezone.utc), id=info.cell_id, task=task))

    def after_cell(self, result: ExecutionResult | None) -> None:
        """Record the cell's execution count, which only the result has."""
        if result and result.info in self._running:
            at = self._running.pop(result.info)
            self.cells[at] = replace(self.cells[at], count=result.execution_count)
