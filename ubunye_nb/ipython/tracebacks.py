"""Keeping the time that IPython takes to draw a traceback out of a run's timings."""

from collections.abc import Iterator
from contextlib import contextmanager

from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.runtime.run import TaskRun


@contextmanager
def untimed_tracebacks(shell: InteractiveShell, run: TaskRun) -> Iterator[None]:
    """IPython draws a traceback before it tells us that the cell has ended."""
    original, was_own = shell.showtraceback, "showtraceback" in vars(shell)
    untimed = vars(shell)["showtraceback"] = run.recorder.untimed()(original)
    try:
        yield
    finally:
        # The cell may have put a function of its own there, as rich.traceback.install does.
        if vars(shell).get("showtraceback") is untimed:
            del vars(shell)["showtraceback"]
            if was_own:
                vars(shell)["showtraceback"] = original
