"""Running a notebook in a fresh kernel, and noting which tasks it ran."""

import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import zmq
from jupyter_client.kernelspec import KernelSpecManager, NoSuchKernel
from jupyter_client.manager import AsyncKernelManager
from jupyter_core.utils import ensure_event_loop, run_sync
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from nbformat import NotebookNode

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Cell, Receipt
from ubunye_core.model.redaction import redacted
from ubunye_core.runtime.context import HANDOVER_VARIABLE, Handover, last_of_each
from ubunye_core.store import Store
from ubunye_core.store.notebook_runs import NotebookRun
from ubunye_nb.ci.parameters import inject
from ubunye_nb.notebooks.files import saved_ids
from ubunye_nb.notebooks.outline import is_left_out, outline

_SECONDS_TO_STOP = 5
_LOAD_EXTENSION = "--IPKernelApp.extra_extensions=ubunye_nb.ipython.startup"
_HIDDEN = " (its message may quote rows: --show-rows prints it)"
# Their messages name code and files, and never a value.
_PLAIN_ERRORS = (
    "FileNotFoundError",
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "ReplayAbandoned",
    "UsageError",
)

# Called with the number of the cell that starts, counted from 1, and the number of cells.
CellProgress = Callable[[int, int], None]


class _Manager(AsyncKernelManager):
    launcher: Sequence[str] = ()

    def format_kernel_cmd(self, extra_arguments: list[str] | None = None) -> list[str]:
        return [*self.launcher, *super().format_kernel_cmd(extra_arguments), _LOAD_EXTENSION]


