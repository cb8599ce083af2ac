"""Tables that this process computes only on demand: Polars LazyFrames and DuckDB relations."""

import glob
import os
from abc import abstractmethod
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.hashing.result import Fingerprint, Method, UnhashableError
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import error_name
from ubunye_core.model.locations import URL
from ubunye_core.plugins.registry import table_adapter
from ubunye_core.plugins.values import Packed

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Dataset
    from ubunye_core.runtime.tracker import Tracker

_T = TypeVar("_T", Fingerprint, "Dataset")

# The limits on a table that nobody asked for: the files that it reads, and its own rows.
MOST_MB, MOST_ROWS = 100, 1_000_000


class Refusal(NamedTuple):
    """Why a table is not computed."""

    reason: str
    # Not even if the user names it.
    is_final: bool = False


def files_refusal(patterns: Iterable[str]) -> Refusal | None:
    size = 0
    for pattern in patterns:
        if URL.match(pattern):
            return Refusal("it is lazy, and reads remote files")
        pattern = os.path.expanduser(pattern)
        pattern = os.path.join(glob.escape(pattern), "**") if os.path.isdir(pattern) else pattern
        for path in [pattern] if os.path.exists(pattern) else glob.iglob(pattern, recursive=True):
            if not (os.path.isfile(path) or os.path.isdir(path)):
                return Refusal("it is lazy, and reads a pipe")
            if (size := size + os.path.getsize(path)) > MOST_MB << 20:
                return Refusal(f"it is lazy, and reads over {MOST_MB} MB")
    return None


def without_order(found: _T) -> _T:
    """Return the hashes of rows whose order is up to the engine."""
    exact = found.data_hash and digest([found.data_hash, found.schema_hash])
    if isinstance(found, Fingerprint):
        return replace(found, order_hash=None, exact_hash=exact)
    return found.replace(order_hash=None, exact_hash=exact)


class DeferredAdapter(EagerAdapter):
    is_lazy = True
    snapshot_kinds = ()  # type: ignore[assignment]

    def __init__(self, name: str, classes: Collection[str]) -> None:
        super().__init__(name, classes, f"{__name__}:collected_frame")

    @abstractmethod
    def refusal(self, value: Any) -> Refusal | None:
        """Say why computing it would be costly or would be noticed. This computes nothing."""

    @abstractmethod
    def collect(self, value: Any, most_rows: int | None) -> Any:
        """Return the rows as an eager frame."""

    def computed(self, value: Any, requested: bool) -> Any:
        """Return the rows as an eager frame. Raises UnhashableError."""
        try:
            if (refusal := self.refusal(value)) and (refusal.is_final or not requested):
                advice = "" if refusal.is_final else "; name it in --in or --out to hash it"
                raise UnhashableError(refusal.reason + advice)
            rows = self.collect(value, None if requested else MOST_ROWS + 1)
        except (UnhashableError, KeyboardInterrupt):
            raise
        except BaseException as error:  # a panic in Polars is no Exception
            raise UnhashableError(f"computing it raised {error_name(error)}") from None
        if len(rows) > MOST_ROWS and not requested:
            raise UnhashableError(f"it is lazy, and has over {MOST_ROWS:,} rows")
        return rows

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        try:
            rows = self.computed(value, requested=False)
        except UnhashableError as error:
            return Fingerprint(method, error=str(error))
        return without_order(table_adapter(rows).fingerprint(rows, method))

    def pack(self, value: Any) -> Packed:
        rows = self.computed(value, requested=False)
        return table_adapter(rows).pack(rows)

    def tracker_class(self) -> "type[Tracker] | None":
        from ubunye_core.adapters.deferred_tracker import DeferredTracker

        return DeferredTracker

    # Looking for names in its cells must not compute it.

    def pivoted_columns(self, frame: Any, names: set[str]) -> set[str]:
        return set()

    def sample(self, frame: Any) -> Any:
        return None

    def find_texts(self, frame: Any, texts: set[str]) -> Iterable[tuple[str | None, set[str]]]:
        return ()


def collected_frame(value: Any) -> Any:
    """Stand in for a `Frame` class, when the user asks to see or compare the rows."""
    from ubunye_core.adapters.eager import adapt

    adapter = table_adapter(value)
    assert isinstance(adapter, DeferredAdapter)
    return adapt(adapter.computed(value, requested=True))
