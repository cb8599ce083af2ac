"""Receipts for data code: what it read and wrote, and whether that changed."""

from ubunye_core._version import __version__
from ubunye_core.api import diff, expect, log_model, read_table, variables
from ubunye_core.diffing.result import Diff
from ubunye_core.errors import UbunyeError
from ubunye_core.frames import fingerprint
from ubunye_core.hashing.result import Fingerprint
from ubunye_core.llm.budget import OverBudgetError
from ubunye_core.llm.settings import stand_in_for_keys
from ubunye_core.receipt import Receipt
from ubunye_core.tasks.checks import ExpectationError
from ubunye_core.tasks.python_task import task

__all__ = [
    "Diff",
    "ExpectationError",
    "Fingerprint",
    "OverBudgetError",
    "Receipt",
    "UbunyeError",
    "__version__",
    "diff",
    "expect",
    "fingerprint",
    "log_model",
    "read_table",
    "task",
    "variables",
]

# A script makes its model client before its first task.
stand_in_for_keys()
