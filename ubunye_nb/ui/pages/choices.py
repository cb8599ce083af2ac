"""Pickers and pagers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from ubunye_core.model.names import shortened
from ubunye_core.store.history import History, damaged_in
from ubunye_core.store.index_entries import IndexEntry, from_micros
from ubunye_nb.ui.documents.document import Document, Span, line
from ubunye_nb.ui.documents.figures import Button, Control, Picker, Toolbar
from ubunye_nb.ui.documents.routes import Route

_T = TypeVar("_T")
_NEIGHBOURS = 100


def nearby(items: Sequence[_T], is_chosen: Callable[[_T], bool]) -> list[tuple[int, _T]]:
    """Return numbered items, newest first: those near the chosen one, and 100 of the rest."""
    at = next((n for n, item in enumerate(items) if is_chosen(item)), len(items) - 1)
    stride = len(items) // _NEIGHBOURS + 1
    return [
        (n + 1, items[n])
        for n in reversed(range(len(items)))
        if abs(n - at) <= _NEIGHBOURS or n % stride == 0 or n == len(items) - 1
    ]


def when(run: IndexEntry) -> str:
    return f"{from_micros(run.started):%d %b %H:%M} UTC"


def run_picker(label: str, route: Route, field: str, history: History) -> Picker:
    entries = nearby(history.runs.entries, lambda entry: entry.run_id == getattr(route, field))
    options = {
        run.run_id: " · ".join(
            [f"#{number} {shortened(run.run_id)}", f"v{run.version}", when(run)]
            + [run.status] * (run.status != "success")
        )
        for number, run in entries
    }
    return Picker(label, route, field, options)


def damage(*histories: History) -> Document:
    return [line(f"! {file}", "warn") for file in damaged_in(histories)]


@dataclass(frozen=True)
class Pager:
    """Splits `total` items into pages. The current page number is the `field` of `route`."""

    route: Route
    field: str
    total: int
    size: int
    noun: str

    @property
    def last(self) -> int:
        return max(self.total - 1, 0) // self.size

    @property
    def page(self) -> int:
        return min(max(int(getattr(self.route, self.field)), 0), self.last)

    @property
    def shown(self) -> slice:
        return slice(self.page * self.size, min((self.page + 1) * self.size, self.total))

    def toolbar(self, *controls: Control) -> Document:
        """Return the buttons that turn the pages, and then these controls, if there are pages."""
        if not self.last:
            return []
        steps = [("«", "First", 0), ("‹", "Previous", self.page - 1)]  # noqa: RUF001
        steps += [("›", "Next", self.page + 1), ("»", "Last", self.last)]  # noqa: RUF001
        buttons = [Button(icon, self._to(n), name=f"{name} {self.noun}") for icon, name, n in steps]
        where = f"{self.noun} {self.shown.start + 1:,} to {self.shown.stop:,} of {self.total:,}"
        return [Toolbar([Span(where[0].upper() + where[1:], "muted")], [*buttons, *controls])]

    def _to(self, page: int) -> Route | None:
        change: dict[str, Any] = {self.field: page}
        is_elsewhere = 0 <= page <= self.last and page != self.page
        return replace(self.route, **change) if is_elsewhere else None
