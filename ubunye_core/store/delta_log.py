"""A Delta table of JSON documents that is only ever appended to, so writers cannot conflict."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError, needs
from ubunye_core.model.redaction import redacted

Kind = Literal["receipt", "notebook"]

_COLUMNS = ("kind", "topic", "subject", "key", "saved_at_ns", "json")
_COMMIT_RETRIES = 1000
# Each save adds a small file. Merged files stop growing at this size, so merging stays cheap.
_MERGE_EVERY, _MERGED_BYTES = 20, 1 << 20
_SETTINGS = {"delta.appendOnly": "true", "delta.checkpointInterval": "10"}


@dataclass(frozen=True)
class Entry:
    # The name of a task or a notebook.
    subject: str
    key: str
    saved_at_ns: int
    json: str


class DeltaLog:
    """The table at one path or URL. Every method raises UbunyeError."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.shown = redacted(location)

    def append(self, kind: Kind, subject: str, key: str, json: bytes) -> None:
        with self._explained("write to") as deltalake:
            from arro3.core import Array, DataType, Table

            values = (kind, _topic(subject), subject, key, time.time_ns(), json.decode())
            row = Table.from_pydict(
                {
                    name: Array([v], DataType.string() if isinstance(v, str) else DataType.int64())
                    for name, v in zip(_COLUMNS, values, strict=True)
                }
            )
            table = self._open(deltalake) or self._create(deltalake, row.schema)
            retries = deltalake.CommitProperties(max_commit_retries=_COMMIT_RETRIES)
            deltalake.write_deltalake(table, row, mode="append", commit_properties=retries)
            if table.version() % _MERGE_EVERY == 0:
                with suppress(deltalake.exceptions.DeltaError):  # another writer is merging
                    table.optimize.compact(target_size=_MERGED_BYTES)

    def entries(self, kind: Kind, subject: str | None = None) -> list[Entry]:
        """Return the entries of this kind, oldest first."""
        # The subject is matched by its digest, so that no name is ever part of a query.
        predicate = f"kind = '{kind}'" + (f" and topic = '{_topic(subject)}'" if subject else "")
        with self._explained("read") as deltalake:
            table = self._open(deltalake)
            batches = table.scan(list(_COLUMNS[2:]), predicate) if table else ()
            found = [
                Entry(*row)
                for batch in batches
                for row in zip(*(column.to_pylist() for column in batch.columns), strict=True)
            ]
        return sorted(found, key=lambda entry: entry.saved_at_ns)

    def _open(self, deltalake: Any) -> Any:
        try:
            table = deltalake.DeltaTable(self.location)
        except deltalake.exceptions.TableNotFoundError:
            return None
        if not {field.name for field in table.schema().fields}.issuperset(_COLUMNS):
            raise UbunyeError(
                f"{self.shown} is a Delta table of something other than receipts. "
                "Give the receipts a table of their own."
            )
        return table

    def _create(self, deltalake: Any, schema: Any) -> Any:
        try:
            return deltalake.DeltaTable.create(self.location, schema, configuration=_SETTINGS)
        except deltalake.exceptions.DeltaError:
            if table := self._open(deltalake):  # another writer was first
                return table
            raise

    @contextmanager
    def _explained(self, verb: str) -> Iterator[Any]:
        deltalake = needs("deltalake", "A Delta store of receipts", "delta")
        try:
            yield deltalake
        except UbunyeError:
            raise
        except Exception as error:  # its Rust core raises plain Exceptions too
            reason = redacted(" ".join(str(error).split()))[:300]
            raise UbunyeError(
                f"Cannot {verb} the receipts in {self.shown} ({reason}). "
                "Check the place and your access to it."
            ) from None


def _topic(subject: str) -> str:
    return digest(subject)[-16:]
