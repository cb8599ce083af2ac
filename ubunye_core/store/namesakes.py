"""Tasks of one name in several notebooks: whose history each run is part of.

Their receipts share a folder. A history follows its task when that moves to another notebook, or
when its notebook is renamed.
"""

import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import IndexEntry, Runs

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt
    from ubunye_core.store import Store

_SUFFIX = re.compile(r"\.(ipynb|py|md|qmd|rmd)$", re.IGNORECASE)


def separate(store: "Store", folder: History) -> list[History]:
    """Return a history for each notebook among a folder's runs, and at least one."""
    entries = folder.runs.entries
    last_in = dict(zip(map(attrgetter("notebook"), entries), entries, strict=True))
    names = [name for name in last_in if name]
    if len(set(map(_stem, names))) <= 1:
        names.sort(key=last_in.__getitem__)
        return [_watched(store, replace(folder, notebooks=names))]
    found: list[_Growing] = []
    for entry in entries:
        if not (own := _continued(found, entry, last_in)):
            found.append(own := _Growing(store, folder))
        own.add(entry)
    return [replace(one.history, has_namesakes=len(found) > 1) for one in found]


def history_in(
    histories: Iterable[History], task: TaskName, notebook: str | None, code_hash: str | None = None
) -> History:
    """Return the history that a run of the task in this notebook would join. It may be empty."""
    namesakes = [history for history in histories if history.task == task]
    own = next((history for history in namesakes if is_in(history, notebook)), None)
    if found := own or _taken_over(namesakes, notebook, code_hash):
        return found
    damaged = namesakes[0].damaged if namesakes else ()
    notebooks = [notebook] if notebook else []
    return History(task, Runs.of(), damaged, notebooks, has_namesakes=bool(namesakes))


def history_of(histories: Sequence[History], run: "Receipt") -> History:
    """Return the history that has this run, or that it would join."""
    namesakes = [history for history in histories if history.task == run.task]
    having = (history for history in namesakes if history.has(run))
    return next(having, None) or history_in(namesakes, run.task, run.notebook, run.code_hash)


def placed(store: "Store", folder: History, run: "Receipt") -> "tuple[Receipt, History]":
    """Return a run that has just ended, and the runs before it in its history.

    The receipt says which history that is, so that no later change to the files can move it.
    """
    others = [entry for entry in folder.runs.entries if entry.run_id != run.run_id]
    namesakes = separate(store, replace(folder, runs=Runs(others, folder.runs.load)))
    history = history_in(namesakes, run.task, run.notebook, run.code_hash)
    is_first_here = run.notebook and not (history.runs and is_in(history, run.notebook))
    return run.replace(continues=history.notebook if is_first_here else None), history


def is_in(history: History, notebook: str | None) -> bool:
    """Return whether this is the notebook that the task last ran in, or is paired with it."""
    return bool(notebook and history.notebook and _stem(notebook) == _stem(history.notebook))


class _Growing:
    """A history to which runs are still being added, oldest first."""

    def __init__(self, store: "Store", folder: History) -> None:
        self._entries: list[IndexEntry] = []
        self._notebooks: list[str] = []
        runs = Runs(self._entries, folder.runs.load)
        self.history = _watched(store, replace(folder, runs=runs, notebooks=self._notebooks))

    def add(self, entry: IndexEntry) -> None:
        self._entries.append(entry)
        if (name := entry.notebook) and name != self.history.notebook:
            self._notebooks[:] = [*(other for other in self._notebooks if other != name), name]


def _continued(
    found: Sequence[_Growing], entry: IndexEntry, last_in: dict[str | None, IndexEntry]
) -> _Growing | None:
    for notebook in (entry.notebook, entry.continues):
        for one in found:
            if is_in(one.history, notebook):
                return one
    if entry.continues:
        return None
    # The receipt does not say, so today's files must. A notebook that ran later had not left.
    histories = [one.history for one in found]
    if entry.notebook:
        histories = [h for h in histories if not h.notebook or last_in[h.notebook] < entry]
    chosen = _taken_over(histories, entry.notebook, entry.code_hash)
    return next((one for one in found if one.history is chosen), None)


def _taken_over(
    histories: Sequence[History], notebook: str | None, code_hash: str | None
) -> History | None:
    """Return the history that a run continues, if its notebook has none or is not known."""

    def is_free(history: History) -> bool:
        if notebook and history.notebook:
            # A kernel that was running when its notebook was renamed still gives the old name.
            is_old_name = notebook in history.notebooks and not history.exists(notebook)
            return is_old_name or history.has_left()
        return len(histories) == 1 or notebook == history.notebook or _has_code(history, code_hash)

    def likeness(history: History) -> tuple[object, ...]:
        names = (posixpath.basename(name or "") for name in (notebook, history.notebook))
        return _has_code(history, code_hash), len(set(names)) == 1, history.runs.entries[-1:]

    return max(filter(is_free, histories), key=likeness, default=None)


def _has_code(history: History, code_hash: str | None) -> bool:
    hashes = map(attrgetter("code_hash"), reversed(history.runs.entries))
    return code_hash is not None and next(filter(None, hashes), None) == code_hash


@cache
def _stem(notebook: str) -> str:
    """Return what a notebook and the text file that jupytext pairs it with have in common."""
    return _SUFFIX.sub("", notebook)


def _watched(store: "Store", history: History) -> History:
    exists = partial(_may_exist, store)
    return replace(history, has_left=partial(_has_left, store, history), exists=exists)


def _may_exist(store: "Store", notebook: str) -> bool:
    # A Databricks notebook has no suffix, and is not a file.
    return not _SUFFIX.search(notebook) or os.path.exists(store.root / notebook)


def _has_left(store: "Store", history: History) -> bool:
    """Return whether the task's notebook is gone, or was saved without its task line."""
    names = [name for name in history.notebooks if is_in(history, name)]
    there = (name for name in names if _may_exist(store, name))
    return bool(names) and all(_lost_task_line(store, history, name) for name in there)


def _lost_task_line(store: "Store", history: History, notebook: str) -> bool:
    name, last = history.task.task, history.runs.entries[-1]
    with suppress(OSError, UbunyeError):
        path = store.file_at(notebook)
        # JSON may escape other letters, and an earlier save says nothing of a cell that is new.
        if not name.isascii() or path.stat().st_mtime_ns // 1000 <= last.ended:
            return False
        task_line = rf"(?i:ubunye[_: \t]+task)\s.*(?<!\w){re.escape(name)}(?!\w)"
        if re.search(task_line.encode(), path.read_bytes()):
            return False
        # A function's task has no line, and may be called from anywhere.
        source = store.private.source(history.runs[-1].source_hash)
        return bool(source and source.line and name in source.line)
    return False
