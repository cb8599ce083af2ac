"""Measuring a value for a receipt."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from ubunye_core.hashing.result import ColumnSum, Fingerprint, Method
from ubunye_core.model.digests import content_tag
from ubunye_core.model.errors import error_name
from ubunye_core.model.locations import MEMORY, TEXT_FORMATS
from ubunye_core.model.logs import log_fault
from ubunye_core.model.names import with_repeats
from ubunye_core.model.receipt import CatalogName, ColumnDigest, Dataset
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.runtime.coarse_digests import with_coarse

Direction = Literal["input", "output"]
# Which rows a hash is of: those held, those of a computation made for it, or those read back.
Basis = Literal["materialised", "recomputed", "written"]
_LARGEST_TAGGED_BYTES, _LARGEST_READ_BACK_BYTES = 256 << 20, 1 << 20


@dataclass(frozen=True)
class Location:
    format: str
    path: str = MEMORY
    catalog: CatalogName | None = None


def unmeasured(name: str, direction: Direction, at: Location, why: str | None = None) -> Dataset:
    where = {"format": at.format, "location": at.path, "catalog": at.catalog}
    return Dataset.model_validate({"name": name, "direction": direction, "hash_error": why} | where)


def measured(
    dataset: Dataset,
    value: object,
    method: Method,
    basis: Basis = "materialised",
    find: Callable[[], Fingerprint] | None = None,
) -> Dataset:
    """Return the dataset with the value's hashes. A failure is noted in it, and not raised."""
    started, adapter = time.perf_counter(), adapter_of(value)
    is_table = adapter.kind == "table"
    dataset = dataset.replace(kind=None if is_table else adapter.kind)
    try:
        found = find() if find else adapter.fingerprint(value, method)
    except Exception as error:
        log_fault(f"hashing {dataset.name}")
        return dataset.replace(hash_error=f"hashing raised {error_name(error)}")
    columns = [ColumnDigest(name=c.name, type=c.type, sum=c.sum) for c in _in_own_order(found)]
    dataset = dataset.replace(
        about=found.about,
        holds_handle=found.holds_handle or None,
        row_count=found.row_count,
        schema_hash=found.schema_hash,
        data_hash=found.data_hash,
        hash_method=method if is_table else adapter.name,
        hash_error=found.error,
        hash_seconds=round(time.perf_counter() - started, 6),
        hash_basis=basis,
        columns=None if found.row_count is None else columns,
        row_buckets=" ".join(map(str, found.buckets)) or None,
        order_hash=found.order_hash,
        exact_hash=found.exact_hash,
        labels_ignored=found.labels_ignored,
    )
    try:
        is_judged = dataset.direction == "output" and dataset.data_hash
        return with_coarse(dataset, adapter, value) if is_judged else dataset
    except Exception:  # without it, noise counts as a change
        log_fault(f"rounding {dataset.name}")
        return dataset


def with_bytes_hash(dataset: Dataset, path: str, is_appended: bool) -> Dataset:
    """Add the digest of a table's text file, which is the same whichever library wrote it."""
    if dataset.format in TEXT_FORMATS and dataset.data_hash and not is_appended:
        with suppress(OSError):
            if os.path.isfile(path) and os.path.getsize(path) <= _LARGEST_TAGGED_BYTES:
                return dataset.replace(
                    bytes_hash=content_tag(path), read_back=_read_back(dataset, path)
                )
    return dataset


def _read_back(dataset: Dataset, path: str) -> str | None:
    if not dataset.write_options_hash or os.path.getsize(path) > _LARGEST_READ_BACK_BYTES:
        return None
    from ubunye_core.sources.disk import DiskFile
    from ubunye_core.sources.disk_tables import value_in

    if (rows := value_in(DiskFile(path))) is None:
        return None
    return " ".join(measured(dataset.replace(coarse=None), rows, "rows-x1").value_digests) or None


def _in_own_order(found: Fingerprint) -> Sequence[ColumnSum]:
    """Return the columns as the table has them, if its adapter says. They are hashed by name."""
    by_name = dict(zip(with_repeats(c.name for c in found.columns), found.columns, strict=True))
    return [by_name[key] for key in with_repeats(found.names)] or found.columns
