"""The functions that a task's own code calls."""

from collections.abc import Mapping
from types import MappingProxyType

from ubunye_core.tasks.run import current_run


def variables() -> Mapping[str, str | None]:
    """The running task's `dt` (None if it has none), `mode` and every `--var`.

    Raises UbunyeError outside a task.
    """
    return MappingProxyType(current_run("variables").recorder.variables)
