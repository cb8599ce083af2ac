"""What a chain of calls on one reader or writer, such as `.format(...).save(...)`, means."""

from collections.abc import Sequence
from typing import Any

from ubunye_core.adapters.spark.addresses import Address
from ubunye_core.adapters.spark.calls import BUILDERS, FORMATS, READER
from ubunye_core.runtime.hooks import LibraryCall
from ubunye_core.sources.tables import spark_options

# Arguments that are not options of the source.
_NOT_OPTIONS = ("schema", "partitionBy", "overwrite", "condition", "predicates", "column")


def address_of(calls: Sequence[LibraryCall]) -> Address:
    """Where a chain of calls on one reader or writer leads."""
    format, table, paths = None, None, ()
    options: dict[str, Any] = {}
    for call in calls:
        name, given = call.name, dict(call.arguments)
        if name in ("format", "using"):
            (format,) = given.values()
        elif name == "option":
            options[given["key"]] = given["value"]
        elif name == "options":
            options |= given
        elif name not in BUILDERS:
            format = name if name in FORMATS else given.pop("format", format)
            if name == "jdbc":
                given |= {"dbtable": given.pop("table"), **given.pop("properties", {})}
            for key in ("table", "tableName", "name"):
                table = given.pop(key, table)
            for key in ("path", "paths"):
                paths = _paths(given.pop(key, paths))
            if call.owner != READER:
                given.pop("mode", None)
            options |= {key: value for key, value in given.items() if key not in _NOT_OPTIONS}
    texts, format = spark_options(options), format and format.lower()
    paths = paths or _paths(texts.get("path", ()))
    texts.pop("path", None)
    return Address.of_table(table, format, texts) if table else Address(format, paths, None, texts)


def _paths(given: Any) -> Any:
    """No paths for an RDD of text, which a reader also takes."""
    if isinstance(given, list | tuple):
        return tuple(path for item in given for path in _paths(item))
    return (given,) if isinstance(given, str) else ()


def mode_of(calls: Sequence[LibraryCall]) -> str:
    """The save mode that a chain of calls on a writer ends up with."""
    given = (call.arguments.get(key) for call in reversed(calls) for key in ("mode", "saveMode"))
    return str(next(filter(None, given), "error")).lower()
