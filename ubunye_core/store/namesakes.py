"""Tasks of one name in several notebooks: whose history each run is part of.

Their receipts share a folder. A history follows its task when that moves to another notebook, or
when its notebook is renamed.
"""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, notebook_stem
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import IndexEntry, Runs

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt
    from ubunye_core.store import Store
    from ubunye_core.store.notebook_runs import RunRef


@dataclass(frozen=True)
class Here:
    """The kernel in which a name was typed. There, it means the notebook's own task."""

    notebook: str | None = None
    runs: "Sequence[RunRef]" = ()

    def owns(self, history: History) -> bool:
        ids = {run.run_id for run in self.runs if run.task == history.task}
        if ids and any(entry.run_id in ids for entry in reversed(history.runs.entries)):
            return True
        return is_in(history, self.notebook) and not history.has_left()

    def meant(self, namesakes: Sequence[History]) -> Sequence[History]:
        """Return those of one task's histories that its name alone can mean."""
        if len(namesakes) < 2:
            return namesakes
        own = list(filter(self.owns, namesakes))
        return own or [one for one in namesakes if not _is_superseded(one, namesakes)]


NOWHERE = Here()


def separate(store: "Store", folder: History) -> list[History]:
    """Return a history for each notebook among a folder's runs, and at least one."""
    entries = folder.runs.entries
    last_in = dict(zip(map(attrgetter("notebook"), entries), entries, strict=True))
    names = [name for name in last_in if name]
    if len(set(map(notebook_stem, names))) <= 1:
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
    own = history.notebook
    return bool(own) and (notebook == own or notebook_stem(notebook) == notebook_stem(own))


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
    # Code that several notebooks share says nothing of which one ran.
    with_code = [history for history in histories if _has_code(history, code_hash)]

    def is_free(history: History) -> bool:
        if notebook and history.notebook:
            # A kernel that was running when its notebook was renamed still gives the old name.
            is_old_name = notebook in history.notebooks and not history.exists(notebook)
            return is_old_name or history.has_left()
        return len(histories) == 1 or notebook == history.notebook or with_code == [history]

    def rank(history: History) -> tuple[object, ...]:
        alike = likeness(history in with_code, history.notebook, notebook)
        return alike, history.runs.entries[-1:]

    return max(filter(is_free, histories), key=rank, default=None)


def likeness(is_same_code: bool, old: str | None, new: str | None) -> tuple[bool, bool]:
    """Return a rank for the guess that a task was in one notebook, and is now in another."""
    # When a whole folder is renamed, each file's own name tells best.
    return bool(old and new and posixpath.basename(old) == posixpath.basename(new)), is_same_code


def _has_code(history: History, code_hash: str | None) -> bool:
    hashes = map(attrgetter("code_hash"), reversed(history.runs.entries))
    return code_hash is not None and next(filter(None, hashes), None) == code_hash


def _is_superseded(history: History, namesakes: Sequence[History]) -> bool:
    """Return whether its task was copied to another notebook, and only then left this one."""
    last = history.runs.entries[-1]
    firsts = (other.runs.entries[0] for other in namesakes)
    is_copied = any(first > last and _has_code(history, first.code_hash) for first in firsts)
    return is_copied and history.has_left()


def _watched(store: "Store", history: History) -> History:
    exists = partial(_may_exist, store)
    return replace(history, has_left=partial(_has_left, store, history), exists=exists)


def _may_exist(store: "Store", notebook: str) -> bool:
    # A Databricks notebook has no suffix, and is not a file.
    return notebook_stem(notebook) == notebook or os.path.exists(store.root / notebook)


def _has_left(store: "Store", history: History) -> bool:
    """Return whether the task's notebook is gone, or was saved without its task line."""
    names = [name for name in history.notebooks if is_in(history, name)]
    there = (name for name in names if _may_exist(store, name))
    return bool(names) and all(_lost_task_line(store, history, name) for name in there)


def _lost_task_line(store: "Store", history: History, notebook: str) -> bool:
    with suppress(OSError, ValueError, UbunyeError):
        # An earlier save says nothing of a cell that is new.
        saved = store.file_at(notebook).stat().st_mtime_ns // 1000
        if saved > history.runs.entries[-1].ended and not has_line(store, notebook, history.task):
            # A function's task has no line, and may be called from anywhere.
            source = store.private.source(history.runs[-1].source_hash)
            return bool(source and source.line and history.task.task in source.line)
    return False


def has_line(store: "Store", notebook: str, task: TaskName) -> bool:
    """Return whether the notebook's file seems to have a line that marks the task."""
    # JSON may escape any letter outside ASCII.
    forms = "|".join(map(re.escape, (task.task, json.dumps(task.task)[1:-1])))
    task_line = rf"(?i:ubunye[_: \t]+task)\s.*?(?<!\w)(?:{forms})(?!\w)"
    with suppress(OSError, ValueError):
        path = store.file_at(notebook)
        return path.is_file() and bool(re.search(task_line.encode(), path.read_bytes()))
    return False
