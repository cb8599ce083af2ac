"""The result of a row diff."""

from collections.abc import Callable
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
    _find_key: Callable[[], list[str] | None] = field(compare=False)
    # What a summary calls each column. The gate's must not name one that a receipt does not.
    _shown: Callable[[str], str] = str

    @property
    def key(self) -> list[str]:
        return [column.name for column in self._terms.key]

    @property
    def edited_columns(self) -> list[str]:
        """Return the columns in which paired rows differ, named as in the summary."""
        return list(map(self._shown, self.by_column))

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
        kinds = zip(self.counts, Counts._fields, strict=True)
        parts = [f"{counted(count, 'row')} {kind}" for count, kind in kinds if count]
        if self.by_column:
            counts = [f"{self._shown(name)} {count:,}" for name, count in self.by_column.items()]
            parts[-1] += f" ({listed(counts)})"
        parts = [", ".join(parts) or "no row differs", *self._schema_changes()]
        return "; ".join(parts) + self.largest_remark()

    def largest_remark(self) -> str:
        """Return the end of the summary. It reveals a value if the other side was 0."""
        if not self.largest:
            return ""
        name, size = max(self.largest.items(), key=lambda item: item[1])
        exact = f"{size:.6g}" if isinstance(size, float) else str(size)
        return f"; the largest difference is {exact}, in {self._shown(name)}"

    def __repr__(self) -> str:
        return " ".join([f"Diff: {self.summary()}.", *self.notes])

    def _schema_changes(self) -> list[str]:
        shown = self._shown
        kinds = {
            "new": list(map(shown, self.added_columns)),
            "dropped": list(map(shown, self.removed_columns)),
            "retyped": [f"{shown(n)} {a} -> {b}" for n, (a, b) in self.retyped_columns.items()],
        }
        return [f"{kind} column{'s' * (len(n) > 1)} {listed(n)}" for kind, n in kinds.items() if n]
