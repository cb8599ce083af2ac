"""Recognising Spark's objects without importing pyspark, and the two kinds of session."""

import sys
from contextlib import suppress
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, cast

from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.values import Namespace, is_any_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

SESSION_CLASSES = ("pyspark.sql.session.SparkSession", "pyspark.sql.connect.session.SparkSession")


def is_connect(value: object) -> bool:
    """Return whether a session or a frame is Spark Connect's, and so has no JVM in reach."""
    return any(str(c.__module__).startswith("pyspark.sql.connect.") for c in type(value).__mro__)


def functions_for(value: object) -> ModuleType:
    """Return the `functions` module for a session or a frame: a process can hold both kinds."""
    return import_module(f"pyspark.sql{'.connect' if is_connect(value) else ''}.functions")


def is_local(session: "SparkSession") -> bool:
    """Return whether Spark surely has this machine's disk."""
    return not is_connect(session) and str(session.sparkContext.master).startswith("local")


def running_session(namespace: Namespace) -> "SparkSession | None":
    """Return the variable `spark` if that is a session, and else the active session."""
    if is_any_of(type(namespace.get("spark")), SESSION_CLASSES):
        return cast("SparkSession", namespace["spark"])
    if module := sys.modules.get("pyspark.sql"):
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
