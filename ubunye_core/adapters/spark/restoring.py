"""Reading the snapshot of a Spark frame back: a copy as Parquet, or a version of a Delta table."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.parquet as pq

from ubunye_core.adapters.spark import delta
from ubunye_core.adapters.spark.addresses import Address, files_of, literal_path
from ubunye_core.adapters.spark.snapshots import ROWS_FOLDER, read_copy
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.locations import URL
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.store.snapshots.reading import DamagedError, Snapshot

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_GONE = re.compile(
    "NOT_FOUND|NOT_EXIST|TRUNCATED|RETENTION|(Version|File)NotFound|MISSING_DELTA|TIME_TRAVEL"
)


def restore(snapshot: Snapshot, session: "SparkSession | None", exact_type: bool) -> Any:
    """With no session, a copy in the store is read as an Arrow table, unless `exact_type`."""
    store, ref = snapshot.store, snapshot.ref
    is_in_store = ref.kind == "spark" and not ref.uri
    if session is None and is_in_store and not exact_type:
        return read_with_arrow(*snapshot.open())
    if session is None:
        advice = "Start a session, and ask for it in that kernel."
        raise UbunyeError(f"{snapshot.name} is a Spark table. {advice}")
    if is_in_store:
        return read_copy(session, snapshot.open()[0], ref.columns or [])
    rows = _read_elsewhere(snapshot, session)
    # A frame can be appended to a table that has more columns.
    own = {store.names.reveal(column.name).lower() for column in snapshot.dataset.columns or ()}
    return rows.drop(*(c for c in rows.columns if own.isdisjoint([c.lower(), name_key(c)])))


def _read_elsewhere(snapshot: Snapshot, session: "SparkSession") -> "DataFrame":
    name, ref = snapshot.name, snapshot.ref
    uri, version = ref.uri or "", ref.version or 0
    try:
        if ref.kind == "spark":
            rows = read_copy(session, uri, ref.columns or [])
        else:
            path = uri if URL.match(uri) else str(snapshot.store.root / uri)
            address = Address("delta", (), ref.table) if ref.table else Address("delta", (path,))
            if delta.table_id(session, address) != ref.table_id:
                raise FileNotFoundError
            if ref.added:
                rows = delta.added_by(session, address, version)[0]
            else:
                rows = delta.at_version(session, address, version)
        # If a file is gone, a lazy frame would fail much later, in the user's own code.
        paths = list(map(literal_path, files_of(rows)))
        if not paths or len(session.read.load(paths, "binaryFile").inputFiles()) == len(paths):
            return rows
    except Exception as error:
        if not _GONE.search(why := error_name(error)):
            problem = f"Spark cannot read {name}: {why}."
            raise UbunyeError(f"{problem} Check your access to it.") from None
    if ref.kind == "spark":
        raise DamagedError(f"{name} is no longer at {uri}. Run its task again.")
    raise UbunyeError(
        f"{name} was version {version} of the Delta table {ref.table or uri}, which has since "
        "vacuumed it, or been dropped. Its receipt remains."
    )


def read_with_arrow(folder: Path, layout: dict[str, Any]) -> pa.Table:
    table = pq.read_table(folder / ROWS_FOLDER, coerce_int96_timestamp_unit="us")
    fields = layout["schema"]["fields"]
    columns = [
        column.cast(_as_written(column.type, field["type"]))
        for column, field in zip(table.columns, fields, strict=True)
    ]
    return pa.table(columns, [field["name"] for field in fields])


def _as_written(kind: pa.DataType, written: Any) -> pa.DataType:
    """Return the Arrow type for one of Spark's, whose Parquet marks no instant or interval."""
    match written:
        case "timestamp":
            return pa.timestamp("us", "UTC")
        case str() if written.startswith("interval "):
            return pa.duration("us")
        case {"type": "array"}:
            return pa.list_(_as_written(kind.value_type, written["elementType"]))
        case {"type": "map"}:
            key = _as_written(kind.key_type, written["keyType"])
            return pa.map_(key, _as_written(kind.item_type, written["valueType"]))
        case {"type": "struct"}:
            pairs = zip(kind, written["fields"], strict=True)
            return pa.struct([(f.name, _as_written(f.type, w["type"])) for f, w in pairs])
    return kind
