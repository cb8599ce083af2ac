"""Paging through rows. They are read in batches, so a whole table is never held."""

from dataclasses import dataclass, replace
from typing import Any

from ubunye_core.compare.windows import Window, window
from ubunye_core.plugins.registry import is_lazy
from ubunye_nb.ui.documents.document import Document, Table, line
from ubunye_nb.ui.documents.routes import RowDiff, Sample
from ubunye_nb.ui.pages.choices import Pager

PAGE_ROWS, PAGE_COLUMNS = 10, 200

_PAGES_IN_A_BATCH = 30
_BATCH = PAGE_ROWS * _PAGES_IN_A_BATCH
_LIMITED = f"Only {_BATCH} rows of a Spark frame can be paged."


@dataclass(frozen=True)
class Batch:
    rows: Window
    total: int
    # A later batch of a lazy frame could come in another order, so there is only the first.
    is_lazy: bool

    @classmethod
    def of(cls, frame: object, total: int, page: int, labels: Any = None) -> "Batch":
        lazy = is_lazy(frame)
        last = max(total - 1, 0) // _BATCH
        start = 0 if lazy else min(max(page // _PAGES_IN_A_BATCH, 0), last) * _BATCH
        return cls(window(frame, _BATCH, start, labels) if total else Window([], []), total, lazy)

    def pager(self, route: Sample | RowDiff, field: str, noun: str) -> Pager:
        total = min(self.total, _BATCH) if self.is_lazy else self.total
        return Pager(route, field, total, PAGE_ROWS, noun)

    def page(self, pager: Pager) -> Window:
        start = pager.shown.start % _BATCH
        return self.rows.part(slice(start, start + PAGE_ROWS))

    def limit(self, pager: Pager) -> Document:
        return [line(_LIMITED, "muted")] * (pager.total < self.total)


def first_of_batch(page: int) -> int:
    return page - page % _PAGES_IN_A_BATCH


def narrowed(table: Table, across: Pager) -> Table:
    rows = [list(row[across.shown]) for row in table.rows]
    return replace(table, headers=table.headers[across.shown], rows=rows)
