"""The `ubunye` logger. Everything goes to it at DEBUG, because a traceback can quote a row."""

import logging
import os
import sys

log = logging.getLogger("ubunye")


class _DebugHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # The stream is looked up each time, because a kernel and `%%capture` replace it.
        print(f"ubunye: {self.format(record)}", file=sys.stderr)


_handler = _DebugHandler()


def apply_debug_variable() -> None:
    """Print the log to stderr if UBUNYE_DEBUG is set, and stop if it no longer is."""
    is_wanted = os.environ.get("UBUNYE_DEBUG", "") not in ("", "0")
    if is_wanted != (_handler in log.handlers):
        log.setLevel(logging.DEBUG if is_wanted else logging.NOTSET)
        (log.addHandler if is_wanted else log.removeHandler)(_handler)


def log_fault(doing: str) -> None:
    """Log the exception that is being handled, with its traceback."""
    apply_debug_variable()
    log.debug("%s failed", doing, exc_info=True)
