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
    """Return the address that a chain of calls on one reader or writer leads to."""
    format, table, paths = None, None, ()
    options: dict[str, Any] = {}
    for call in calls:
        name, args = call.name, dict(call.arguments)
        if name in ("format", "using"):
            (format,) = args.values()
        elif name == "option":
            options[args["key"]] = args["value"]
        elif name == "options":
            options |= args
        elif name not in BUILDERS:
            format = name if name in FORMATS else args.pop("format", format)
            if name == "jdbc":
                args |= {"dbtable": args.pop("table"), **args.pop("properties", {})}
            for key in ("table", "tableName", "name"):
                table = args.pop(key, table)
            for key in ("path", "paths"):
                paths = _paths(args.pop(key, paths))
            if call.owner != READER:
                args.pop("mode", None)
            options |= {key: value for key, value in args.items() if key not in _NOT_OPTIONS}
    texts, format = spark_options(options), format and format.lower()
    paths = paths or _paths(texts.get("path", ()))
    texts.pop("path", None)
    return Address.of_table(table, format, texts) if table else Address(format, paths, None, texts)


def _paths(args: Any) -> Any:
    """Return the paths in a reader's argument. An RDD of text has none."""
    if isinstance(args, list | tuple):
        return tuple(path for item in args for path in _paths(item))
    return (args,) if isinstance(args, str) else ()


def mode_of(calls: Sequence[LibraryCall]) -> str:
    """Return the save mode that a chain of calls on a writer ends up with."""
    args = (call.arguments.get(key) for call in reversed(calls) for key in ("mode", "saveMode"))
    return str(next(filter(None, args), "error")).lower()
