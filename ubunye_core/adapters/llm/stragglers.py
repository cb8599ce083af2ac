"""When one call of an `asyncio.gather` is refused, the cell ends and the others go on.

Outside the task they would be live, and under no limit. So they are cancelled with it.
"""

import asyncio
from contextlib import suppress
from typing import Any


class Stragglers:
    def __init__(self, body: object) -> None:
        self._body = body
        # The code of each coroutine that was refused. Its siblings run the same code.
        self._codes: set[object] = set()

    def note_refusal(self) -> None:
        if (task := _current()) and task is not self._body:
            self._codes.add(_code(task))

    def cancel(self) -> None:
        with suppress(RuntimeError):  # no loop runs here, so `asyncio.run` has cancelled them
            for task in asyncio.all_tasks() if self._codes else ():
                if _code(task) in self._codes and task is not _current():
                    task.cancel()


def _current() -> "asyncio.Task[Any] | None":
    with suppress(RuntimeError):
        return asyncio.current_task()
    return None


def _code(task: "asyncio.Task[Any]") -> object:
    return getattr(task.get_coro(), "cr_code", task)
