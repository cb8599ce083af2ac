"""A row diff that stays on Spark, in the same steps as the local one. Only counts come back."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import compress
from typing import Any, cast

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema

from ubunye_core.adapters.spark.cells import cell
from ubunye_core.adapters.spark.checkpoints import checkpointed, has_checkpoints
from ubunye_core.adapters.spark.counting import count_rows
from ubunye_core.adapters.spark.jobs import run_job
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.adapters.spark.types import by_position, plain, type_name
from ubunye_core.compare.diff_terms import DiffTerms, SharedColumn, TermsFor, comparing
from ubunye_core.compare.keys import Key, possible_keys, unique_keys
from ubunye_core.compare.row_diff import Counts, Diff
from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.registry import is_lazy, table_adapter


class _Side:
    """The old frame (0) or the new one (1), with names that the other's never have."""

    def __init__(self, frame: DataFrame, which: int) -> None:
        if frame.isStreaming:
            raise UbunyeError("A stream's rows never end, so it cannot be compared.")
        self._which, self._names, self.tag = which, frame.columns, "on"[which]
        self.whole, self._columns = by_position(frame, self.tag)
        self.schema = [(column.name, type_name(column.kind)) for column in self._columns]

    def value(self, column: SharedColumn) -> str:
        return f"{self.tag}{column.positions[self._which]}"

    def hash(self, columns: Iterable[SharedColumn]) -> str:
        cells = []
        for own in (self._columns[column.positions[self._which]] for column in columns):
            with comparing(own.name):
                cells.append(cell(plain(own), own.kind))
        return f"xxhash64({', '.join(['0L', *cells])})"

    def numbered(
        self, rows: DataFrame, same: Iterable[SharedColumn], order: Iterable[SharedColumn] = ()
    ) -> DataFrame:
        """Add each row's group, its rank within the group, and the group's size."""
        group, by = f"{self.tag}_group", ", ".join([*map(self.value, order), "1"])
        rank = f"row_number() over (partition by {group} order by {by}) as {self.tag}_rank"
        size = f"count(1) over (partition by {group}) as {self.tag}_size"
        own = self.whole.columns
        return rows.selectExpr(*own, f"{self.hash(same)} as {group}").selectExpr("*", rank, size)

    def named(self, rows: DataFrame) -> DataFrame:
        return rows.select(*(f"{self.tag}{n}" for n in range(len(self._names)))).toDF(*self._names)


def spark_diff(before: Any, after: Any, terms_for: TermsFor) -> Diff:
    old, new = _sides(before, after)
    terms = terms_for(old.schema, new.schema)
    return run_job(old.whole.sparkSession, "diff", _Differ(old, new, terms).diff)


def spark_keys(before: Any, after: Any, terms_for: TermsFor) -> Iterator[Key]:
    old, new = _sides(before, after)
    return _Differ(old, new, terms_for(old.schema, new.schema)).unique_keys()


def _sides(before: Any, after: Any) -> list[_Side]:
    session = (before if is_lazy(before) else after).sparkSession
    return [_Side(_on_spark(session, f), which) for which, f in enumerate((before, after))]


