"""Receipts for data code: what it read and wrote, and whether that changed."""

from importlib import import_module
from typing import TYPE_CHECKING

from ubunye_core._version import __version__
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import stand_in_for_keys

if TYPE_CHECKING:
    from ubunye_core.adapters.llm.budget import OverBudgetError
    from ubunye_core.api import diff, expect, log_model, read_table, variables
    from ubunye_core.compare.row_diff import Diff
    from ubunye_core.hashing.result import Fingerprint
    from ubunye_core.model.receipt import Receipt
    from ubunye_core.plugins.registry import fingerprint
    from ubunye_core.runtime.checks import ExpectationError
    from ubunye_core.runtime.python_task import task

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

# Imported when first asked for, so that a command that only reads receipts starts quickly.
_HOMES = {
    **dict.fromkeys(("diff", "expect", "log_model", "read_table", "variables"), "api"),
    "Diff": "compare.row_diff",
    "ExpectationError": "runtime.checks",
    "Fingerprint": "hashing.result",
    "OverBudgetError": "adapters.llm.budget",
    "Receipt": "model.receipt",
    "fingerprint": "plugins.registry",
    "task": "runtime.python_task",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


# A script makes its model client before its first task.
stand_in_for_keys()
