"""What comes into a run past Python's own files: native readers, and live model calls."""

import os
from functools import partial
from typing import Any

from .bounds import Bounds
from .calls import Arguments, before, first_of
from .imports import Patch

_SOURCES = ("source", "input_file", "table_uri", "database", "path", "paths")


def _note(bounds: Bounds, arguments: Arguments) -> None:
    given = first_of(arguments, *_SOURCES)
    for place in given if isinstance(given, list | tuple) else [given]:
        bounds.note_read(place)


def _readers(*prefixes: str, of: str | None = None) -> Patch:
    def patch(module: Any, bounds: Bounds) -> None:
        owner = getattr(module, of) if of else module
        before(owner, [n for n in vars(owner) if n.startswith(prefixes)], partial(_note, bounds))

    return patch


def _http(module: Any, bounds: Bounds) -> None:
    """A task's replay never gets this far, so it is a plain cell's call, or another process's."""

    def check(arguments: Arguments) -> None:
        is_sdks = "x-stainless-lang" in arguments["request"].headers
        if is_sdks and os.environ.get("UBUNYE_LLM_MODE", "").strip().lower() == "replay":
            bounds.journal.note("model")
            raise PermissionError("The gate refused a live model call.")

    for client in (module.Client, module.AsyncClient):
        before(client, ["_send_single_request"], check)


_SPARK = _readers("load", "csv", "json", "parquet", "orc", "text", of="DataFrameReader")
READ_PATCHES: dict[str, Patch] = {
    "pyarrow.parquet.core": _readers("read_table"),
    "pyarrow.dataset": _readers("dataset"),
    "pyarrow.feather": _readers("read_"),
    "pyarrow.csv": _readers("read_csv", "open_csv"),
    "polars": _readers("read_", "scan_"),
    "deltalake.table": _readers("__init__", of="DeltaTable"),
    "pyspark.sql.readwriter": _SPARK,
    "pyspark.sql.connect.readwriter": _SPARK,
    "httpx._client": _http,
    "httpx2._client": _http,
}
