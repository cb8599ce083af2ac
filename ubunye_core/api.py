"""The functions that a task's own code calls."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from ubunye_core.errors import UbunyeError
from ubunye_core.tasks.expectations.rules import Expectations
from ubunye_core.tasks.run import current_run
from ubunye_core.tasks.settings import SettingError


def variables() -> Mapping[str, str | None]:
    """The running task's `dt` (None if it has none), `mode` and every `--var`.

    Raises UbunyeError outside a task.
    """
    return MappingProxyType(current_run("variables").recorder.variables)


def expect(output: str, /, **rule: Any) -> None:
    """State one rule for the frame named `output`, with the keys that config.yaml has.

    An output is judged when the task's code ends, and a frame that a cell only reads at once.
    A broken rule of severity `fail`, the default, raises ExpectationError.

        expect("adults", not_null="name", severity="warn")
        expect("adults", between={"column": "age", "min": 18})
    """
    if not isinstance(output, str):
        raise UbunyeError('expect takes the name of a frame, as in expect("adults", unique="id").')
    try:
        expected = Expectations.from_keywords(rule)
    except SettingError as error:
        raise UbunyeError(f"In expect({output!r}), {error}") from None
    current_run("expect").checks.expect(output, expected)
