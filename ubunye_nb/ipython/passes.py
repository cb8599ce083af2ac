"""Which of a front end's requests came together, as those of one Run All do."""

import time
from datetime import datetime
from typing import Any

from IPython.core.interactiveshell import InteractiveShell


class Passes:
    """Nobody can edit a cell in the course of one pass, so no cell runs twice in it."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        self.number = 0
        self._first: dict[str, Any] = {}
        self._latest: dict[str, Any] = {}
        # By our clock. A request's date is by the front end's, which may be set otherwise.
        self._started = self._ended = 0.0

    def before_execution(self) -> None:
        request = getattr(self._shell, "parent_header", None) or {}
        if not (request and (request is self._latest or self._goes_on(request))):
            self.number += 1
            self._first, self._started = request, time.monotonic()
        self._latest = request

    def after_cell(self, result: object) -> None:
        self._ended = time.monotonic()

    def _goes_on(self, request: dict[str, Any]) -> bool:
        both = (self._first, request)
        # papermill and nbconvert wait for each cell, and have nobody to answer `input()`.
        if all(one.get("content", {}).get("allow_stdin") is False for one in both):
            return True
        first, sent = (one.get("header", {}).get("date") for one in both)
        if not (isinstance(first, datetime) and isinstance(sent, datetime)):
            return False
        # It was sent while the kernel was still busy.
        return (sent - first).total_seconds() < self._ended - self._started
