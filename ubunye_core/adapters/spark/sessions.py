"""Recognising Spark's objects without importing pyspark, and the two kinds of session."""

import re
import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, cast

from ubunye_core.model.errors import UbunyeError, UnsupportedError
from ubunye_core.plugins.values import Namespace, is_any_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

SESSION_CLASSES = ("pyspark.sql.session.SparkSession", "pyspark.sql.connect.session.SparkSession")
_OLDEST = (3, 5)


def _is_too_old() -> bool:
    # Not a distribution's version: a platform's own pyspark has none, or one under another name.
    version = getattr(sys.modules.get("pyspark"), "__version__", "")
    return () < tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST


def check_version() -> None:
    """Raise UnsupportedError if the pyspark that is imported is too old."""
    if _is_too_old():
        raise UnsupportedError(
            f"ubunye-nb needs Spark {'.'.join(map(str, _OLDEST))} or later, "
            f"and this is pyspark {sys.modules['pyspark'].__version__}. Upgrade Spark."
        )


def is_connect(value: object) -> bool:
    """Return whether a session or a frame is Spark Connect's, and so has no JVM in reach."""
    return any(str(c.__module__).startswith("pyspark.sql.connect.") for c in type(value).__mro__)


def functions_for(value: object) -> ModuleType:
    """Return the `functions` module for a session or a frame: a process can hold both kinds."""
    return import_module(f"pyspark.sql{'.connect' if is_connect(value) else ''}.functions")


def is_local(session: "SparkSession") -> bool:
    """Return whether Spark surely has this machine's disk."""
    return not is_connect(session) and str(session.sparkContext.master).startswith("local")


def setting(session: "SparkSession", key: str) -> str | None:
    """Return a setting, or None if it is not set or the session hides it."""
    try:
        # Spark's own settings have defaults, which a default of ours would replace.
        return (
            session.conf.get(key) if key.startswith("spark.sql.") else session.conf.get(key, None)
        )
    except Exception as error:
        # Databricks serverless raises this for all but a few, even if a default is given.
        if "CONFIG_NOT_AVAILABLE" in str(error):
            return None
        raise


def running_session(namespace: Namespace) -> "SparkSession | None":
    """Return the variable `spark` if that is a session, and else the active session."""
    if is_any_of(type(namespace.get("spark")), SESSION_CLASSES):
        return cast("SparkSession", namespace["spark"])
    if (module := sys.modules.get("pyspark.sql")) and not _is_too_old():
        with suppress(sys.modules["pyspark.errors"].PySparkException):
            return cast("SparkSession", module.SparkSession.active())
    return None


def find_session(namespace: Namespace) -> "SparkSession":
    """Return the running session. Raises UbunyeError if there is none."""
    if session := running_session(namespace):
        return session
    raise UbunyeError(
        "This task reads with Spark, and no session is running. "
        "Start one in an earlier cell: spark = SparkSession.builder.getOrCreate()"
    )
