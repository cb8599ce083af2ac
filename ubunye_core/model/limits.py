"""The limits that an environment variable sets."""

import os
from contextlib import suppress

from ubunye_core.model.errors import UbunyeError

# Not a limit: where Spark keeps its snapshots, if not in the store.
TABLES_URI = "UBUNYE_TABLES_URI"
CELL_CACHE_MB = "UBUNYE_CELL_CACHE_MB"
GATE_CACHE_MB = "UBUNYE_GATE_CACHE_MB"
GATE_MAX_MB = "UBUNYE_GATE_MAX_MB"
KEEP_MAX_MB = "UBUNYE_KEEP_MAX_MB"
SPARK_AUTO_MB = "UBUNYE_SPARK_AUTO_MB"
VERSION_TIMEOUT = "UBUNYE_SOURCE_VERSION_TIMEOUT"

_DEFAULTS = {
    CELL_CACHE_MB: 5120,
    GATE_CACHE_MB: 100,
    GATE_MAX_MB: 2048,
    KEEP_MAX_MB: 1024,
    SPARK_AUTO_MB: 1024,
    VERSION_TIMEOUT: 30,
}


def limit(variable: str) -> float:
    """Return the variable's number, or its default. Raises UbunyeError."""
    with suppress(ValueError):
        if (number := float(os.environ.get(variable) or _DEFAULTS[variable])) >= 0:
            return number
    raise UbunyeError(f"{variable} is not a number. Set it to one, such as {_DEFAULTS[variable]}.")
