"""The result of a row diff."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from typing import Any, NamedTuple

from ubunye_core.compare.diff_terms import DiffTerms
from ubunye_core.model.errors import counted, listed
from ubunye_core.progress import working


class Counts(NamedTuple):
    added: int
    removed: int
    changed: int


@dataclass(frozen=True, repr=False, eq=False)
class Diff:
    """The rows that differ, as pandas frames, or as Spark frames if either side was one."""

    added: Any
    removed: Any
    # The key, and then NAME_old and NAME_new for each column that differs in any row.
    changed: Any
    counts: Counts
    # How many of the changed rows differ in each column.
    by_column: dict[str, int]
    # The largest numeric difference in each column among the rows that were paired, even if it
    # is within the tolerance.
    largest: dict[str, float | int | Decimal]
    key_is_unique: bool
    # A side has an unnamed integer index that is not 0, 1, 2, ...
    labels_ignored: bool
    _terms: DiffTerms
    # For each kind of row, an array of their labels, if those or the positions tell rows apart.
    labels: Mapping[str, Any] = field(default_factory=dict)
    # The columns in which the added and the removed rows cannot be matched up.
    _find_unmatched: Callable[[], list[str]] = list
    _find_key: Callable[[], list[str] | None] = lambda: None
    # What a summary calls each column. The gate's must not name one that a receipt does not.
    _shown: Callable[[str], str] = str

    @property
    def key(self) -> list[str]:
        return [column.name for column in self._terms.key]

    @property
    def by_position(self) -> bool:
        """Return whether rows are paired by their positions, for want of a key."""
        return self._terms.in_order

    @property
    def differing_cells(self) -> int:
        unpaired = self.counts.added + self.counts.removed
        return sum(self.by_column.values()) + unpaired * len(self._terms.shared)

    @cached_property
    def unmatched_columns(self) -> list[str]:
        """Return the columns with other values, beyond those of the rows that only came or went.

        Without a key, that is all that can be said of where rows were edited. Spark gives none.
        """
        is_unpaired = not self.key and self.counts.added and self.counts.removed
        return self._find_unmatched() if is_unpaired else []

    @property
    def edited_columns(self) -> list[str]:
        """Return the columns in which paired rows differ, named as in the summary."""
        return list(map(self._shown, self.by_column))

    @property
    def rewritten_columns(self) -> list[str]:
        """Return the unmatched columns, named as in the summary, unless that is every column."""
        is_some = len(self.unmatched_columns) < len(self._terms.shared)
        return list(map(self._shown, self.unmatched_columns)) if is_some else []

    @property
    def compared_columns(self) -> list[str]:
        return [column.name for column in self._terms.shared]

    @property
    def added_columns(self) -> list[str]:
        return self._terms.added_columns

    @property
    def removed_columns(self) -> list[str]:
        return self._terms.removed_columns

    @property
    def retyped_columns(self) -> dict[str, tuple[str, str]]:
        return {c.name: c.types for c in self._terms.shared if c.types[0] != c.types[1]}

    @property
    def same(self) -> bool:
        """Return whether no row, column or column type differs."""
        return not (any(self.counts) or self._schema_changes())

    @cached_property
    def suggested_key(self) -> list[str] | None:
        """Return columns that are unique on both sides, if a key could pair more rows."""
        could_help = not self.key and self.counts.added and self.counts.removed
        with working("find a key"):
            return self._find_key() if could_help else None

    @property
    def notes(self) -> list[str]:
        if not self.key_is_unique:
            return [
                f"The key {listed(self.key)} is not unique. Where several of a key's rows differ, "
                "they count as removed and added."
            ]
        if key := self.suggested_key:
            name = " + ".join(key)
            return [f"{name} is unique on both sides. As the key, it would pair the rows."]
        if self.labels_ignored and not any(self.counts):
            advice = "If it matters, name it (rename_axis)."
            return [f"An unnamed integer index is not compared. {advice}"]
        return []

    def summary(self) -> str:
        """Describe the diff by its counts, quoting no row."""
        return "; ".join([self.row_summary(), *self._schema_changes()]) + self.largest_remark()

    def row_summary(self) -> str:
        """Return the start of the summary: how many rows differ, and in which columns."""
        kinds = zip(self.counts, Counts._fields, strict=True)
        parts = [f"{counted(count, 'row')} {kind}" for count, kind in kinds if count]
        if self.by_column:
            parts[-1] += f" ({self.column_summary()})"
        elif columns := self.rewritten_columns:
            parts.append(f"with other values in {listed(columns)}")
        return ", ".join(parts) or "no row differs"

    def column_summary(self) -> str:
        """Name the edited columns, with their counts unless each differs in every changed row."""
        if set(self.by_column.values()) == {self.counts.changed}:
            return listed(self.edited_columns)
        counts = zip(self.edited_columns, self.by_column.values(), strict=True)
        return listed([f"{name} in {counted(count, 'row')}" for name, count in counts])

    def largest_remark(self) -> str:
        """Return the end of the summary. It reveals a value if the other side was 0."""
        if not self.largest:
            return ""
        name, size = max(self.largest.items(), key=lambda item: item[1])
        exact = f"{size:.6g}" if isinstance(size, float) else str(size)
        return f"; the largest difference is {exact}, in {self._shown(name)}"

    def __repr__(self) -> str:
        advice = ["Pass key=True to use it."] if self.suggested_key else []
        return " ".join([f"Diff: {self.summary()}.", *self.notes, *advice])

    def _schema_changes(self) -> list[str]:
        shown = self._shown
        kinds = {
            "new": list(map(shown, self.added_columns)),
            "dropped": list(map(shown, self.removed_columns)),
            "retyped": [f"{shown(n)} {a} -> {b}" for n, (a, b) in self.retyped_columns.items()],
        }
        return [f"{kind} column{'s' * (len(n) > 1)} {listed(n)}" for kind, n in kinds.items() if n]