class _Differ:
    def __init__(self, old: _Side, new: _Side, terms: DiffTerms) -> None:
        self._old, self._new, self._terms = old, new, terms
        self._left, self._right = old.whole, new.whole
        self._largest: dict[str, Any] = {}

    def diff(self) -> Diff:
        old, new, terms = self._old, self._new, self._terms
        self._pair(terms.shared, when="true" if terms.comparable else "false", keep=False)
        if terms.loose and (terms.tolerant or not terms.key):
            within = " and ".join(f"not ({self._differs(column)})" for column in terms.loose)
            self._measure(self._pair(terms.exact, terms.loose, cancel=within))
        if terms.key:
            pairs = self._pair(terms.key, when="o_size = 1 and n_size = 1")
        else:
            # Pairing by no column would move every row that is left to one partition.
            pairs = self._left.limit(0).crossJoin(self._right.limit(0))
        changed, by_column = self._measure(pairs)

        parts = {new.value(column): column.name for column in terms.key}
        for column in by_column:
            parts[old.value(column)] = f"{column.name}_old"
            parts[new.value(column)] = f"{column.name}_new"
        return Diff(
            new.named(self._right),
            old.named(self._left),
            pairs.select(*parts).toDF(*parts.values()),
            Counts(count_rows(self._right), count_rows(self._left), changed),
            {column.name: count for column, count in by_column.items()},
            self._largest,
            not terms.key or self._is_unique(terms.key),
            False,
            terms,
        )

    def unique_keys(self) -> Iterator[Key]:
        """Yield the unique keys. An estimate rules most out, and the rest are counted."""
        job = partial(run_job, self._old.whole.sparkSession, "find a key")
        likely = job(partial(self._likely, possible_keys(self._terms)))
        return unique_keys(likely, lambda key: job(partial(self._is_unique, key)))

    def _pair(
        self,
        same: Sequence[SharedColumn],
        order: Sequence[SharedColumn] = (),
        *,
        when: str = "true",
        cancel: str = "true",
        keep: bool = True,
    ) -> DataFrame:
        """Pair rows by group and rank. The pairs that meet `cancel` leave the remaining rows."""
        left = self._old.numbered(self._left, same, order)
        right = self._new.numbered(self._right, same, order)
        on = functions_for(left).expr(f"o_group = n_group and o_rank = n_rank and {when}")
        paired = "o_rank is not null and n_rank is not null"
        joined = left.join(right, on, "full")
        joined = joined if keep else joined.where(f"not ({paired})")
        # Computed once: the results are used several times, and a frame may not be deterministic.
        if has_checkpoints(joined.sparkSession):
            joined = checkpointed(joined)
        remaining = joined.where(f"not ({paired} and {cancel})")
        self._left = remaining.where("o_rank is not null").select(*self._old.whole.columns)
        self._right = remaining.where("n_rank is not null").select(*self._new.whole.columns)
        return joined.where(paired)

    def _gap(self, column: SharedColumn) -> str:
        """Return SQL for the absolute difference, which is null unless it is finite."""
        was, now = self._old.value(column), self._new.value(column)
        if any(kind.startswith("float") for kind in column.types):
            gap = f"abs(double({now}) - double({was}))"
            return f"if({gap} < double('inf'), {gap}, null)"
        if not column.is_fractional:
            was, now = f"cast({was} as decimal(20,0))", f"cast({now} as decimal(20,0))"
        return f"abs(try_subtract({now}, {was}))"

    def _differs(self, column: SharedColumn) -> str:
        unequal = f"{self._old.hash([column])} != {self._new.hash([column])}"
        if not column.is_tolerant:
            return unequal
        allowed = f"{column.atol!r}D + {column.rtol!r}D * abs(double({self._old.value(column)}))"
        return f"{unequal} and not coalesce({self._gap(column)} <= {allowed}, false)"

    def _measure(self, pairs: DataFrame) -> tuple[int, dict[SharedColumn, int]]:
        """Count the pairs, and those that differ in each column. Update `_largest` too."""
        values = self._terms.values
        numbers = [column for column in values if column.is_number]
        count, *found = pairs.selectExpr(
            "count(1)",
            *(f"count_if({self._differs(column)})" for column in values),
            *(f"max({self._gap(column)})" for column in numbers),
        ).collect()[0]
        for column, gap in zip(numbers, found[len(values) :], strict=True):
            if gap:
                gap = gap if column.is_fractional else int(gap)
                self._largest[column.name] = max(gap, self._largest.get(column.name, 0))
        return count, {column: n for column, n in zip(values, found, strict=False) if n}

    def _is_unique(self, key: Sequence[SharedColumn]) -> bool:
        return all(
            side.whole.selectExpr(f"count(distinct {side.hash(key)}) = count(1)").collect()[0][0]
            for side in (self._old, self._new)
        )

    def _likely(self, keys: list[Key]) -> list[Key]:
        side = self._new
        estimates = (f"approx_count_distinct({side.hash(key)}) >= 0.8 * count(1)" for key in keys)
        return list(compress(keys, side.whole.selectExpr(*estimates).collect()[0])) if keys else []


def _on_spark(session: Any, frame: Any) -> DataFrame:
    """Move an in-memory frame to Spark. A Spark frame is never fetched."""
    if is_lazy(frame):
        return cast(DataFrame, frame)
    flat = table_adapter(frame).to_pandas(frame)
    arrays = [pa.array(flat.iloc[:, number], from_pandas=True) for number in range(flat.shape[1])]
    table = pa.table(arrays, [f"c{number}" for number in range(len(arrays))])
    return from_arrow(session, table).toDF(*flat.columns)


def from_arrow(session: Any, table: pa.Table) -> DataFrame:
    rows: Any = table
    if not hasattr(DataFrame, "toArrow"):  # Spark takes Arrow only from version 4
        rows = list(zip(*(map(_as_python, column) for column in table.columns), strict=True))
    return cast(DataFrame, session.createDataFrame(rows, from_arrow_schema(table.schema, True)))


def _as_python(value: pa.Scalar) -> Any:
    """Return `as_py`, but with each map as a dict."""
    if not (value.is_valid and pa.types.is_nested(value.type)):
        return value.as_py()
    if pa.types.is_struct(value.type):
        return tuple(_as_python(value[number]) for number in range(value.type.num_fields))
    items = map(_as_python, value.values)
    return dict(items) if pa.types.is_map(value.type) else list(items)
