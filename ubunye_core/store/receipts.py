"""Receipts as JSON files, in the layout of ubunye-engine."""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ubunye_core.model.names import TaskName, TaskPattern, folded
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.history import History
from ubunye_core.store.index import Index
from ubunye_core.store.index_entries import Runs
from ubunye_core.store.locking import locked
from ubunye_core.store.task_folder import TaskFolder

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt


class FileReceipts:
    def __init__(self, folder: Path, private: Path) -> None:
        self._folder, self._private = folder, private
        self._tasks: dict[TaskName, TaskFolder] = {}

    def save(self, receipt: "Receipt") -> None:
        path = self._folder.joinpath(*receipt.task, f"{receipt.run_id}.json")
        write_atomically(path, receipt.to_json())
        if receipt.status != "running":
            with suppress(OSError):  # it is saved all the same
                self._task(receipt.task).notice(path.name)

    def history(self, task: TaskName, only_newest: bool = False) -> History:
        histories = self._task(task).histories(only_newest)
        damaged = histories[0].damaged if histories else ()
        return next((h for h in histories if h.task == task), History(task, Runs.of(), damaged))

    def histories(self, pattern: TaskPattern) -> list[History]:
        paths: list[tuple[str, ...]] = [()]
        for wanted in (pattern.usecase, pattern.package, pattern.task):
            paths = [
                (*parts, name)
                for parts in paths
                for name in _folders(self._folder.joinpath(*parts))
                if wanted is None or folded(wanted) == folded(name)
            ]
        found = (history for parts in paths for history in self._task(TaskName(*parts)).histories())
        return sorted((h for h in found if pattern.matches(h.task)), key=lambda h: h.task)

    def lock(self, task: TaskName) -> AbstractContextManager[None]:
        return locked(self._folder.joinpath(*task))

    def _task(self, task: TaskName) -> TaskFolder:
        if task not in self._tasks:
            path = self._folder.joinpath(*task)
            self._tasks[task] = TaskFolder(path, task, Index(self._private, path))
        return self._tasks[task]


def _folders(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.name for entry in entries if entry.is_dir() and entry.name[0] != "."]
    except (FileNotFoundError, NotADirectoryError):
        return []
