"""The pandas functions that read and write files."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from ubunye_core.inference.origins import WATCHED_READERS
from ubunye_core.runtime.patching import Call, Watched

PANDAS = "pandas"

_WRITERS = (
    *("csv", "json", "parquet", "feather", "orc", "excel"),
    *("pickle", "stata", "hdf", "xml", "html"),
)


@dataclass(frozen=True)
class FileCall:
    format: str
    # None for a reader.
    frame: Any
    file: object
    # Only the arguments that differ from their defaults.
    options: dict[str, Any]

    @classmethod
    def of(cls, call: Call) -> "FileCall":
        name, options = call.watched.name, dict(call.arguments)
        file_parameter = next(p for p in call.watched.signature.parameters if p != "self")
        format = WATCHED_READERS.get(name) or name.removeprefix("to_")
        return cls(format, call.receiver, options.pop(file_parameter, None), options)


@cache
def functions() -> list[Watched]:
    import pandas as pd

    readers = {name: getattr(pd, name) for name in WATCHED_READERS}
    writers = {f"to_{format}": getattr(pd.DataFrame, f"to_{format}") for format in _WRITERS}
    return Watched.all(PANDAS, readers | writers)
