"""Reading a table version back."""

import re
from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.spark import delta
from ubunye_core.adapters.spark.addresses import Address, existing_files
from ubunye_core.adapters.spark.sessions import fault_of
from ubunye_core.adapters.spark.snapshots import read_copy, read_copy_without_spark
from ubunye_core.model.errors import UbunyeError, sentence
from ubunye_core.model.locations import URL
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, SnapshotRef, UnreadableError
from ubunye_core.progress import working
from ubunye_core.store import Store
from ubunye_core.store.snapshots.folders import Manifest

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_GONE = re.compile(
    "NOT_FOUND|NOT_EXIST|TRUNCATED|RETENTION|(Version|File)NotFound|MISSING_DELTA|TIME_TRAVEL"
)
_WHY_NOT_HERE = {
    "freed": "was freed by gc. Its receipt remains",
    "lost": "is missing from the store. Restore .ubunye/private, or run its task again",
    "absent": "has a receipt here but no rows: those stay on the machine that ran the task, and "
    "are never committed. Run the task here",
}


class DamagedError(UbunyeError):
    """A version's rows should be there, and are not as they were."""


def read_rows(store: Store, name: str, dataset: Dataset, session: "SparkSession | None") -> Any:
    """The frame that was kept. With no session, a Spark frame on this disk is an Arrow table.

    Raises UbunyeError, which says why the rows of the version `name` are not to be had.
    """
    with working(f"read {dataset.name}"):
        return _read(store, name, dataset, session)


def _read(store: Store, name: str, dataset: Dataset, session: "SparkSession | None") -> Any:
    if dataset.kept is None:
        why = dataset.not_kept or "its run kept no rows"
        raise UbunyeError(f"{name} has a receipt but was not kept: {sentence(why)}")
    kept, real = dataset.kept, store.names.reveal
    places = {"uri": kept.uri and real(kept.uri), "table": kept.table and real(kept.table)}
    kept = kept.model_copy(update=places | {"columns": list(map(real, kept.columns or ()))})
    if kept.kind == "arrow":
        from ubunye_core.adapters.eager.packing import unpack

        return unpack(_manifest(store, name, kept).layout, store.snapshots.path(kept.key or ""))
    if kept.kind == "spark" and not kept.uri:
        manifest, folder = _manifest(store, name, kept), store.snapshots.path(kept.key or "")
        if session is None:
            return read_copy_without_spark(folder, manifest.layout)
        return read_copy(session, folder, kept.columns or [])
    if kept.kind not in ("spark", "delta"):
        raise UbunyeError(f"{name} was kept by a newer release. Upgrade ubunye-nb.")
    if session is None:
        raise needs_session(name)
    rows = _read_elsewhere(store, name, kept, session)
    # A frame can be appended to a table that has more columns.
    own = {real(column.name).lower() for column in dataset.columns or ()}
    return rows.drop(*(c for c in rows.columns if own.isdisjoint([c.lower(), name_key(c)])))


def needs_session(name: str) -> UbunyeError:
    return UbunyeError(f"{name} is a Spark table. Start a session, and ask for it in that kernel.")


def _manifest(store: Store, name: str, kept: SnapshotRef) -> Manifest:
    key = kept.key or ""
    if (state := store.snapshots.state(key)) != "here":
        raise (DamagedError if state == "lost" else UbunyeError)(f"{name} {_WHY_NOT_HERE[state]}.")
    try:
        return store.snapshots.manifest(key)
    except UnreadableError as error:
        folder = store.location(store.snapshots.path(key))
        raise DamagedError(
            f"{name} is damaged ({error}). Restore {folder}, or run its task on the same data."
        ) from None


def _read_elsewhere(store: Store, name: str, kept: SnapshotRef, session: "SparkSession") -> Any:
    if kept.key and store.snapshots.state(kept.key) == "freed":
        raise UbunyeError(f"{name} {_WHY_NOT_HERE['freed']}.")
    place, version = kept.uri or "", kept.version or 0
    try:
        if kept.kind == "spark":
            rows = read_copy(session, place, kept.columns or [])
        else:
            path = place if URL.match(place) else str(store.root / place)
            address = Address("delta", (), kept.table) if kept.table else Address("delta", (path,))
            if delta.table_id(session, address) != kept.table_id:
                raise FileNotFoundError
            if kept.added:
                rows = delta.added_by(session, address, version)[0]
            else:
                rows = delta.at_version(session, address, version)
        # A lazy frame would otherwise fail much later, in the user's own code.
        if existing_files(session, rows):
            return rows
    except Exception as error:
        if not _GONE.search(fault := fault_of(error)):
            raise UbunyeError(
                f"Spark cannot read {name}: {fault}. Check your access to it."
            ) from None
    if kept.kind == "spark":
        raise DamagedError(f"{name} is no longer at {place}. Run its task again.")
    raise UbunyeError(
        f"{name} was version {version} of the Delta table {kept.table or place}, which has since "
        "vacuumed it, or been dropped. Its receipt remains."
    )
