"""Checking the kept versions, and freeing old ones."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.receipt import UnreadableError
from ubunye_core.plugins.registry import fingerprint
from ubunye_core.store import Store
from ubunye_core.store.history import damaged_in
from ubunye_core.store.snapshots.reading import DamagedError, read_snapshot
from ubunye_core.store.snapshots.writing import remove_copy
from ubunye_core.store.versions import Tables, TableVersion


@dataclass(frozen=True)
class Check:
    # They share one content.
    versions: list[TableVersion]
    state: Literal["intact", "damaged", "unchecked"]
    detail: str | None = None


def verify(store: Store, tables: Tables) -> Iterator[Check]:
    """Read and hash again each content that should be there."""
    for versions in _by_content(v for table in tables.all for v in table.versions).values():
        newest = versions[-1]
        kept = newest.dataset.kept
        if kept and kept.key and store.snapshots.state(kept.key) == "freed":
            continue
        try:
            found = fingerprint(read_snapshot(store, str(newest), newest.dataset))
        except UbunyeError as error:
            yield Check(
                versions, "damaged" if isinstance(error, DamagedError) else "unchecked", str(error)
            )
            continue
        # The column sums and buckets are rows-x1's under either method.
        for version in versions:
            recorded = version.dataset
            is_same = (
                [column.sum for column in found.columns] == [c.sum for c in recorded.columns or ()]
                and " ".join(map(str, found.buckets)) == (recorded.row_buckets or "")
                and (recorded.hash_method == "rows-v1" or found.data_hash == recorded.data_hash)
                and recorded.order_hash in (None, found.order_hash)
            )
            if not is_same:
                yield Check(versions, "damaged", f"{version} does not have its receipt's hash.")
                break
        else:
            yield Check(versions, "intact")


@dataclass(frozen=True)
class Garbage:
    key: str
    versions: list[TableVersion]
    bytes: int


@dataclass(frozen=True)
class Retention:
    """A version goes only if it is past every limit that is given. HEAD never goes."""

    pattern: TaskPattern
    newest: int | None
    since: datetime | None

    def expired(self, version: TableVersion, newer: int) -> bool:
        """`newer` is how many later versions were kept."""
        return (
            self.pattern.matches(version.run.task)
            and newer >= (self.newest or 1)
            and (self.since is None or version.run.ended < self.since)
        )


def find_garbage(store: Store, retention: Retention) -> list[Garbage]:
    """Raises UbunyeError if a receipt is unreadable: it might share any of the rows."""
    expired, needed = _sorted_out(store, retention)
    return [
        Garbage(key, versions, store.snapshots.size(key))
        for key, versions in _by_content(expired).items()
        if key not in needed and store.snapshots.state(key) == "here"
    ]


def collect(store: Store, retention: Retention, warn: Callable[[str], None]) -> list[Garbage]:
    """Free the garbage, and return what was freed. Raises UbunyeError."""
    garbage = find_garbage(store, retention)
    needed = {item.key for item in garbage}
    copies = {key: uri for key in needed if (uri := _copy_elsewhere(store, key))}
    try:
        store.snapshots.set_aside(needed)
        # Claims first: a run lets go of its own only after its receipt is saved.
        needed = store.snapshots.claimed() | _sorted_out(store, retention)[1]
    finally:
        freed = store.snapshots.empty_aside(needed)
    for uri in (copies[key] for key in copies.keys() & freed):
        try:
            remove_copy(uri)
        except Exception as error:
            warn(f"Cannot delete {uri} ({type(error).__name__}). Delete it yourself.")
    return [item for item in garbage if item.key in freed]


def _copy_elsewhere(store: Store, key: str) -> str | None:
    """From this store's own note of it. A receipt can come from anywhere, and name any folder."""
    with suppress(UnreadableError):
        uri = store.snapshots.manifest(key).layout.get("uri")
        return uri if isinstance(uri, str) else None
    return None


def _sorted_out(store: Store, retention: Retention) -> tuple[list[TableVersion], set[str]]:
    """The versions that may go, and the contents of all the others, of any task."""
    tables = Tables.in_store(store)
    for damaged in damaged_in(tables.histories):
        raise UbunyeError(f"Nothing was freed. {damaged}")
    expired, remaining = list[TableVersion](), list[TableVersion]()
    for table in tables.all:
        kept = [version for version in table.versions if version.dataset.kept]
        for number, version in enumerate(kept, 1):
            is_expired = retention.expired(version, len(kept) - number)
            (expired if is_expired else remaining).append(version)
    return expired, set(_by_content(remaining))


def _by_content(versions: Iterable[TableVersion]) -> dict[str, list[TableVersion]]:
    found = defaultdict(list)
    for version in versions:
        if kept := version.dataset.kept:
            found[kept.key or version.permanent].append(version)
    return found
