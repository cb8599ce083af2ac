"""Which cell of an open notebook is running: by its id, or by likeness if no id lasts."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import UNMARKED_USECASE, TaskName, TaskPattern
from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.context import HandedCell
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_nb.notebooks.cell_syntax import named_task
from ubunye_nb.notebooks.likeness import CellText
from ubunye_nb.notebooks.outline import SavedOutline, code_key, unmarked_name, unused_key

# nbformat's rule. VS Code sends a URI instead, which names another cell once the file is reopened.
_LASTING_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")


@dataclass(eq=False)
class _Known:
    name: TaskName
    # As it last ran. Until it has, as it is saved.
    text: CellText
    # What the saved notebook says of it, if it is there.
    saved: CellText | None = None
    place: Cell | None = None
    # The id that the front end gives it while this kernel lives.
    alias: str | None = None
    last_pass: int | None = None

    @property
    def texts(self) -> list[CellText]:
        return [self.text, self.saved] if self.saved else [self.text]


class Found(NamedTuple):
    name: TaskName
    # None if the cell has not been saved.
    place: Cell | None


class KnownCells:
    def __init__(self, store: Store) -> None:
        self._store = store
        # Kernels that are not told their notebook can be told apart only by where they started.
        self._unnamed = f"unnamed in {store.location(Path.cwd())}"
        self._notebook: str | None = None
        self._saved = SavedOutline(None)
        self._placed: list[HandedCell] = []
        self._text = lru_cache(maxsize=4096)(CellText)
        self._by_id: dict[str, TaskName] = {}
        self._last: _Known | None = None

    def follow(self, notebook: str | None) -> None:
        """Say what the notebook is called now. Its cells keep their tasks if that changes."""
        if notebook != self._notebook:
            self._notebook = notebook
            self._saved = SavedOutline(self._store.root / notebook if notebook else None)

    def find(self, source: str, cell_id: str | None, this_pass: int, is_rerun: bool) -> Found:
        """Return the task of a cell that is starting."""
        saved, text = self._saved.cells(), self._text(source)
        # For a file that has no ids, JupyterLab makes new ones each time that it is opened.
        if cell_id and _LASTING_ID.fullmatch(cell_id) and all(cell.place.id for cell in saved):
            places = (cell.place for cell in saved if cell.place.id == cell_id)
            return Found(self._with_id(cell_id, text), next(places, None))
        if saved is not self._placed:
            self._place(saved)
        # Two ids are two cells, and so are two runs in one pass.
        free = [
            cell
            for cell in self._from_last()
            if not (cell_id and cell.alias) and (is_rerun or cell.last_pass != this_pass)
        ]
        if is_rerun:
            free.sort(key=lambda cell: (cell.last_pass is None, cell.last_pass == this_pass))
        aliased = next((cell for cell in self._cells if cell_id and cell.alias == cell_id), None)
        cell = aliased or _same(text, free) or _most_alike(text, free) or self._add(text)
        cell.text, cell.alias, cell.last_pass = text, cell_id or cell.alias, this_pass
        self._last = cell
        return Found(cell.name, cell.place)

    def _name(self, key: str) -> TaskName:
        return unmarked_name(self._notebook or self._unnamed, key)

    def _with_id(self, cell_id: str, text: CellText) -> TaskName:
        """Return its name in this notebook, unless its history is under the notebook's old name."""
        if cell_id not in self._by_id:
            own = self._by_id[cell_id] = self._name(cell_id)
            with suppress(OSError, UbunyeError):
                if not self._store.receipts.history(own).runs:
                    others = self._histories(own.task)
                    former = (h.task for h in others if self._has_moved_here(h, cell_id, text))
                    self._by_id[cell_id] = next(former, own)
        return self._by_id[cell_id]

    def _has_moved_here(self, history: History, cell_id: str, text: CellText) -> bool:
        if (was_in := history.runs.entries[-1].notebook) == self._notebook:
            return bool(was_in)
        # A copy has the same ids. So has any notebook whose cells nbstripout has numbered.
        there = SavedOutline(self._store.root / was_in if was_in else None).cells()
        if any(cell.place.id == cell_id for cell in there):
            return False
        last = self._last_text(history)
        return bool(last and (last.digest == text.digest or last.likeness(text)))

    def _histories(self, key: str | None = None) -> Iterator[History]:
        with suppress(OSError, UbunyeError):
            found = self._store.receipts.histories(TaskPattern(UNMARKED_USECASE, None, key))
            yield from (history for history in found if history.runs)

    def _last_text(self, history: History) -> CellText | None:
        with suppress(UbunyeError):
            for run in reversed(history.runs):
                if source := self._store.private.source(run.source_hash):
                    return self._text(source.body)
        return None

    @cached_property
    def _cells(self) -> list[_Known]:
        """The saved cells in order, and then the others. At first, those that have a history."""
        package = self._name("any").package
        own = [
            history
            for history in self._histories()
            if history.runs.entries[-1].notebook == self._notebook
            and (self._notebook or history.task.package == package)
        ]
        own.sort(key=lambda history: history.runs.entries[0])
        return [_Known(history.task, text) for history in own if (text := self._last_text(history))]

    def _from_last(self) -> list[_Known]:
        """Return the cells from the one that ran last on, as people work down a notebook."""
        at = self._cells.index(self._last) if self._last else 0
        return self._cells[at:] + self._cells[:at]

    def _add(self, text: CellText) -> _Known:
        taken = {cell.name.task for cell in self._cells}
        cell = _Known(self._name(unused_key(code_key(text.statements), taken)), text)
        self._cells.append(cell)
        return cell

    def _place(self, saved: list[HandedCell]) -> None:
        """Find the known cell that each saved cell is, or add one. No two of them share one."""
        self._placed = saved
        plain = [(c.place, self._text(c.source)) for c in saved if not named_task(c.source)[0]]
        free, found = list(self._cells), dict[int, _Known]()

        def take(place: Cell, cell: _Known | None) -> None:
            if cell:
                found[place.number] = cell
                free.remove(cell)

        for place, text in plain:
            name = self._with_id(place.id, text) if place.id else None
            take(place, next((cell for cell in free if cell.name == name), None))
        # Every exact match first, so that no edited cell can take the history of its double.
        for match in (_same, _most_alike):
            for place, text in plain:
                if place.number not in found:
                    take(place, match(text, free))
        for place, text in plain:
            if place.number not in found:
                name = self._with_id(place.id, text) if place.id else None
                found[place.number] = _Known(name, text) if name else self._add(text)
            found[place.number].saved, found[place.number].place = text, place
        for cell in free:
            cell.saved = cell.place = None
        self._cells[:] = [*(found[number] for number in sorted(found)), *free]


def _same(text: CellText, cells: list[_Known]) -> _Known | None:
    return next((c for c in cells if any(text.digest == own.digest for own in c.texts)), None)


def _most_alike(text: CellText, cells: list[_Known]) -> _Known | None:
    scores = {cell: max(map(text.likeness, cell.texts)) for cell in cells}
    return max((cell for cell in cells if scores[cell]), key=scores.__getitem__, default=None)
