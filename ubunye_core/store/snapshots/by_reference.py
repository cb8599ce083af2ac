"""Reading table versions by reference."""

from datetime import datetime
from typing import Any

from ubunye_core.adapters.spark.sessions import running_session
from ubunye_core.store import Store
from ubunye_core.store.references import Reference
from ubunye_core.store.snapshots.reading import needs_session, read_rows
from ubunye_core.store.versions import Tables, TableVersion


def read_versions(
    store: Store, reference: Reference, until: datetime | None, as_kept: bool = True
) -> list[tuple[TableVersion, Any]]:
    """Raises UbunyeError. Unless `as_kept`, a Spark table on this disk needs no session."""
    tables, session = Tables.in_store(store, until), running_session()
    found = []
    for version in tables.resolve(reference):
        kept = version.dataset.kept
        if as_kept and kept and kept.kind == "spark" and session is None:
            raise needs_session(str(version))
        found.append((version, read_rows(store, str(version), version.dataset, session)))
    return found
