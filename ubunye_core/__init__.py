"""Receipts for data code: what it read and wrote, and whether that changed."""

from importlib import import_module
from typing import TYPE_CHECKING

from ubunye_core._version import __version__
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import stand_in_for_keys

if TYPE_CHECKING:
    from ubunye_core.adapters.llm.budget import OverBudgetError as OverBudgetError
    from ubunye_core.api import diff as diff
    from ubunye_core.api import expect as expect
    from ubunye_core.api import log_model as log_model
    from ubunye_core.api import read_table as read_table
    from ubunye_core.api import variables as variables
    from ubunye_core.compare.comparison import Comparison as Comparison
    from ubunye_core.compare.row_diff import Diff as Diff
    from ubunye_core.gate.findings import Finding as Finding
    from ubunye_core.hashing.result import Fingerprint as Fingerprint
    from ubunye_core.model.policy import Policy as Policy
    from ubunye_core.model.receipt import Receipt as Receipt
    from ubunye_core.plugins.integrations import Calls as Calls
    from ubunye_core.plugins.integrations import Integration as Integration
    from ubunye_core.plugins.registry import fingerprint as fingerprint
    from ubunye_core.plugins.values import ValueAdapter as ValueAdapter
    from ubunye_core.runtime.checks import ExpectationError as ExpectationError
    from ubunye_core.runtime.python_task import task as task

# Imported when first asked for, so that a command that only reads receipts starts quickly.
_HOMES = {
    **dict.fromkeys(("diff", "expect", "log_model", "read_table", "variables"), "api"),
    **dict.fromkeys(("Calls", "Integration"), "plugins.integrations"),
    "Comparison": "compare.comparison",
    "Diff": "compare.row_diff",
    "ExpectationError": "runtime.checks",
    "Finding": "gate.findings",
    "Fingerprint": "hashing.result",
    "OverBudgetError": "adapters.llm.budget",
    "Policy": "model.policy",
    "Receipt": "model.receipt",
    "ValueAdapter": "plugins.values",
    "fingerprint": "plugins.registry",
    "task": "runtime.python_task",
}
__all__ = ["UbunyeError", "__version__"]
__all__ += list(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__


# A script makes its model client before its first task.
stand_in_for_keys()
