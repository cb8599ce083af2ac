"""Measuring a frame for a receipt."""

import re
import time
from dataclasses import dataclass
from typing import Literal

from ubunye_core.frames import fingerprint, library_of
from ubunye_core.hashing.result import Method
from ubunye_core.receipt import ColumnDigest, Dataset

Direction = Literal["input", "output"]

MEMORY = "memory"
# Two letters at least, so that C:// is a drive. `::` chains protocols in fsspec.
URL = re.compile(r"[A-Za-z][\w+.-]+:(//|:)")


@dataclass(frozen=True)
class Place:
    format: str
    location: str = MEMORY


def place_of(frame: object) -> Place:
    return Place(library_of(frame) or "unknown")


def unmeasured(name: str, direction: Direction, place: Place, reason: str) -> Dataset:
    return _dataset(name, direction, place).model_copy(update={"hash_error": reason})


def measured(
    name: str, direction: Direction, place: Place, frame: object, method: Method
) -> Dataset:
    started = time.perf_counter()
    try:
        found = fingerprint(frame, method)
    except Exception as error:
        # An exotic frame must not break the cell. The message could quote a row.
        return unmeasured(name, direction, place, f"hashing raised {type(error).__name__}")
    columns = [ColumnDigest(name=c.name, type=c.type, sum=c.sum) for c in found.columns]
    return _dataset(name, direction, place).model_copy(
        update={
            "row_count": found.row_count,
            "schema_hash": found.schema_hash,
            "data_hash": found.data_hash,
            "hash_method": method,
            "hash_error": found.error,
            "hash_seconds": round(time.perf_counter() - started, 6),
            "hash_basis": "materialised",
            "columns": None if found.row_count is None else columns,
            "row_buckets": " ".join(map(str, found.buckets)) or None,
            "order_hash": found.order_hash,
            "exact_hash": found.exact_hash,
            "labels_ignored": found.labels_ignored,
        }
    )


def _dataset(name: str, direction: Direction, place: Place) -> Dataset:
    return Dataset(name=name, direction=direction, format=place.format, location=place.location)
