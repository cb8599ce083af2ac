"""The edits that JupyterLab's commands make to a cell."""

import ast
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

from ubunye_core.compare.comparison import next_version
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.runtime.spec import DEFAULT_VERSION
from ubunye_core.store import Store
from ubunye_nb.notebooks.cell_syntax import (
    cell_statements,
    named_task,
    split_task_cell,
    task_comment_problem,
    word_spans,
)
from ubunye_nb.notebooks.saved_cells import task_bodies


def as_task(store: Store, source: str, others: Sequence[str], folder: Path) -> str:
    """Add a task line, named after the last assignment. Raises UbunyeError.

    The name is not in the store, the `others` cells, or a notebook that is saved in `folder`.
    """
    if split_task_cell(lines := source.splitlines(keepends=True)):
        raise UbunyeError("This cell is a task already.")
    if problem := task_comment_problem(lines):
        raise UbunyeError(problem)
    taken, stem = {named_task(other)[0] for other in others}, _last_assigned(source) or "task"
    saved = (path for path in folder.glob("*.ipynb") if not path.is_symlink())
    taken |= {task for path in saved for task in task_bodies(path)}
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    free = (task for task in map(TaskName.parse, names) if task not in taken)
    task = next(task for task in free if not store.receipts.history(task).runs)
    return f"# ubunye: task {task.short}\n{source}"


def bumped(store: Store, source: str, notebook: str) -> str:
    """Return the cell with the next version on its task line. Raises UbunyeError."""
    task, lines = named_task(source)[0], source.splitlines(keepends=True)
    if task is None or not (parts := split_task_cell(lines)):
        raise UbunyeError("This cell is not a task. Make it one first.")
    # The arguments end the line. Before them, a # would be taken for the start of a remark.
    line, at = parts[1], len(parts[0])
    mark, _, ending = lines[at].rpartition(line)
    spans = word_spans(line)
    words = [line[start:end] for start, end in spans]
    # With no flag, its version is that of its config, which its last run has.
    runs = store.history(task, notebook).runs
    version, (start, end) = (runs[-1].version if runs else DEFAULT_VERSION), [spans[0][1]] * 2
    for number, word in enumerate(words):
        if word.startswith("--version="):
            version, start, end = word.partition("=")[2], spans[number - 1][1], spans[number][1]
        elif number and words[number - 1] == "--version":
            version, start, end = word, spans[number - 2][1], spans[number][1]
    if not (raised := next_version((version or "").strip("'\""))):
        raise UbunyeError(f"{version} is not a version that can be raised. Write it as 0.2.0.")
    lines[at] = f"{mark}{line[:start]} --version {raised}{line[end:]}{ending}"
    return "".join(lines)


def _last_assigned(source: str) -> str | None:
    with suppress(SyntaxError, UbunyeError):
        for statement in reversed(cell_statements(source)):
            for target in statement.targets if isinstance(statement, ast.Assign) else ():
                for node in ast.walk(target):
                    if isinstance(node, ast.Name) and not node.id.startswith("_"):
                        return TaskName.parse(node.id).task
    return None
