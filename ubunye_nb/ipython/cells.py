"""Opening a run when a task cell starts, and closing it when IPython is done with that cell."""

import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from types import FrameType

from IPython.core.error import UsageError
from IPython.core.interactiveshell import ExecutionResult, InteractiveShell

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.logs import log_fault
from ubunye_core.runtime.cell import CellBody
from ubunye_core.runtime.context import Context, Recorded
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.recorder import Failure
from ubunye_core.runtime.run import TaskRun
from ubunye_core.runtime.spec import TaskSpec
from ubunye_nb.ipython.caching import Caching
from ubunye_nb.ipython.displays import watching_displays
from ubunye_nb.ipython.rewrite import WRONG_MAGIC, TaskCell, TaskLineRewriter
from ubunye_nb.ipython.task_line import parse_task_line
from ubunye_nb.ipython.tracebacks import untimed_tracebacks
from ubunye_nb.ipython.unmarked import Chooser, UnmarkedCells
from ubunye_nb.ipython.whole_notebook import WholeNotebook
from ubunye_nb.notebooks.cell_syntax import cell_statements
from ubunye_nb.ui.documents.document import printable

_INTERRUPTED = "Interrupted while the task was being recorded."
_UNRECORDED = (
    "This cell leaves no receipt: recording raised {}. "
    "Please report this, with the traceback that UBUNYE_DEBUG=1 prints."
)


def without_traceback(error: BaseException) -> BaseException:
    """Have IPython show only the message. Our own frames would tell the user nothing."""
    vars(error)["_render_traceback_"] = lambda: [printable(str(error))]
    return error


@dataclass(eq=False)
class _OpenCell:
    run: TaskRun
    filename: str
    # The execution that the task belongs to. Others may start and end inside it.
    execution: ExecutionResult
    last_shown: BaseException | None
    # `%%capture` below the task line runs the body as an inner cell, and swallows its error.
    inner_error: BaseException | None = None


