"""How one input or output differs between two runs, judged from the two receipts alone."""

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import TypeVar

from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import DISPLAY
from ubunye_core.model.names import with_repeats
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import ColumnDigest, Dataset, ModelRun

_Named = TypeVar("_Named", ColumnDigest, Dataset, ModelRun)
_DIFFERS = {
    "value": "another value",
    "object": "its state differs",
    "figure": "its data or labels differ",
    "display": "its text differs",
    "file": "its content differs",
}


class State(Enum):
    SAME = "unchanged"
    CHANGED = "changed"
    UNKNOWN = "unknown"
    NOT_COMPARABLE = "not comparable"


class Layout(Enum):
    """What can differ between two tables that hold the same values."""

    ORDER = "order or row labels differ"
    STORAGE = "dtypes, zones or category order differ"


@dataclass(frozen=True)
class ColumnPair:
    name: str
    # Its position among the columns of that name, counting from 1.
    repeat: int
    old: ColumnDigest | None
    new: ColumnDigest | None

    @property
    def values(self) -> State:
        """Whether it holds the same values, in whichever rows."""
        if not (self.old and self.old.sum and self.new and self.new.sum):
            return State.UNKNOWN
        return State.SAME if self.old.sum == self.new.sum else State.CHANGED

    @property
    def retyped(self) -> tuple[str, str] | None:
        if self.old and self.new and self.old.type != self.new.type:
            return self.old.type, self.new.type
        return None


@dataclass(frozen=True)
class ColumnChanges:
    changed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    # Each is written as "age int64 -> float64".
    retyped: tuple[str, ...] = ()

    @property
    def values_differ(self) -> bool:
        return bool(self.changed or self.added or self.removed)

    @property
    def schema_differs(self) -> bool:
        return bool(self.added or self.removed or self.retyped)