@dataclass(frozen=True)
class Runner:
    store: Store
    variables: Mapping[str, str]
    # None means this Python, whatever kernel the notebook was last saved with.
    kernel: str | None = None
    timeout: float | None = None
    # Whether an error may include an exception's message, which can quote rows.
    show_rows: bool = True
    # None means this process's environment.
    env: Mapping[str, str] | None = None
    temporary: Path | None = None
    # The arguments to put before the kernel's command.
    launcher: Sequence[str] = ()
    # Whether the cells that have no task line are recorded too.
    all_cells: bool = False
    # Whether the global random generators start from a fixed seed.
    is_seeded: bool = False
    cache: Literal["all", "marked", "none"] = "none"

    def run(
        self, notebook: NotebookNode, record: NotebookRun, progress: CellProgress
    ) -> tuple[list[Receipt], str | None]:
        """Execute `notebook` in place and complete `record`. Return its runs and any error."""
        for cell in notebook.cells:
            if cell.cell_type == "code":
                # Past a failure, an old output must not pass for a new one.
                cell.update(outputs=[], execution_count=None)
        inject(notebook, self.variables)
        with tempfile.TemporaryDirectory(dir=self.temporary) as scratch:
            journal = Path(scratch, "journal")
            journal.touch()
            path, cells = self.store.root / record.notebook, Path(scratch, "cells.jsonl")
            handed = outline(notebook, saved_ids(path))
            cells.write_text("".join(f"{cell.model_dump_json()}\n" for cell in handed), "utf-8")
            handover = Handover(
                notebook=record.notebook,
                notebook_run_id=record.notebook_run_id,
                variables=dict(self.variables),
                journal=str(journal),
                cells=str(cells),
                all_cells=self.all_cells,
                is_seeded=self.is_seeded,
                cache=self.cache,
                script=None if path.suffix.lower() == ".ipynb" else str(path),
            )
            error = self._execute(notebook, handover, Path(scratch), progress)
            runs = handover.read_journal()

        histories, receipts = cache(self.store.receipts.history), []
        for ref in runs:
            if receipt := histories(ref.task).find(ref.run_id):
                receipts.append(receipt)
            else:
                error = error or f"{ref.task.short} ran, and its receipt is not in the store."
        # Of the errors that are ours, only a receipt may have the message.
        kind, _, message = (receipts[-1].error or "").partition(": ") if receipts else ("", "", "")
        if error and message and error.endswith(f" failed: {kind}{_HIDDEN}"):
            error = f"{error.removesuffix(_HIDDEN)}: {message}"
        if self.all_cells and receipts and not error:
            error = _unrecorded(notebook, receipts)
        left_out = 0 if self.all_cells else sum(is_left_out(cell.source) for cell in handed)
        outcome = {"finished": not error, "runs": last_of_each(runs), "left_out": left_out}
        self.store.notebook_runs.save(record.model_copy(update=outcome))
        return receipts, error

    def _execute(
        self, notebook: NotebookNode, handover: Handover, scratch: Path, progress: CellProgress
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
        # With one hash seed, a set of texts has the same order in every run.
        env = {"PYTHONHASHSEED": "0", **(self.env or os.environ)} | {
            "UBUNYE_DIR": str(self.store.root),
            "UBUNYE_LINEAGE_DIR": self.store.lineage,
            "UBUNYE_LINEAGE_BACKEND": self.store.backend,
            HANDOVER_VARIABLE: handover.model_dump_json(),
        }
        folder = (self.store.root / handover.notebook).parent
        # On the main thread nbclient takes Ctrl-C for itself, and tears the kernel down mid-cell.
        # ZeroMQ needs a selector loop, which is not the default on Windows.
        with ThreadPoolExecutor(1, initializer=ensure_event_loop, initargs=(True,)) as pool:
            # The kernel copies what its subprocesses print to its own stdout, which is for --json.
            execution = pool.submit(
                client.execute, cwd=str(folder), env=env, cleanup_kc=True, stdout=subprocess.DEVNULL
            )
            try:
                execution.result(self.timeout)
            except (KeyboardInterrupt, futures.TimeoutError) as error:
                stopping.set()
                _stop_kernel(manager, execution)
                if isinstance(error, KeyboardInterrupt):
                    raise
                problem = f"it was still running after {self.timeout:g} s (--timeout)"
            except CellExecutionError as error:
                is_exit = error.ename == "SystemExit" and error.evalue in ("", "0", "None")
                if is_exit and handover.script:
                    return None
                problem = self._describe(error)
            except DeadKernelError:
                problem = "the kernel died"
            except RuntimeError as error:
                return f"The kernel did not start: {error}"
            else:
                return None
        first_line = notebook.cells[current].source.strip().partition("\n")[0]
        places = (cell.place for cell in handover.read_cells() if cell.place.number == current + 1)
        title = next(places, Cell(number=current + 1)).title
        return f"C{title[1:]} ({redacted(first_line)[:60]}) failed: {problem}"

    def _describe(self, error: CellExecutionError) -> str:
        if error.ename == "UbunyeError":
            return redacted(error.evalue)
        if error.ename in (*_PLAIN_ERRORS, *_class_names(UbunyeError)):
            return redacted(f"{error.ename}: {error.evalue}")
        if not self.show_rows:
            return redacted(error.ename) + _HIDDEN
        return redacted(f"{error.ename}: {error.evalue}")

    def _kernel_manager(self, scratch: Path) -> AsyncKernelManager:
        specs = KernelSpecManager() if self.kernel else KernelSpecManager(kernel_dirs=[])
        manager = _Manager(kernel_name=self.kernel or "python3", kernel_spec_manager=specs)
        manager.launcher = self.launcher
        try:
            specs.get_kernel_spec(manager.kernel_name)
        except NoSuchKernel:
            known = ", ".join(specs.find_kernel_specs())
            raise UbunyeError(f"There is no kernel {self.kernel}. Use one of: {known}.") from None
        manager.connection_file = str(scratch / "kernel.json")
        # Sockets in a private folder cannot collide with another run's ports, or be listened to.
        if os.name == "posix" and len(os.fsencode(scratch)) < 90:
            manager.transport, manager.ip = "ipc", str(scratch / "k")
        elif zmq.has("curve"):
            manager.transport_encryption = "auto"  # releases without it ignore this
        return manager


def _unrecorded(notebook: NotebookNode, receipts: Sequence[Receipt]) -> str | None:
    """Return an error for the first cell that ran well and left no receipt. It must not pass."""
    recorded = {run.cell.number for run in receipts if run.cell}
    for number, cell in enumerate(notebook.cells, 1):
        has_code = any(line.strip()[:1] not in ("", "#") for line in cell.source.splitlines())
        has_failed = any(output.output_type == "error" for output in cell.get("outputs", ()))
        if cell.get("execution_count") and has_code and not (has_failed or number in recorded):
            return (
                f"Cell {number} was not recorded. Check that no cell above resets IPython's hooks."
            )
    return None


def _class_names(kind: type[Exception]) -> list[str]:
    return [kind.__name__, *(name for sub in kind.__subclasses__() for name in _class_names(sub))]


def _stop_kernel(manager: AsyncKernelManager, execution: Future[NotebookNode]) -> None:
    """Interrupt the cell, so that its receipt says so. Kill a kernel that will not stop."""
    for number in (signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGKILL", signal.SIGTERM)):
        if not execution.done() and manager.has_kernel:
            run_sync(manager.signal_kernel)(number)
            wait([execution], _SECONDS_TO_STOP)
