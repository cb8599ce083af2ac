"""Which cell of an open notebook is running: by its id, or by likeness if no id lasts."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from pathlib import Path

from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, TaskPattern
from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.context import HandedCell
from ubunye_core.store import Store
from ubunye_core.store.index_entries import Runs
from ubunye_nb.notebooks.cell_syntax import cell_statements, named_task
from ubunye_nb.notebooks.outline import SavedOutline, code_key, unmarked_name, unused_key

# nbformat's rule. VS Code sends a URI instead, which names another cell once the file is reopened.
_LASTING_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_TOKEN = re.compile(r"\w+|\S")
_MOST_TOKENS = 2000
# The least share of their tokens that two texts of one cell have in common.
_ALIKE = 0.6


class _Text:
    def __init__(self, source: str) -> None:
        self._source = source

    @cached_property
    def statements(self) -> list[ast.stmt]:
        with suppress(SyntaxError, ValueError, RecursionError, UbunyeError):
            return cell_statements(self._source)
        return []

    @cached_property
    def digest(self) -> str:
        return syntax_digest(self.statements) if self.statements else digest(self._source)

    @cached_property
    def _binds(self) -> set[str]:
        usage = block_usage(self.statements)
        return usage.maybe_bound | {path.name for path in usage.mutated}

    @cached_property
    def _tokens(self) -> list[str]:
        code = "\n".join(map(ast.unparse, self.statements)) or self._source
        return _TOKEN.findall(code)[:_MOST_TOKENS]

    def likeness(self, other: "_Text") -> float:
        """Return 0 unless one could be an edit of the other."""
        # `a = load(1)` and `b = load(2)` are a copy, however much they share.
        if not (self._binds <= other._binds or other._binds <= self._binds):
            return 0
        matcher = SequenceMatcher(None, self._tokens, other._tokens, autojunk=False)
        return ratio if matcher.quick_ratio() >= _ALIKE <= (ratio := matcher.ratio()) else 0


@dataclass(eq=False)
class _Known:
    name: TaskName
    # As it last ran. Until it has, as it is saved.
    text: _Text
    # What the saved notebook says of it, if it is there.
    saved: _Text | None = None
    place: Cell | None = None
    # The id that the front end gives it while this kernel lives.
    alias: str | None = None
    last_pass: int | None = None

    @property
    def texts(self) -> list[_Text]:
        return [self.text, self.saved] if self.saved else [self.text]


class KnownCells:
    def __init__(self, store: Store, notebook: str | None) -> None:
        self._store = store
        # Kernels that are not told their notebook can be told apart only by where they run.
        self._notebook = notebook or f"unnamed in {store.location(Path(os.curdir))}"
        self._saved = SavedOutline(store.root / notebook if notebook else None)
        self._placed: list[HandedCell] = []
        self._text = lru_cache(maxsize=4096)(_Text)
        self._last: _Known | None = None

    def identify(
        self, source: str, cell_id: str | None, this_pass: int, is_rerun: bool
    ) -> tuple[TaskName, Cell | None]:
        """Return the task of a cell that is starting, and its place if it has been saved."""
        saved = self._saved.cells()
        if cell_id and _LASTING_ID.fullmatch(cell_id) and all(cell.place.id for cell in saved):
            places = (cell.place for cell in saved if cell.place.id == cell_id)
            return unmarked_name(self._notebook, cell_id), next(places, None)
        if saved is not self._placed:
            self._place(saved)
        text = self._text(source)
        cell = next((c for c in self._cells if cell_id and c.alias == cell_id), None)
        # Two ids are two cells, and so are two runs in one pass.
        free = [
            c
            for c in self._from_last()
            if not (cell_id and c.alias) and (is_rerun or c.last_pass != this_pass)
        ]
        if is_rerun:
            free.sort(key=lambda c: (c.last_pass is None, c.last_pass == this_pass))
        cell = cell or _same(text, free) or _most_alike(text, free) or self._add(text)
        cell.text, cell.alias, cell.last_pass = text, cell_id or cell.alias, this_pass
        self._last = cell
        return cell.name, cell.place

    @cached_property
    def _cells(self) -> list[_Known]:
        """The saved cells in order, and then the others. At first, those that have a history."""
        found, (usecase, package, _) = [], unmarked_name(self._notebook, "any")
        with suppress(OSError, UbunyeError):
            for history in self._store.receipts.histories(TaskPattern(usecase, package)):
                if source := next(self._sources(history.runs), None):
                    found.append((history.runs.entries[-1].started, history.task, source))
        return [_Known(task, self._text(source)) for _, task, source in sorted(found)]

    def _sources(self, runs: Runs) -> Iterator[str]:
        sources = (self._store.private.source(run.source_hash) for run in reversed(runs))
        return (source.body for source in sources if source)

    def _from_last(self) -> list[_Known]:
        """Return the cells from the one that ran last on, as people work down a notebook."""
        at = self._cells.index(self._last) if self._last else 0
        return self._cells[at:] + self._cells[:at]

    def _add(self, text: _Text) -> _Known:
        taken = {cell.name.task for cell in self._cells}
        key = unused_key(code_key(text.statements), taken)
        cell = _Known(unmarked_name(self._notebook, key), text)
        self._cells.append(cell)
        return cell

    def _place(self, saved: list[HandedCell]) -> None:
        """Find the known cell that each saved cell is, or add one. No two of them share one."""
        self._placed = saved
        plain = [cell for cell in saved if not named_task(cell.source)[0]]
        texts = [self._text(cell.source) for cell in plain]
        free, found = list(self._cells), dict[int, _Known]()
        by_name = {cell.name: cell for cell in free}

        def take(at: int, cell: _Known | None) -> None:
            if cell:
                found[at] = cell
                free[:] = [other for other in free if other is not cell]

        for at, cell in enumerate(plain):
            if cell.place.id:
                take(at, by_name.get(unmarked_name(self._notebook, cell.place.id)))
        # Every exact match first, so that no edited cell can take the history of its double.
        for match in (_same, _most_alike):
            for at, text in enumerate(texts):
                if at not in found:
                    take(at, match(text, free))
        for at, cell in enumerate(plain):
            if at not in found and cell.place.id:
                found[at] = _Known(unmarked_name(self._notebook, cell.place.id), texts[at])
            known = found[at] = found.get(at) or self._add(texts[at])
            known.saved, known.place = texts[at], cell.place
        for known in free:
            known.saved = known.place = None
        self._cells[:] = [*(found[at] for at in sorted(found)), *free]


def _same(text: _Text, cells: list[_Known]) -> _Known | None:
    return next((c for c in cells if any(text.digest == own.digest for own in c.texts)), None)


def _most_alike(text: _Text, cells: list[_Known]) -> _Known | None:
    scores = {cell: max(map(text.likeness, cell.texts)) for cell in cells}
    return max((cell for cell in cells if scores[cell]), key=scores.__getitem__, default=None)
