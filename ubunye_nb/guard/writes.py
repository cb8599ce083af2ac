"""The writes that do not go through Python's own files: native code, buckets and databases."""

import os
import re
from functools import partial, wraps
from typing import Any

from .bounds import Bounds
from .calls import before, first_of
from .imports import Patch
from .spark import SPARK_PATCHES, WRITING_SQL

_PLACES = ("where", "base_dir", "dest", "output_file", "file", "path", "target", "table_or_uri")
_S3_READS = ("Get", "Head", "List", "Select", "CreateSession")
_DELTA_WRITES = ("merge", "update", "delete", "restore", "vacuum", "repair", "cleanup_metadata")


def _place(bounds: Bounds, arguments: dict[str, Any]) -> None:
    place, system = first_of(arguments, *_PLACES, "self"), arguments.get("filesystem")
    kind = getattr(system, "type_name", None) or getattr(system, "protocol", "file")
    if isinstance(place, str) and not re.search("file|local|memory|mock", str(kind)):
        bounds.refuse(place)
    bounds.check(getattr(place, "table_uri", place))


def _functions(*names: str, of: str | None = None) -> Patch:
    def patch(module: Any, bounds: Bounds) -> None:
        before(getattr(module, of) if of else module, names, partial(_place, bounds))

    return patch


def _polars(module: Any, bounds: Bounds) -> None:
    for frame in (module.DataFrame, module.LazyFrame):
        writers = [name for name in vars(frame) if name.startswith(("write_", "sink_"))]
        before(frame, writers, partial(_place, bounds))


def _fsspec(module: Any, bounds: Bounds) -> None:
    def check(arguments: dict[str, Any]) -> None:
        system, place = arguments["self"], first_of(arguments, "rpath", "path2", "path")
        if set(arguments.get("mode", "w")) & set("wax+"):
            bounds.check(system.unstrip_protocol(str(place)))

    system = module.AbstractFileSystem
    before(system, ["open"], lambda arguments: check({"mode": "rb"} | arguments))
    before(system, ["put", "put_file", "pipe", "pipe_file", "rm", "mv"], check)


def _botocore(client: str, module: Any, bounds: Bounds) -> None:
    def check(arguments: dict[str, Any]) -> None:
        is_s3 = arguments["self"].meta.service_model.service_name == "s3"
        if is_s3 and not arguments["operation_name"].startswith(_S3_READS):
            given = arguments["api_params"]
            bounds.refuse(f"s3://{given.get('Bucket')}/{given.get('Key', '')}")

    before(getattr(module, client), ["_make_api_call"], check)


def _sqlalchemy(module: Any, bounds: Bounds) -> None:
    def check(connection: Any, cursor: Any, statement: str, *others: object) -> None:
        url = connection.engine.url
        if WRITING_SQL.search(statement):
            if url.get_backend_name() not in ("sqlite", "duckdb"):
                bounds.refuse(f"a {url.get_backend_name()} database")
            bounds.check(url.database or ":memory:")

    module.event.listen(module.engine.Engine, "before_cursor_execute", check)


def _sqlite(module: Any, bounds: Bounds) -> None:
    """A database outside is opened so that it can only be read."""
    connect = module.connect
    changes = {
        code
        for name, code in vars(module).items()
        if re.fullmatch(
            r"SQLITE_(INSERT|UPDATE|DELETE|ALTER_TABLE|(CREATE|DROP)_(?!TEMP)\w+)", name
        )
    }

    @wraps(connect)
    def guarded(database: Any, *args: Any, **kwargs: Any) -> Any:
        path = re.sub(r"^file:(//)?|\?.*", "", os.fsdecode(database))
        if bounds.is_writable(path):
            return connect(database, *args, **kwargs)
        if not os.path.exists(path):
            bounds.refuse(path)

        def authorise(action: int, table: str, _: str, schema: str, trigger: str) -> int:
            # Reading the list of tables asks to update sqlite_master.
            if action in changes and schema != "temp" and not (table or "").startswith("sqlite_"):
                bounds.note("write", path)
                return int(module.SQLITE_DENY)
            return int(module.SQLITE_OK)

        connection = connect(database, *args, **kwargs)
        connection.set_authorizer(authorise)
        return connection

    module.connect = guarded


WRITE_PATCHES: dict[str, Patch] = {
    "pyarrow.parquet.core": _functions("__init__", of="ParquetWriter"),
    "pyarrow.dataset": _functions("write_dataset"),
    "pyarrow.feather": _functions("write_feather"),
    "pyarrow.csv": _functions("write_csv"),
    "pyarrow.orc": _functions("write_table"),
    # It opens a URL with Arrow's own file systems.
    "pandas.io.parquet": _functions("to_parquet"),
    "deltalake.writer.writer": _functions("write_deltalake"),
    "deltalake.table": _functions(*_DELTA_WRITES, of="DeltaTable"),
    "polars": _polars,
    "fsspec.spec": _fsspec,
    "botocore.client": partial(_botocore, "BaseClient"),
    "aiobotocore.client": partial(_botocore, "AioBaseClient"),
    "sqlalchemy": _sqlalchemy,
    "sqlite3.dbapi2": _sqlite,
    **SPARK_PATCHES,
}
