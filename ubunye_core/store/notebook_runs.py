"""The last `ubunye-nb run` of each notebook: whether it finished, and which tasks it ran."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import Field

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Record, UnreadableError
from ubunye_core.store.atomic import write_atomically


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
    # How many of its code cells were not recorded.
    left_out: int = 0

    @property
    def tasks(self) -> list[TaskName]:
        return [run.task for run in self.runs]


class NotebookRuns:
    """Keeps a note of each notebook's last run, as files. The Delta backend has a subclass."""

    def __init__(self, lineage: str) -> None:
        self._folder = Path(lineage, ".notebooks")

    def save(self, run: NotebookRun) -> None:
        write_atomically(self._path(run.notebook), run.to_json())

    def begin(self, notebook: str, run_id: str) -> NotebookRun:
        """Note the notebook as unfinished, so that after a crash its last run is not current."""
        try:
            last = NotebookRun.from_json(self._note(notebook))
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
                runs.append(NotebookRun.from_json(note))
            except UnreadableError as error:
                raise UbunyeError(
                    f"{location}, the note of a notebook's last run, is unreadable ({error}). "
                    "Run your notebooks again with `ubunye-nb run`."
                ) from None
        return sorted(runs, key=lambda run: run.notebook)

    def _note(self, notebook: str) -> bytes:
        return path.read_bytes() if (path := self._path(notebook)).exists() else b""

    def _notes(self) -> Iterator[tuple[str, bytes]]:
        return ((str(path), path.read_bytes()) for path in self._folder.glob("[!.]*.run"))

    def _path(self, notebook: str) -> Path:
        # Not *.json, which the engine would take for a receipt.
        return self._folder / f"{digest(notebook)[-16:]}.run"
