"""Recognising Spark's objects without importing pyspark, and the two kinds of session."""

import re
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, TypeGuard

from ubunye_core.model.errors import UbunyeError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_SESSION_MODULES = ("pyspark.sql.session", "pyspark.sql.connect.session")


def is_session(value: object) -> TypeGuard["SparkSession"]:
    return any(
        base.__name__ == "SparkSession" and base.__module__ in _SESSION_MODULES
        for base in type(value).__mro__
    )


def is_connect(value: object) -> bool:
    """Whether a session or a frame belongs to Spark Connect, and so has no JVM in reach."""
    return any(
        str(base.__module__).startswith("pyspark.sql.connect.") for base in type(value).__mro__
    )


def functions_for(value: object) -> ModuleType:
    """`pyspark.sql.functions` goes by a global switch, and a process can hold both kinds."""
    return import_module(f"pyspark.sql{'.connect' if is_connect(value) else ''}.functions")


def is_local(session: "SparkSession") -> bool:
    """Whether Spark surely has this machine's disk."""
    return not is_connect(session) and str(session.sparkContext.master).startswith("local")


def running_session(preferred: object = None) -> "SparkSession | None":
    """`preferred` if it is a session, else the active one."""
    if is_session(preferred):
        return preferred
    if module := sys.modules.get("pyspark.sql"):
        with suppress(sys.modules["pyspark.errors"].PySparkException):
            active: SparkSession = module.SparkSession.active()
            return active
    return None


def find_session(preferred: object) -> "SparkSession":
    """Raises UbunyeError."""
    if session := running_session(preferred):
        return session
    raise UbunyeError(
        "This task reads with Spark, and no session is running. "
        "Start one in an earlier cell: spark = SparkSession.builder.getOrCreate()"
    )


def fault_of(error: BaseException) -> str:
    """A name for an error, as its message may quote a row. Spark's conditions are constants."""
    condition = getattr(error, "getCondition", None) or getattr(error, "getErrorClass", None)
    java = getattr(error, "java_exception", None)
    named = (condition and condition()) or (java and _java_fault(str(java.toString())))
    return str(named or type(error).__name__)


def _java_fault(text: str) -> str | None:
    found = re.match(r"[\w.$]*?(\w+)(?:: \[([A-Z][A-Z_.]+)\]|:|$)", text)
    return found and (found[2] or found[1])
