"""Remembering the cells that are not tasks. Their code is read only if `status` asks."""

from datetime import datetime, timezone

from IPython.core.interactiveshell import ExecutionInfo, InteractiveShell

from ubunye_core.freshness.kernel import PlainCell
from ubunye_nb.cell_syntax import split_task_cell


class PlainCells:
    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self.cells: list[PlainCell] = []

    def before_cell(self, info: ExecutionInfo) -> None:
        text = info.raw_cell or ""
        if not split_task_cell(text.splitlines(keepends=True)):
            count = self._shell.execution_count if info.store_history else None
            self.cells.append(PlainCell(text, count, datetime.now(timezone.utc)))
