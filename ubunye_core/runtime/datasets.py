"""Measuring a frame for a receipt."""

import time
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ubunye_core.adapters.spark.addresses import VIEW, Address
from ubunye_core.adapters.spark.sessions import fault_of
from ubunye_core.hashing.result import Method, schema_hash
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import CatalogName, ColumnDigest, Dataset
from ubunye_core.plugins.registry import fingerprint, library_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Direction = Literal["input", "output"]
# Which rows a hash is of: those held, those of a computation made for it, or those read back.
Basis = Literal["materialised", "recomputed", "written"]


@dataclass(frozen=True)
class Location:
    format: str
    location: str = MEMORY
    catalog: CatalogName | None = None

    @classmethod
    def of_address(cls, address: Address, location: str) -> "Location":
        namespace, name = address.catalog or ("", "")
        is_stored = address.catalog and address.format != VIEW
        catalog = CatalogName(namespace=namespace, name=name) if is_stored else None
        return cls(address.format or "table", location, catalog)


def location_of(frame: object) -> Location:
    return Location(library_of(frame) or "unknown")


def unmeasured(name: str, direction: Direction, location: Location, reason: str) -> Dataset:
    return _dataset(name, direction, location).model_copy(update={"hash_error": reason})


def schema_only(
    name: str, direction: Direction, location: Location, frame: "DataFrame", reason: str
) -> Dataset:
    """A Spark frame's columns cost nothing to know."""
    from ubunye_core.adapters.spark.types import logical_schema

    try:
        schema = logical_schema(frame)
    except Exception:  # on Connect, a frame can outlive its view or its files
        return unmeasured(name, direction, location, reason)
    columns = [ColumnDigest(name=column, type=kind) for column, kind in schema]
    return unmeasured(name, direction, location, reason).model_copy(
        update={"schema_hash": schema_hash(schema), "columns": columns}
    )


def measured(
    name: str, direction: Direction, location: Location, frame: object, method: Method, basis: Basis
) -> Dataset:
    started = time.perf_counter()
    try:
        found = fingerprint(frame, method)
    except Exception as error:
        # An exotic frame must not break the cell. The message could quote a row.
        return unmeasured(name, direction, location, f"hashing raised {fault_of(error)}")
    columns = [ColumnDigest(name=c.name, type=c.type, sum=c.sum) for c in found.columns]
    return _dataset(name, direction, location).model_copy(
        update={
            "row_count": found.row_count,
            "schema_hash": found.schema_hash,
            "data_hash": found.data_hash,
            "hash_method": method,
            "hash_error": found.error,
            "hash_seconds": round(time.perf_counter() - started, 6),
            "hash_basis": basis,
            "columns": None if found.row_count is None else columns,
            "row_buckets": " ".join(map(str, found.buckets)) or None,
            "order_hash": found.order_hash,
            "exact_hash": found.exact_hash,
            "labels_ignored": found.labels_ignored,
        }
    )


def _dataset(name: str, direction: Direction, location: Location) -> Dataset:
    return Dataset(name=name, direction=direction, **vars(location))