@dataclass(frozen=True)
class DatasetChange:
    before: Dataset
    after: Dataset
    data: State
    schema: State
    # Why the data is neither the same nor changed.
    reason: str | None
    # None where a receipt has no column sums, as in the engine's.
    columns: ColumnChanges | None
    layout: Layout | None

    @property
    def sides(self) -> tuple[Dataset, Dataset]:
        return self.before, self.after

    @property
    def changed(self) -> bool:
        return State.CHANGED in (self.data, self.schema)

    @property
    def same(self) -> bool:
        return self.data is self.schema is State.SAME and self.layout is None

    @property
    def state(self) -> State:
        """The state of its data and its schema together."""
        if self.changed:
            return State.CHANGED
        return self.schema if self.data is State.SAME else self.data

    @property
    def edited_columns(self) -> tuple[str, ...]:
        """The columns whose values differ; none if the row count moved, as then they all do."""
        same_size = self.before.row_count == self.after.row_count
        return self.columns.changed if self.columns and same_size else ()

    def shown_name(self, column: str) -> str:
        """Return a column's pseudonym if that is all that the receipts have, and else its name."""
        key = name_key(column)
        return key if key in self._recorded_columns else column

    @cached_property
    def _recorded_columns(self) -> set[str]:
        return {column.name for side in self.sides for column in side.columns or ()}

    @property
    def is_table(self) -> bool:
        return self.before.kind is None and self.after.kind is None

    @property
    def is_renamed(self) -> bool:
        """Whether it has another name. A display's is only a number, and a target's is data."""
        after, former = self.after, self.before.former_name or self.after.name
        is_named = after.location != DISPLAY and not after.diverted
        return is_named and name_key(former) != name_key(after.name)

    @property
    def rows_differ(self) -> bool:
        """Whether it is a table that changed in a way that a row diff can show."""
        is_changed = self.data is State.CHANGED and self.before.data_hash != self.after.data_hash
        return self.is_table and is_changed

    @property
    def has_order(self) -> bool:
        """Whether the order of its rows is known in both runs. A Spark frame has none."""
        return all(side.order_hash for side in self.sides)

    @property
    def order_counts(self) -> bool:
        """Whether both runs showed it, in an order that is known."""
        return self.has_order and all(side.location == DISPLAY for side in self.sides)

    @property
    def same_write_options(self) -> bool:
        before, after = ((side.write_options_hash, side.diverted) for side in self.sides)
        return before == after

    @property
    def labels_ignored(self) -> bool:
        """Whether either side has row labels that the data hash ignores."""
        return self.before.labels_ignored or self.after.labels_ignored

    @property
    def rows_at_least(self) -> int | None:
        """The fewest rows that can have been added, removed or edited. An edited row counts once.

        It is a bound and no estimate: equal rows share a bucket, so the true count can be any
        multiple of it.
        """
        before, after = self.before.row_buckets, self.after.row_buckets
        if not (before and after and self.columns) or self.columns.added or self.columns.removed:
            return None
        moved = [int(b) - int(a) for a, b in zip(before.split(), after.split(), strict=True)]
        return max(sum(n for n in moved if n > 0), -sum(n for n in moved if n < 0))

    def describe(self, rows: str | None = None) -> str:
        """`rows` says how the values differ, if their snapshots were compared."""
        if self.data is State.CHANGED:
            parts = [rows] if rows else self.value_changes() + self._least_changes()
            return ", ".join(parts + self._schema_changes())
        if self.schema is State.CHANGED:
            values = "same values, other types: " if self.data is State.SAME else ""
            return values + self.describe_schema()
        if self.data is not State.SAME:
            return f"{self.data.value}: {self.reason}"
        if self.schema is not State.SAME:
            return f"same values; types {self.schema.value}"
        if not self.is_table:
            return "same values; their order or types differ" if self.layout else "the same"
        return f"same values; {self.layout.value}" if self.layout else "same data"

    def describe_schema(self) -> str:
        return ", ".join(self._schema_changes()) or "columns or types differ"

    def value_changes(self) -> list[str]:
        before, after, columns = self.before, self.after, self.columns
        if before.diverted != after.diverted:
            return [f"written to {' -> '.join(s.diverted or s.location for s in self.sides)}"]
        if before.kind != after.kind:
            return [f"{before.kind or 'table'} -> {after.kind or 'table'}"]
        if before.about != after.about and before.about and after.about:
            return [f"{before.about} -> {after.about}"]
        counts = (before.row_count, after.row_count)
        if None not in counts and before.row_count != after.row_count:
            # Every column's sum moves with a row, so naming columns would mislead.
            return [f"{before.row_count:,} -> {counted(after.row_count or 0, 'row')}"]
        if columns and columns.changed:
            return [_named("column", columns.changed)]
        if columns and columns.values_differ:
            return []
        if before.data_hash == after.data_hash and after.location == DISPLAY:
            return ["shown in another order or format"]
        if before.data_hash == after.data_hash:
            return ["written with other options or column positions"]
        if columns and not columns.retyped:
            return ["values moved between rows"]
        return [_DIFFERS.get(after.kind or "", "values differ")]

    def _least_changes(self) -> list[str]:
        """Return what the counts of rows by hash prove, beyond the move in the row count."""
        least = self.rows_at_least or 0
        if grown := abs((self.after.row_count or 0) - (self.before.row_count or 0)):
            return ["and other rows differ too"] if least > grown else []
        if least < 2:
            return []
        return ["every row" if least == self.after.row_count else f"at least {least:,} rows"]

    def _schema_changes(self) -> list[str]:
        columns = self.columns or ColumnChanges()
        kinds = {
            "new column": columns.added,
            "dropped column": columns.removed,
            "retyped column" if self.data is State.CHANGED else "column": columns.retyped,
        }
        return [_named(noun, names) for noun, names in kinds.items() if names]


def dataset_change(before: Dataset, after: Dataset) -> DatasetChange:
    columns = _column_changes(before, after)
    data, reason = _data_state(before, after, columns)
    layout = None
    if data is State.SAME and before.exact_hash and after.exact_hash:
        if before.order_hash != after.order_hash:
            layout = Layout.ORDER
        elif before.exact_hash != after.exact_hash:
            layout = Layout.STORAGE
    schema = _schema_state(before, after, columns)
    return DatasetChange(before, after, data, schema, reason, columns, layout)


