"""The tables that a run changed, each as one output: its rows, or else the statements."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ubunye_core.adapters.deferred import without_order
from ubunye_core.adapters.sql.database import Place
from ubunye_core.adapters.sql.reads import version_of
from ubunye_core.adapters.sql.statements import Effect
from ubunye_core.model.digests import digest
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.file_outputs import as_diverted
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.databases.catalog import Catalog, Table, UnreadableError
from ubunye_core.sources.databases.finding import look_at

_UNKNOWN = "what its statement read or was given could not be hashed"


@dataclass(eq=False)
class TableWrite:
    place: Place
    name: str
    location: Location
    site: str | None
    catalog: Catalog | None = None
    # All that it holds was put there by this run.
    is_filled: bool = False
    is_dropped: bool = False
    # The frame that was written, if nothing else was.
    frame: Dataset | None = None
    # If the gate left the writes out, their modes and options.
    diverted: set[str] = field(default_factory=set)
    _count: int = 0
    _is_known: bool = True
    _changes: str = ""
    # Rows that are added may come in any order, and in batches of any size.
    _added: int = 0

    def add(self, effect: Effect, content: int | None) -> None:
        """Add a change. `content` is a hash of all that decides its result."""
        if effect in ("fills", "defines"):
            self._count, self._is_known, self._changes, self._added = 0, True, "", 0
        self.is_filled |= effect in ("fills", "defines")
        self.is_dropped, self.frame = effect == "drops", None
        self._count, self._is_known = self._count + 1, self._is_known and content is not None
        if effect == "adds":
            self._added += content or 0
        else:
            self._changes = digest([self._changes, str(self._added), str(content)])

    def add_frame(self, effect: Effect, frame: Any, recorder: Recorder) -> None:
        dataset = recorder.measure(self.name, "output", frame, self.location)
        self.add(effect, int(dataset.data_hash[-16:], 16) if dataset.data_hash else None)
        if self._count == 1:
            self.frame = recorder.keep(without_order(dataset), frame)

    def dataset(self, recorder: Recorder) -> Dataset | None:
        """Return the output, or None for a scratch table that the run made and removed."""
        if self.is_filled and self.is_dropped:
            return None
        version, rows = (None, None) if self.diverted else self._now()
        if self.frame:
            dataset = self.frame
        elif rows is not None:
            dataset = recorder.measure(self.name, "output", rows, self.location)
            dataset = recorder.keep(without_order(dataset), rows).replace(hash_basis="written")
        elif self.is_filled and version:
            dataset = self._digest_of("definition or rows", version)
        elif self._is_known:
            dataset = self._digest_of("SQL statements", digest([self._changes, str(self._added)]))
        else:
            dataset = unmeasured(self.name, "output", self.location, _UNKNOWN)
        if self.diverted:
            return as_diverted(dataset, self.name, self.diverted).replace(site=self.site)
        return dataset.replace(site=self.site, source_version=version_of(self.place, version))

    def _digest_of(self, about: str, found: str) -> Dataset:
        blank = unmeasured(self.name, "output", self.location)
        return blank.replace(kind="object", about=about, data_hash=found, hash_method="sql")

    def _now(self) -> tuple[str | None, Any]:
        """Return the table's version, and its rows if they are needed and can be read."""
        engine, file, name, is_local = self.place

        def look(catalog: Catalog, table: Table) -> tuple[str | None, Any]:
            needs_rows = self.is_filled and table.quoted and not (self.frame or table.view)
            return catalog.version(table), catalog.rows(table) if needs_rows else None

        with suppress(UnreadableError):
            if self.catalog and self.catalog.connection is not None:
                tables = (t for t in self.catalog.tables() if (t.file, t.name) == (file, name))
                return next((look(self.catalog, table) for table in tables), (None, None))
        # A database in memory went with its connection, unless that was only a cursor.
        is_gone = not file and self.catalog and engine == "sqlite"
        with suppress(UnreadableError):
            found = look_at(engine, file, name, look) if is_local and not is_gone else []
            if len({version for version, _ in found}) == 1:
                return found[0]
        return None, None
