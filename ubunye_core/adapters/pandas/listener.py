"""What the options of pandas' readers and writers mean for a receipt."""

import re
from collections.abc import Callable
from typing import Any

from ubunye_core.plugins.values import is_any_of
from ubunye_core.runtime.file_listener import Access, FileListener, Options
from ubunye_core.runtime.hooks import LibraryCall

# These say how the bytes are packed or where they go, and not what the table holds.
_NOT_CONTENT = {"chunksize", "columns", "compression", "engine", "sheet_name", "storage_options"}
# Code that reaches into an ExcelWriter can put more in the workbook than its frames.
_IN_WORKBOOK = re.compile(r"\.(book|sheets)\b")


class PandasListener(FileListener):
    def taken_apart(self, call: LibraryCall) -> Access:
        access = super().taken_apart(call)
        # How a Styler looks is known only from the workbook.
        return access._replace(value=None) if call.owner == "Styler" else access

    def format(self, call: LibraryCall, path: str) -> str:
        return "tsv" if call.name == "read_table" else super().format(call, path)

    def shared(self, access: Access) -> Callable[[], bool] | None:
        if access.call.name == "to_hdf" and access.options.get("mode") != "w":
            return lambda: False
        if not is_any_of(type(access.file), ["pandas.ExcelWriter"]):
            return None
        found, is_styled = self.run.recorder.dependencies, access.value is None
        return lambda: is_styled or any(map(_IN_WORKBOOK.search, found.sources.values()))

    def part(self, options: Options) -> object:
        return options.get("sheet_name", options.get("key"))

    def adds(self, options: Options) -> bool:
        return "startrow" in options or "startcol" in options

    def as_written(self, value: Any, options: Options) -> tuple[Any, Options]:
        if options.get("columns") is not None and value.ndim == 2:
            value = value[list(options["columns"])]
        if options.get("index") is False or options.get("write_index") is False:
            value = value.copy(deep=False)
            value.index = range(len(value))
        _, texts = super().as_written(value, {k: options[k] for k in options.keys() - _NOT_CONTENT})
        if options.get("header", True) is not True or texts.get("orient") == "'values'":
            # Without its own names, a column is known only by its position.
            texts["order"] = list(map(str, getattr(value, "columns", ())))
        return value, texts