def _named(noun: str, names: tuple[str, ...]) -> str:
    return f"{noun}{'s' if len(names) > 1 else ''} {listed(names)}"


def _data_state(
    before: Dataset, after: Dataset, columns: ColumnChanges | None
) -> tuple[State, str | None]:
    if before.source_changed or after.source_changed:
        return State.UNKNOWN, "its source changed between the read and the hash"
    counts = {before.row_count, after.row_count}
    options = {before.write_options_hash, after.write_options_hash}
    if any(len(pair - {None}) > 1 for pair in (counts, options)):
        return State.CHANGED, None
    if before.diverted != after.diverted:
        return State.CHANGED, None
    if before.kind != after.kind or (columns and columns.values_differ):
        return State.CHANGED, None
    if not (before.data_hash and after.data_hash):
        return State.UNKNOWN, after.hash_error or before.hash_error or "a run has no hash of it"
    if not (before.hash_method and after.hash_method):
        return State.NOT_COMPARABLE, "a record from before ubunye-engine 0.7 hashed only a sample"
    if before.hash_method != after.hash_method:
        if before.kind:  # another adapter, so another type of value
            return State.CHANGED, None
        methods = f"{before.hash_method} and {after.hash_method}"
        return State.NOT_COMPARABLE, f"hashed with {methods}; use one --hash for both runs"
    is_same = before.data_hash == after.data_hash and not _is_reordered(before, after)
    return State.SAME if is_same else State.CHANGED, None


def _is_reordered(before: Dataset, after: Dataset) -> bool:
    """Return whether the same values are shown in another order, which a reader sees."""
    return after.location == DISPLAY and before.order_hash != after.order_hash


def _schema_state(before: Dataset, after: Dataset, columns: ColumnChanges | None) -> State:
    if columns:
        return State.CHANGED if columns.schema_differs else State.SAME
    if before.kind != after.kind and not (before.schema_hash and after.schema_hash):
        return State.SAME  # the change of kind is one of data
    if before.kind and after.kind and not (before.schema_hash or after.schema_hash):
        return State.SAME  # only a table must have a schema
    if not (before.schema_hash and after.schema_hash):
        return State.UNKNOWN
    if before.schema_hash == after.schema_hash:
        return State.SAME
    comparable = before.hash_method and before.hash_method == after.hash_method
    return State.CHANGED if comparable else State.NOT_COMPARABLE


def renamed_to_match(old: list[_Named], new: list[_Named]) -> list[_Named]:
    """Return `old` with the names of `new`, where one has a name and the other its pseudonym."""
    lone = {item.name for item in new} ^ {item.name for item in old}
    names = {name_key(item.name): item.name for item in new if item.name in lone}
    renamed = {name: names[name_key(name)] for name in lone if name_key(name) in names}
    return [item.replace(name=renamed[item.name]) if item.name in renamed else item for item in old]


def column_pairs(before: Dataset | None, after: Dataset) -> list[ColumnPair]:
    """Return a pair for every column of either side, with the dropped columns last."""
    columns = renamed_to_match((before and before.columns) or [], after.columns or [])
    old, new = by_name(columns), by_name(after.columns or [])
    return [ColumnPair(*key, old.get(key), new.get(key)) for key in new | old]


def _column_changes(before: Dataset, after: Dataset) -> ColumnChanges | None:
    if before.columns is None or after.columns is None:
        return None
    pairs = column_pairs(before, after)
    return ColumnChanges(
        changed=tuple(pair.name for pair in pairs if pair.values is State.CHANGED),
        added=tuple(pair.name for pair in pairs if pair.old is None),
        removed=tuple(pair.name for pair in pairs if pair.new is None),
        retyped=tuple(f"{pair.name} {' -> '.join(pair.retyped)}" for pair in pairs if pair.retyped),
    )


def by_name(items: list[_Named]) -> dict[tuple[str, int], _Named]:
    """Key each item by its name, and by its position among those of that name."""
    return dict(zip(with_repeats(item.name for item in items), items, strict=True))
