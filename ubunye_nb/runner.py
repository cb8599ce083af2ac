"""Running a notebook in a fresh kernel, and noting which tasks it ran."""

import json
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from ubunye_core.errors import UbunyeError
from ubunye_core.receipt import Receipt
from ubunye_core.recording.context import HANDOVER_VARIABLE, Handover
from ubunye_core.redaction import redacted
from ubunye_core.store import Store
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.notebook_runs import NotebookRun

_SECONDS_TO_STOP = 5

# Called with the number of the cell that starts, counted from 1, and the number of cells.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class NotebookResult:
    notebook: str
    receipts: list[Receipt]
    # Why it did not finish.
    error: str | None


def read_notebook(path: Path) -> NotebookNode:
    """Raises UbunyeError."""
    try:
        notebook: NotebookNode = nbformat.reads(json.dumps(json.loads(path.read_bytes())), 4)
        if not all(isinstance(cell.source, str) and cell.cell_type for cell in notebook.cells):
            raise ValueError
    except (ValueError, TypeError, KeyError, AttributeError, nbformat.ValidationError):
        raise UbunyeError(
            f"{path} is not a notebook. Give an .ipynb file that Jupyter can open."
        ) from None
    return notebook


def write_notebook(notebook: NotebookNode, path: Path) -> None:
    write_atomically(path, (nbformat.writes(notebook) + "\n").encode())


@dataclass(frozen=True)
class Runner:
    store: Store
    variables: Mapping[str, str]
    # None is this Python, whatever kernel the notebook was last saved with.
    kernel: str | None = None

    def run(self, notebook: NotebookNode, note: NotebookRun, progress: Progress) -> NotebookResult:
        """Execute `notebook` in place, and complete the note that `NotebookRuns.begin` made."""
        for cell in notebook.cells:
            if cell.cell_type == "code":
                # Past a failure, an old output must not pass for a new one.
                cell.update(outputs=[], execution_count=None)
        with tempfile.TemporaryDirectory() as scratch:
            journal = Path(scratch, "journal")
            journal.touch()
            handover = Handover(
                notebook=note.notebook,
                notebook_run_id=note.notebook_run_id,
                variables=dict(self.variables),
                journal=str(journal),
            )
            error = self._execute(notebook, handover, Path(scratch), progress)
            runs = handover.read_journal()

        receipts = []
        for ref in runs:
            if receipt := self.store.receipts.history(ref.task).find(ref.run_id):
                receipts.append(receipt)
            else:
                error = error or f"{ref.task.short} ran, and its receipt is not in the store."
        self.store.notebook_runs.save(note.model_copy(update={"finished": not error, "runs": runs}))
        return NotebookResult(note.notebook, receipts, error)

    def _execute(
        self, notebook: NotebookNode, handover: Handover, scratch: Path, progress: Progress
    ) -> str | None:
        current, stopping = 0, threading.Event()

        def on_cell_start(cell: NotebookNode, cell_index: int) -> None:
            nonlocal current
            if stopping.is_set():
                raise DeadKernelError("stopped")
            current = cell_index
            progress(cell_index + 1, len(notebook.cells))

        manager = self._kernel_manager(scratch)
        client = NotebookClient(notebook, manager, on_cell_start=on_cell_start)
        environment = os.environ | {
            "UBUNYE_DIR": str(self.store.root),
            "UBUNYE_LINEAGE_DIR": self.store.lineage,
            "UBUNYE_LINEAGE_BACKEND": self.store.backend,
            HANDOVER_VARIABLE: handover.model_dump_json(),
        }
        folder = (self.store.root / handover.notebook).parent
        # On the main thread nbclient takes Ctrl-C for itself, and tears the kernel down mid-cell.
        with ThreadPoolExecutor(1) as pool:
            # The kernel copies what its subprocesses print to its own stdout, which is for --json.
            execution = pool.submit(
                client.execute,
                cwd=str(folder),
                env=environment,
                cleanup_kc=True,
                stdout=subprocess.DEVNULL,
            )
            try:
                execution.result()
            except KeyboardInterrupt:
                stopping.set()
                _stop(manager, execution)
                raise
            except CellExecutionError as error:
                is_ours = error.ename == "UbunyeError"
                problem = error.evalue if is_ours else f"{error.ename}: {error.evalue}"
            except DeadKernelError:
                problem = "the kernel died"
            except RuntimeError as error:
                return f"The kernel did not start: {error}"
            else:
                return None
        first_line = notebook.cells[current].source.strip().partition("\n")[0]
        return f"Cell {current + 1} ({redacted(first_line)[:60]}) failed: {redacted(problem)}"

    def _kernel_manager(self, scratch: Path) -> AsyncKernelManager:
        specs = KernelSpecManager() if self.kernel else KernelSpecManager(kernel_dirs=[])
        manager = AsyncKernelManager(
            kernel_name=self.kernel or "python3", kernel_spec_manager=specs
        )
        try:
            specs.get_kernel_spec(manager.kernel_name)
        except NoSuchKernel:
            known = ", ".join(specs.find_kernel_specs())
            raise UbunyeError(f"There is no kernel {self.kernel}. Use one of: {known}.") from None
        # Sockets in a private folder cannot collide with another run's ports, or be listened to.
        if os.name == "posix" and len(os.fsencode(scratch)) < 90:
            manager.transport, manager.ip = "ipc", str(scratch / "k")
        return manager


def _stop(manager: AsyncKernelManager, execution: Future[NotebookNode]) -> None:
    """Interrupt the cell, so that its receipt says so. Kill a kernel that will not stop."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        if not execution.done() and manager.has_kernel:
            run_sync(manager.signal_kernel)(stop)
            wait([execution], _SECONDS_TO_STOP)
