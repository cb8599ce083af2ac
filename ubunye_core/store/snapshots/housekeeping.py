"""Verifying snapshots, and freeing old ones."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.receipt import UnreadableError
from ubunye_core.plugins.registry import adapter_of, fingerprint
from ubunye_core.store import Store
from ubunye_core.store.history import damaged_in
from ubunye_core.store.snapshots.cache import SnapshotCache
from ubunye_core.store.snapshots.folders import DELETED
from ubunye_core.store.snapshots.reading import DamagedError, read_snapshot
from ubunye_core.store.snapshots.writing import remove_copy
from ubunye_core.store.versions import Tables, TableVersion


@dataclass(frozen=True)
class Check:
    # These versions share one snapshot.
    versions: list[TableVersion]
    state: Literal["intact", "damaged", "unchecked"]
    detail: str | None = None


def verify(store: Store, tables: Tables) -> Iterator[Check]:
    """Read and hash again each snapshot that should be there."""
    for versions in _by_snapshot(v for table in tables.all for v in table.versions).values():
        if _was_deleted(store, newest := versions[-1]):
            continue
        try:
            value = read_snapshot(store, str(newest), newest.dataset)
        except UbunyeError as error:
            is_damaged = isinstance(error, DamagedError)
            yield Check(versions, "damaged" if is_damaged else "unchecked", str(error))
            continue
        # Printed text, a file or a figure reads back as another type. Its checksums have passed.
        if newest.dataset.kind and adapter_of(value).name != newest.dataset.hash_method:
            yield Check(versions, "intact")
            continue
        found = fingerprint(value)
        # The column sums and buckets are rows-x1's under either method.
        for version in versions:
            recorded = version.dataset
            is_same = (
                Counter(c.sum for c in found.columns)
                == Counter(c.sum for c in recorded.columns or ())
                and " ".join(map(str, found.buckets)) == (recorded.row_buckets or "")
                and (recorded.hash_method == "rows-v1" or found.data_hash == recorded.data_hash)
                and recorded.order_hash in (None, found.order_hash)
            )
            if not is_same:
                yield Check(versions, "damaged", f"{version} does not have its receipt's hash.")
                break
        else:
            yield Check(versions, "intact")


def _was_deleted(store: Store, version: TableVersion) -> bool:
    kept = version.dataset.kept
    return bool(kept and kept.key and store.snapshots.state(kept.key) in DELETED)


@dataclass(frozen=True)
class Garbage:
    key: str
    versions: list[TableVersion]
    # A shared column counts for the last of its snapshots, and only if they all go.
    bytes: int


@dataclass(frozen=True)
class Retention:
    """A version is freed only if it is past every given limit, and HEAD never is."""

    pattern: TaskPattern
    newest: int | None
    since: datetime | None

    def expired(self, version: TableVersion, newer: int) -> bool:
        """Return whether it may be freed, given that `newer` later versions have snapshots."""
        return (
            self.pattern.matches_in(version.task, version.history.notebook)
            and newer >= (self.newest or 1)
            and (self.since is None or version.run.ended < self.since)
        )


def find_garbage(store: Store, retention: Retention) -> list[Garbage]:
    """Return what gc would free. Raises UbunyeError if an unreadable receipt may share it."""
    expired, needed = _partition(store, retention)
    folders = store.snapshots
    going = {
        key: versions
        for key, versions in _by_snapshot(expired).items()
        if key not in needed and folders.state(key) == "here"
    }
    sizes = folders.columns.sizes()
    lists = folders.column_lists() if sizes else {}
    users, garbage = Counter(tag for tags in lists.values() for tag in tags), []
    for key, versions in going.items():
        users.subtract(tags := lists.get(key, set()))
        alone = sum(sizes.get(tag, 0) for tag in tags if not users[tag])
        garbage.append(Garbage(key, versions, folders.size(key) + alone))
    return garbage


def collect(store: Store, retention: Retention, warn: Callable[[str], None]) -> list[Garbage]:
    """Free the garbage, and return what was freed. Raises UbunyeError."""
    garbage = find_garbage(store, retention)
    needed = {item.key for item in garbage}
    copies: dict[str, str] = {}
    for key in needed:
        # The URI comes from the store's own manifest, because a receipt could name any folder.
        with suppress(UnreadableError):
            if isinstance(uri := store.snapshots.manifest(key).layout.get("uri"), str) and uri:
                copies[key] = uri
    with store.snapshots.locked():
        try:
            store.snapshots.set_aside(needed)
            # Claims first: a run lets go of its own only after its receipt is saved.
            needed = store.snapshots.claimed() | _partition(store, retention)[1]
        finally:
            freed = store.snapshots.empty_aside(needed)
        store.snapshots.sweep_columns()
    with suppress(OSError):  # the next eviction counts again
        SnapshotCache(store.snapshots).recount()
    for uri in (copies[key] for key in copies.keys() & freed):
        try:
            remove_copy(uri)
        except Exception as error:
            warn(f"Cannot delete {uri} ({type(error).__name__}). Delete it yourself.")
    return [item for item in garbage if item.key in freed]


def _partition(store: Store, retention: Retention) -> tuple[list[TableVersion], set[str]]:
    """Return the versions that may be freed, and the snapshot keys of all the others."""
    tables = Tables.in_store(store)
    for damaged in damaged_in(tables.histories):
        raise UbunyeError(f"Nothing was freed. {damaged}")
    expired, remaining = list[TableVersion](), list[TableVersion]()
    for table in tables.all:
        kept = [version for version in table.versions if version.dataset.kept]
        for number, version in enumerate(kept, 1):
            is_expired = retention.expired(version, len(kept) - number)
            (expired if is_expired else remaining).append(version)
    return expired, set(_by_snapshot(remaining))


def _by_snapshot(versions: Iterable[TableVersion]) -> dict[str, list[TableVersion]]:
    found = defaultdict(list)
    for version in versions:
        if kept := version.dataset.kept:
            found[kept.key or version.permanent].append(version)
    return found