class TaskCells:
    def __init__(
        self,
        shell: InteractiveShell,
        context: Context,
        show: Callable[[Recorded], None],
        chooser: Chooser,
    ) -> None:
        self.rewriter = TaskLineRewriter(shell.transform_cell)
        self.unmarked = UnmarkedCells(chooser)
        self.caching = Caching(shell, context, self.rewriter.cells)
        self._shell, self._context, self._show = shell, context, show
        self._open: list[_OpenCell] = []
        self._notebook = chooser if isinstance(chooser, WholeNotebook) else None

    def begin(self, number: int) -> None:
        """Start a run. The task line is rewritten to this call, so an error stops the body."""
        caller = sys._getframe(1)
        execution = self._shell.displayhook.exec_result
        # `%%timeit` would run the task many times, and that flag of `%%time` would hide its error.
        if execution is None or caller.f_locals is not self._shell.user_ns:
            raise UsageError(WRONG_MAGIC)
        with self._starting():
            self._open_run(*self._marked(self.rewriter.cells[number]), caller, execution)

    def begin_unmarked(self) -> None:
        execution = self._shell.displayhook.exec_result
        assert execution
        with self._starting():
            try:
                spec, code, roles = self.unmarked.starting(execution.info)
                namespace, volatile = self._shell.user_ns, self._context.volatile_values
                body = CellBody(code.body, code.statements, namespace, volatile, roles=roles)
            except Exception as error:
                # Nobody asked for this cell by name, so it must run whatever goes wrong here.
                log_fault("starting to record a cell")
                print(_UNRECORDED.format(type(error).__name__), file=sys.stderr)
                return
            self._open_run(spec, body, Plan(), sys._getframe(1), execution)

    @contextmanager
    def _starting(self) -> Iterator[None]:
        try:
            with self._showing():
                yield
        except UbunyeError as error:
            raise without_traceback(error) from None
        except KeyboardInterrupt:
            raise without_traceback(KeyboardInterrupt(_INTERRUPTED)) from None

    def _marked(self, cell: TaskCell) -> tuple[TaskSpec, CellBody, Plan]:
        with as_usage_error():
            spec, plan = parse_task_line(cell.line, self._context)
            if not cell.body.strip():
                raise UbunyeError("The task has no code. Put it below the task line.")
            try:
                statements = cell_statements(cell.body)
            except (SyntaxError, RecursionError):
                statements = []  # it is under a magic, which is about to report it
        notebook, volatile = self._notebook, self._context.volatile_values
        later = notebook.read_later() if notebook else None
        body = CellBody(cell.body, statements, self._shell.user_ns, volatile, later)
        place = notebook.place_of_task() if notebook else None
        return replace(spec, line=cell.line, cell=place), body, plan

    def _open_run(
        self,
        spec: TaskSpec,
        body: CellBody,
        plan: Plan,
        caller: FrameType,
        execution: ExecutionResult,
    ) -> None:
        run = TaskRun(spec, self._context, body, plan)
        # List it before it starts, so that no interrupt can leave a run that nothing will close.
        self._open.append(_OpenCell(run, caller.f_code.co_filename, execution, _last_shown()))
        run.prepare()
        run.while_body_runs(untimed_tracebacks(self._shell, run))
        is_hit = self.caching.look(run, CellCode(body.text, body.statements))
        if not (plan.outputs or is_hit):
            run.while_body_runs(watching_displays(self._shell, run))

    def _innermost(self) -> _OpenCell | None:
        while self._open and self._open[-1].run.is_over:
            self._open.pop()
        return self._open[-1] if self._open else None

    def close_interrupted(self, *event: object) -> None:
        """Close each run whose cell has ended, but whose `after_cell` an interrupt cut short."""
        while (cell := self._innermost()) and not _is_executing(cell.execution):
            self._close(KeyboardInterrupt())
            cell.execution.error_in_exec = cell.execution.error_in_exec or KeyboardInterrupt()

    def after_cell(self, result: ExecutionResult | None) -> None:
        if not (cell := self._innermost()):
            return
        is_inner = result is not cell.execution
        if result is None or (is_inner and result is not self._shell.last_execution_result):
            # An interrupt landed in IPython's own code, which then lost the cell's result.
            self._close(KeyboardInterrupt())
            return
        error = result.error_before_exec or result.error_in_exec
        if is_inner:
            cell.inner_error = error or cell.inner_error
        else:
            self._close(error or self._swallowed(cell))

    def _swallowed(self, cell: _OpenCell) -> BaseException | None:
        """Return an error of the body that a magic hid, as `%%time` does before IPython 9."""
        shown = _last_shown()
        if shown is None or shown is cell.last_shown:
            return cell.inner_error
        frames = traceback.walk_tb(shown.__traceback__)
        is_bodys = any(frame.f_code.co_filename.startswith("<timed ") for frame, _ in frames)
        return shown if is_bodys else cell.inner_error

    def after_execution(self) -> None:
        """Close the run of a silent cell, as in `%run other.ipynb`, which has no `after_cell`."""
        result = self._shell.last_execution_result
        cell = self._innermost()
        if cell and result is cell.execution and getattr(result.info, "silent", False):
            self.after_cell(result)

    def abandon(self) -> None:
        while self._innermost():
            self._close(UbunyeError("The extension was unloaded while the task ran."))

    def _close(self, error: BaseException | None) -> None:
        cell = self._open[-1]
        is_script = self._context.handover and self._context.handover.script
        if is_script and isinstance(error, SystemExit) and not error.code:
            error = None
        try:
            with self._showing():
                self.caching.close()
                cell.run.finish(Failure.raised_in(cell.filename, error))
        except UbunyeError as problem:
            self._fail(cell.execution, without_traceback(problem))
        except KeyboardInterrupt:
            self._fail(cell.execution, without_traceback(KeyboardInterrupt(_INTERRUPTED)))
        except Exception:
            self._open = [other for other in self._open if other is not cell]  # it would fail again
            raise

    @contextmanager
    def _showing(self) -> Iterator[None]:
        """Show the card of a run that ends in this block, above any error that it raises."""
        try:
            yield
        finally:
            if self._open and self._open[-1].run.is_over and (done := self._open.pop().run.to_show):
                self._show(done)

    def _fail(self, execution: ExecutionResult, error: BaseException) -> None:
        # IPython only prints what an event handler raises, and Run All would go on.
        execution.error_in_exec = error
        self._shell.last_execution_succeeded = False
        self._shell.showtraceback((type(error), error, None))


def _is_executing(execution: ExecutionResult) -> bool:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    running = (f for f in frames if f.f_code.co_name == "run_cell_async")
    return any(frame.f_locals.get("result") is execution for frame in running)


def _last_shown() -> BaseException | None:
    return getattr(sys, "last_value", None)


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except UbunyeError as error:
        raise UsageError(str(error)) from None
