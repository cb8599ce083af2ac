"""The last `ubunye-nb run` of each notebook: whether it finished, and which tasks it ran."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import Field

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Record, UnreadableError
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.history import History


class RunRef(Record):
    task: TaskName
    run_id: str
    # Why its end could not be saved. Only the process that ran it knows.
    unsaved: str | None = Field(default=None, exclude=True)


class NotebookRun(Record):
    notebook: str
    notebook_run_id: str
    finished: bool
    # Each task's last run, in the order in which the tasks first ran.
    runs: Sequence[RunRef] = ()
    # The runs of the last finished run before this one.
    earlier_runs: Sequence[RunRef] = ()
    # Older notes have these in place of `earlier_runs`, and reading turns them into those.
    earlier_tasks: Sequence[TaskName] = Field(default=(), exclude=True)
    # How many of its code cells were not recorded.
    left_out: int = 0

    @property
    def tasks(self) -> list[TaskName]:
        return [run.task for run in self.runs]


class NotebookRuns:
    """Keeps a note of each notebook's last run, as files. The Delta backend has a subclass."""

    def __init__(self, lineage: str, history: Callable[[TaskName], History]) -> None:
        self._folder, self._history = Path(lineage, ".notebooks"), history

    def save(self, run: NotebookRun) -> None:
        write_atomically(self._path(run.notebook), run.to_json())

    def begin(self, notebook: str, run_id: str) -> NotebookRun:
        """Note the notebook as unfinished, so that after a crash its last run is not current."""
        try:
            last = self._parsed(self._note(notebook))
            earlier = last.runs if last.finished else last.earlier_runs
        except UnreadableError:
            earlier = []
        run = NotebookRun(
            notebook=notebook, notebook_run_id=run_id, finished=False, earlier_runs=earlier
        )
        self.save(run)
        return run

    def all(self) -> list[NotebookRun]:
        runs = []
        for location, note in self._notes():
            try:
                runs.append(self._parsed(note))
            except UnreadableError as error:
                raise UbunyeError(
                    f"{location}, the note of a notebook's last run, is unreadable ({error}). "
                    "Run your notebooks again with `ubunye-nb run`."
                ) from None
        return sorted(runs, key=lambda run: run.notebook)

    def _parsed(self, note: bytes) -> NotebookRun:
        run = NotebookRun.from_json(note)
        migrated = (ref for task in run.earlier_tasks if (ref := self._run_before(run, task)))
        return run.replace(earlier_runs=run.earlier_runs or list(migrated), earlier_tasks=())

    def _run_before(self, run: NotebookRun, task: TaskName) -> RunRef | None:
        """Return the task's last success in an earlier `run` of the notebook."""
        for entry in reversed(self._history(task).successes()):
            is_earlier = entry.notebook_run_id not in (None, run.notebook_run_id)
            if is_earlier and entry.notebook == run.notebook:
                return RunRef(task=task, run_id=entry.run_id)
        return None

    def _note(self, notebook: str) -> bytes:
        return path.read_bytes() if (path := self._path(notebook)).exists() else b""

    def _notes(self) -> Iterator[tuple[str, bytes]]:
        return ((str(path), path.read_bytes()) for path in self._folder.glob("[!.]*.run"))

    def _path(self, notebook: str) -> Path:
        # Not *.json, which the engine would take for a receipt.
        return self._folder / f"{digest(notebook)[-16:]}.run"
