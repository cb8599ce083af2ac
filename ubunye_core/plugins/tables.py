"""What the adapter of a table adds: its columns, a few of its rows, row diffs and expectations."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.values import ValueAdapter

if TYPE_CHECKING:
    import pandas as pd

    from ubunye_core.compare.browsing import Arranged, Arrangement
    from ubunye_core.compare.diff_terms import TermsFor
    from ubunye_core.compare.distributions import ColumnCounter
    from ubunye_core.compare.keys import Key
    from ubunye_core.compare.row_diff import Diff
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.rules import Rule
    from ubunye_core.store.snapshots.reading import Snapshot

_T = TypeVar("_T")
# The names of the columns, and rows of Python values.
Rows = tuple[list[str], list[list[Any]]]


class TableAdapter(ValueAdapter, ABC):
    kind = "table"

    @abstractmethod
    def column_names(self, frame: Any) -> list[str]: ...

    @abstractmethod
    def window(self, frame: Any, start: int, count: int) -> Rows: ...

    @abstractmethod
    def counter(self, frame: Any, column: str, repeat: int) -> "ColumnCounter":
        """Return a counter of a column's values. `repeat` picks among equal names, from 1."""

    @abstractmethod
    def evaluator(self, frame: Any, rules: "Sequence[Rule]", sums: Sequence[str]) -> "Evaluator":
        """Return an evaluator of these row rules, which also adds up the columns in `sums`."""

    @abstractmethod
    def diff(self, old: Any, new: Any, terms: "TermsFor") -> "Diff":
        """Return the rows that differ. One of the two frames may belong to another adapter."""

    @abstractmethod
    def unique_keys(self, old: Any, new: Any, terms: "TermsFor") -> "Iterator[Key]":
        """Yield those of the `possible_keys` that are unique in both frames."""

    @abstractmethod
    def pivoted_columns(self, frame: Any, names: set[str]) -> set[str]:
        """Return those of these columns whose names came from cell values, as after a pivot."""

    def comparable(self, snapshot: "Snapshot") -> object:
        return None

    def row_labels(self, frame: Any) -> Any:
        """Return an array of row labels that are neither data nor 0, 1, 2, ..., if it has them."""
        return None

    def arranged(self, frame: Any, how: "Arrangement") -> "Arranged":
        """Return the rows that pass the filter, sorted. Raises UbunyeError."""
        raise UbunyeError(f"A table of {self.name} cannot be sorted or filtered here.")

    def local_rows(self, snapshot: "Snapshot") -> Any:
        """Return what was kept as an eager frame. Raises UbunyeError if that would take a job."""
        raise UbunyeError(f"{snapshot.name} can be read only by {self.name}.")

    def to_pandas(self, frame: Any) -> "pd.DataFrame":
        """Return an eager frame's rows, with any index that is data as columns."""
        raise NotImplementedError

    def sample(self, frame: Any) -> Any:
        """Return a copy of rows from all over the frame, or None if that would start a job."""
        return None

    def find_texts(self, frame: Any, texts: set[str]) -> Iterable[tuple[str | None, set[str]]]:
        """Yield each column's name (None for an unnamed index) and which of the texts it holds."""
        return ()

    def run_job(self, frame: Any, title: str, work: Callable[[], _T]) -> _T:
        """Do work that computes the frame, so that Ctrl-C cancels it."""
        return work()
