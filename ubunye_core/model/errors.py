"""Errors, and the wording that their messages share."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class UbunyeError(Exception):
    """A problem that the user can fix. The message names the cause and the next step.

    It holds no row values and no secrets, so a receipt may quote it.
    """


class UnsupportedError(UbunyeError):
    """A library is too old to record. The user's code runs on, and the run is saved as an error."""


def needs(module: str, what: str, extra: str | None = None) -> ModuleType:
    """Import an optional library. Raises UbunyeError, which says how to install it."""
    try:
        return import_module(module)
    except ImportError:
        other = f", or ubunye-nb's extra [{extra}]" if extra else ""
        raise UbunyeError(f"{what} needs the package {module}. Install it{other}.") from None


def did_you_mean(wrong: str, known: Iterable[str]) -> str:
    """Return a sentence, with a leading space, that offers the nearest known name, if any."""
    by_folded = {name.casefold(): name for name in known}
    nearest = get_close_matches(wrong.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]}?" if nearest else ""


def listed(names: Sequence[str], most: int = 5) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentence(text: str) -> str:
    """Return `text` with a full stop, unless it ends already, as it does after `did_you_mean`."""
    return text if text.endswith((".", "?", "?)")) else f"{text}."


def error_name(error: BaseException) -> str:
    """Return a name for another library's error, whose message could quote a row.

    An error from a JVM has a condition such as PATH_NOT_FOUND, or else its Java class.
    """
    condition = getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None)
    java = getattr(error, "java_exception", None)
    if java and "SparkException: Job aborted" in str(java.toString()):  # Spark 3.5 wraps the cause
        java = java.getCause() or java
    found = java and re.match(r"[\w.$]*?(\w+)(?:: \[([A-Z][A-Z_.]+)\]|:|$)", str(java.toString()))
    name = (condition and condition()) or (found and (found[2] or found[1]))
    if condition and not name:  # Spark Connect 3.5 has it only at the start of the message
        leading = re.match(r"(?:\([\w.$]+\) )?\[([A-Z][A-Z_.]+)\]", str(error))
        name = leading and leading[1]
    return str(name or type(error).__name__)
