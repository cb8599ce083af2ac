"""Receipts for data code: what it read and wrote, and whether that changed."""

from importlib import import_module
from typing import TYPE_CHECKING

from ubunye_core._version import __version__
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import stand_in_for_keys

if TYPE_CHECKING:
    from ubunye_core.adapters.llm.budget import OverBudgetError
    from ubunye_core.api import diff, expect, log_model, read_table, variables
    from ubunye_core.compare.comparison import Comparison
    from ubunye_core.compare.row_diff import Diff
    from ubunye_core.gate.rules import Finding
    from ubunye_core.hashing.result import Fingerprint
    from ubunye_core.model.policy import Policy
    from ubunye_core.model.receipt import Receipt
    from ubunye_core.plugins.integrations import Calls, Integration
    from ubunye_core.plugins.registry import fingerprint
    from ubunye_core.plugins.values import ValueAdapter
    from ubunye_core.runtime.checks import ExpectationError
    from ubunye_core.runtime.python_task import task

__all__ = [
    "Calls",
    "Comparison",
    "Diff",
    "ExpectationError",
    "Finding",
    "Fingerprint",
    "Integration",
    "OverBudgetError",
    "Policy",
    "Receipt",
    "UbunyeError",
    "ValueAdapter",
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
    **dict.fromkeys(("Calls", "Integration"), "plugins.integrations"),
    "Comparison": "compare.comparison",
    "Diff": "compare.row_diff",
    "ExpectationError": "runtime.checks",
    "Finding": "gate.rules",
    "Fingerprint": "hashing.result",
    "OverBudgetError": "adapters.llm.budget",
    "Policy": "model.policy",
    "Receipt": "model.receipt",
    "ValueAdapter": "plugins.values",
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
