"""What the options of pandas' readers and writers mean for a receipt."""

from typing import Any

from ubunye_core.runtime.file_listener import FileListener, Options
from ubunye_core.runtime.hooks import LibraryCall

# These say how the bytes are packed or where they go, and not what the table holds.
_NOT_CONTENT = {"chunksize", "columns", "compression", "engine", "sheet_name", "storage_options"}


class PandasListener(FileListener):
    def format(self, call: LibraryCall) -> str:
        return "tsv" if call.name == "read_table" else super().format(call)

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
