"""The tables that a run's queries named, each as one input, with the rows that came back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ubunye_core.adapters.sql.database import Place
from ubunye_core.adapters.sql.rows import rows_sum
from ubunye_core.model.digests import digest
from ubunye_core.model.receipt import Dataset, SourceVersion
from ubunye_core.runtime.datasets import Location, unmeasured
from ubunye_core.runtime.recorder import Recorder
from ubunye_core.sources.databases.finding import table_version
from ubunye_core.sources.versions import no_version

# Past this many rows, a table's version is quicker than hashing them one by one.
_MOST_ROWS = 10_000
_ON_SERVER = "a server does not say whether a table has changed"


@dataclass(eq=False)
class Query:
    # A digest of its text and parameters.
    asked: str
    # A digest of that and of all that it reads, if all has a version.
    basis: str | None
    has_rows: bool = False
    is_one_row: bool = False
    # It only makes a relation, which a later call may run.
    is_lazy: bool = False
    inputs: list["TableRead"] = field(default_factory=list)
    frame: Dataset | None = None
    # The list in which a ResultSet gathers its rows. Showing it fetches more, unseen.
    held: list[Any] | None = None
    count: int = 0
    total: int = 0
    # Whether every row that the code got is known.
    is_seen: bool = False
    # Its rows are not hashed, or go to a table or a file.
    is_skipped: bool = False

    def fetched(self, rows: Sequence[Any], is_complete: bool) -> None:
        self.count += len(rows)
        self.is_skipped |= bool(self.basis and self.count > _MOST_ROWS)
        if self.inputs and not self.is_skipped:
            found = rows_sum(rows)
            self.total, self.is_skipped = self.total + (found or 0), found is None
        self.is_seen = is_complete and not self.is_skipped

    def settle(self) -> None:
        """Count the rows of a ResultSet. Those not fetched yet still depend on the table."""
        if self.held is not None:
            rows, self.held, self.count, self.total = self.held, None, 0, 0
            self.fetched(rows, is_complete=not self.basis)

    def made(self, frame: Any, recorder: Recorder) -> None:
        if self.inputs and not self.is_skipped:
            first = self.inputs[0]
            self.frame = recorder.measure(first.name, "input", frame, first.location)
            self.count, self.is_seen = self.frame.row_count or 0, bool(self.frame.data_hash)


@dataclass(eq=False)
class TableRead:
    name: str
    location: Location
    version: SourceVersion
    queries: list[Query] = field(default_factory=list)

    def dataset(self) -> Dataset:
        for query in self.queries:
            query.settle()
        queries = [query for query in self.queries if not query.is_lazy] or self.queries
        dataset = unmeasured(self.name, "input", self.location)
        if not all(query.is_seen for query in queries):
            # Whatever the code got came from this version of the table.
            content, why = self.version.listing_hash, "not all of its rows were seen"
            dataset = dataset.replace(data_hash=content, hash_error=None if content else why)
            dataset = dataset.replace(hash_method=content and "table")
        elif len(queries) == 1 and (frame := queries[0].frame):
            dataset = frame.replace(name=self.name, location=self.location.path)
        else:
            found = digest([q.frame.data_hash if q.frame else str(q.total) for q in queries])
            count = sum(query.count for query in queries)
            dataset = dataset.replace(data_hash=found, row_count=count, hash_method="fetched")
        version = self.version
        if not version.listing_hash:
            # If the queries differ, so may the rows, from the same table.
            version = version.replace(query_hash=digest([query.asked for query in queries]))
        return dataset.replace(source_version=version)


def version_of(place: Place, content: str | None) -> SourceVersion:
    if not place.is_local or ":" in place.table:  # a location is split at its last colon
        return no_version(_ON_SERVER)
    return table_version(place.address, content)
