"""Whether a table of a local database is still as a run read it."""

from ubunye_core.model.receipt import SourceVersion
from ubunye_core.sources.databases.catalog import IN_FILE, Catalog, UnreadableError
from ubunye_core.sources.databases.finding import look_at, state_digest
from ubunye_core.store import Store


def table_has_moved(store: Store, engine: str, location: str, old: SourceVersion) -> bool | str:
    """Return whether the table has changed, or else why that cannot be told."""
    database, _, name = location.rpartition(":")
    file = str(store.file_at(database).resolve()) if old.kind == IN_FILE else None
    is_untouched = bool(file and old.file_state == state_digest(file))
    if not old.listing_hash:
        return False if is_untouched else "its rows could not be hashed"
    try:
        versions = set(look_at(engine, file, name, Catalog.version))
    except UnreadableError:
        return False if is_untouched else "its database cannot be opened from here"
    if not (versions or file):
        return "only the connection that read it can see it"
    if None in versions:
        return "its rows cannot be hashed now"
    if old.listing_hash in versions and len(versions) > 1:
        return "several databases in memory have a table of that name"
    return old.listing_hash not in versions
