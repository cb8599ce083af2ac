"""A baseline folder, meant to be committed.

A marked task's receipt is `<usecase>/<package>/<task>.json`, with a suffix if a namesake has that.
A notebook that was run whole also has `cells/<notebook>.json`, which lists its cells in order. That
holds the receipts of its unmarked cells and the places of its marked ones, so no cell's number is
stored.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName, folded, notebook_stem
from ubunye_core.model.receipt import Cell, Receipt, Record, UnreadableError
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.baseline_text import notebook_text, receipt_text
from ubunye_core.store.receipt_files import file_contents, parse_receipt, read_receipt

_RECEIPTS = "[!.]*/[!.]*/[!.]*.json"
_CELLS = "cells"
# In characters, which may each take three of a file name's 255 bytes.
_LONGEST_NAME = 80


class TaskIn(NamedTuple):
    """A task in one notebook, or in the file that is paired with it."""

    task: TaskName
    notebook_stem: str

    @classmethod
    def of(cls, run: Receipt) -> "TaskIn":
        return cls(run.task, notebook_stem(run.notebook))


@dataclass(frozen=True)
class Exported:
    path: Path
    receipt: Receipt

    def baseline_of(self, run: Receipt) -> Receipt:
        """Return the receipt to judge a run by, which may be the very run that was exported."""
        # The gate takes one id on both sides to mean that there is no baseline.
        is_same = self.receipt.run_id == run.run_id
        return self.receipt.replace(run_id=f"{run.run_id}-exported") if is_same else self.receipt


@dataclass(frozen=True)
class Export:
    """What an export did to the folder."""

    tasks: Mapping[TaskIn, Path]
    removed: Sequence[TaskName]
    written: Sequence[Path]
    unchanged: Sequence[Path]
    deleted: Sequence[Path]


class _Entry(Record):
    """A task in a cell. An unmarked one has the rest of its receipt here too."""

    task_path: str
    cell: dict[str, Any]


class _NotebookFile(Record):
    notebook: str
    cells: list[list[_Entry]]


class Baseline:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.tasks: dict[TaskIn, Exported] = {}
        # Why a file could not be used. An export may replace such a file, say after a merge.
        self.problems: dict[Path, UbunyeError] = {}
        self._notebooks: dict[str, Path] = {}
        for path in sorted(folder.glob(_RECEIPTS)):
            try:
                self._add(path, read_receipt(path))
            except UbunyeError as error:
                self.problems[path] = error
        for path in sorted(folder.glob(f"{_CELLS}/[!.]*.json")):
            try:
                self._add_notebook(path)
            except UnreadableError as error:
                advice = "Restore it, or run its notebook and export every task."
                self.problems[path] = UbunyeError(f"{path} is not readable ({error}). {advice}")
            except UbunyeError as error:
                self.problems[path] = error
        self._owners: dict[str, object] = {
            **{folded(str(old.path)): task for task, old in self.tasks.items()},
            **{folded(str(path)): notebook for notebook, path in self._notebooks.items()},
        }

    def move(self, old: TaskIn, new: TaskIn) -> None:
        """Let a task that is now in another notebook keep its file."""
        self.tasks[new] = self.tasks.pop(old)

    def write(
        self, receipts: Sequence[Receipt], removed: Sequence[TaskIn], whole: Collection[str]
    ) -> Export:
        """Put these receipts in, and take those tasks out. Raises UbunyeError before any write.

        `whole` names the notebooks all of whose tasks are among the receipts.
        """
        new = {TaskIn.of(receipt): receipt for receipt in receipts}
        old = [self.tasks[task] for task in (*new, *removed) if task in self.tasks]
        after = {task: e.receipt for task, e in self.tasks.items() if task not in removed} | new
        paths = {task: self._task_path(task) for task, run in new.items() if run.is_marked}
        texts = {
            path: receipt_text(_fields(new[t].replace(cell=None))) for t, path in paths.items()
        }
        for notebook in dict.fromkeys(r.notebook for r in (*receipts, *(e.receipt for e in old))):
            if notebook and (
                runs := [r for r in after.values() if r.notebook == notebook and r.cell]
            ):
                path = self._notebook_path(notebook)
                if path in self.problems and notebook not in whole:
                    raise self.problems[path]
                texts[path] = notebook_text(notebook, _by_cell(runs))
                paths |= {TaskIn.of(run): path for run in runs if not run.is_marked}
        held = [e.path for e in old] + [self._notebooks.get(e.receipt.notebook or "") for e in old]
        deleted = [path for path in dict.fromkeys(held) if path and path not in texts]
        written = [path for path, text in texts.items() if not _holds(path, text)]
        for path in written:
            write_atomically(path, texts[path].encode())
        for path in deleted:
            self._delete(path)
        unchanged = [path for path in texts if path not in written]
        names = [gone.task for gone in removed]
        return Export({task: paths[task] for task in new}, names, written, unchanged, deleted)

    def _add(self, path: Path, receipt: Receipt) -> None:
        if other := self.tasks.get(TaskIn.of(receipt)):
            raise UbunyeError(
                f"{other.path} and {path} are both receipts of {receipt.task.short}. Delete one."
            )
        self.tasks[TaskIn.of(receipt)] = Exported(path, receipt)

    def _add_notebook(self, path: Path) -> None:
        file = _NotebookFile.from_json(file_contents(path))
        for cell, entry in list(_placed(file)):
            if isinstance(entry, Receipt):
                self._add(path, entry.replace(cell=cell, notebook=file.notebook))
            # A marked task's own file may have been deleted by hand.
            elif (old := self.tasks.get(entry)) and old.receipt.notebook == file.notebook:
                # Taken out and put back, so that the tasks are in the notebook's order.
                self._add(self.tasks.pop(entry).path, old.receipt.replace(cell=cell))
        self._notebooks[file.notebook] = path

    def _task_path(self, task: TaskIn) -> Path:
        if (old := self.tasks.get(task)) and old.receipt.is_marked:
            return old.path
        usecase, package, name = task.task
        return self._claim(self._folder / usecase / package / f"{name}.json", task)

    def _notebook_path(self, notebook: str) -> Path:
        name = re.sub(r"[^\w.-]", "-", notebook)[-_LONGEST_NAME:].lstrip(".-")
        path = self._folder / _CELLS / f"{name}.json"
        return self._notebooks.get(notebook) or self._claim(path, notebook)

    def _claim(self, path: Path, owner: object) -> Path:
        # Sales.json and sales.json are one file once the folder is cloned on macOS or Windows.
        suffixed = path.with_stem(f"{path.stem}~{digest(owner)[-8:]}")
        if suffixed.exists() or self._owners.setdefault(folded(str(path)), owner) != owner:
            return suffixed
        return path

    def _delete(self, path: Path) -> None:
        path.unlink()
        with suppress(OSError):  # the folder has other files
            for parent in path.relative_to(self._folder).parents[:-1]:
                (self._folder / parent).rmdir()


def read_baseline(folder: Path) -> dict[TaskIn, Exported]:
    """Return each task's receipt, with a notebook's tasks in the order of its cells.

    An unreadable file may be a missing task's: raise UbunyeError.
    """
    baseline = Baseline(folder)
    for problem in baseline.problems.values():
        raise problem
    return baseline.tasks


def _placed(file: _NotebookFile) -> Iterator[tuple[Cell, Receipt | TaskIn]]:
    for number, entries in enumerate(file.cells, 1):
        for entry in entries:
            cell = Cell.from_json(json.dumps(entry.cell | {"number": number}).encode())
            if cell.marked:
                yield cell, TaskIn(TaskName.parse(entry.task_path), notebook_stem(file.notebook))
            else:
                yield cell, parse_receipt(json.dumps(entry.model_dump(exclude={"cell"})).encode())


def _by_cell(runs: Sequence[Receipt]) -> list[list[dict[str, Any]]]:
    cells: list[list[dict[str, Any]]] = []
    # A cell that had not been saved when it ran has no number, and goes last.
    for run in sorted(runs, key=lambda run: (not (run.cell and run.cell.number), run.task)):
        assert run.cell
        entry: dict[str, Any] = {"task_path": str(run.task)} if run.is_marked else _fields(run)
        entry.pop("notebook", None)
        entry["cell"] = run.cell.model_dump(exclude={"number"}, exclude_defaults=True)
        number = run.cell.number or len(cells) + 1
        cells += [[] for _ in range(number - len(cells))]
        cells[number - 1].append(entry)
    return cells


def _fields(receipt: Receipt) -> dict[str, Any]:
    fields = receipt.model_dump(exclude_defaults=True)
    return fields | {"outputs": fields.get("outputs", [])}


def _holds(path: Path, text: str) -> bool:
    """Return whether the file has this JSON, whatever git or a formatter did to its spacing."""
    with suppress(UnreadableError, ValueError, RecursionError):
        return bool(json.loads(file_contents(path)) == json.loads(text))
    return False
