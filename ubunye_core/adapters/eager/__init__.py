"""The adapter of tables that are held in this process: pandas, Arrow and Polars."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

from ubunye_core.hashing.result import Fingerprint, Method, UnhashableError, v1_refused
from ubunye_core.plugins.registry import adapter_named, table_adapter
from ubunye_core.plugins.tables import Rows, TableAdapter
from ubunye_core.plugins.values import Namespace, Packed

if TYPE_CHECKING:
    import pandas as pd

    from ubunye_core.adapters.eager.frame import Frame
    from ubunye_core.compare.browsing import Arranged, Arrangement
    from ubunye_core.compare.diff_terms import TermsFor
    from ubunye_core.compare.distributions import ColumnCounter
    from ubunye_core.compare.keys import Key
    from ubunye_core.compare.row_diff import Diff
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.rules import Rule
    from ubunye_core.model.profiles import Profile
    from ubunye_core.store.snapshots.reading import Snapshot


@dataclass(eq=False)
class EagerAdapter(TableAdapter):
    name: str
    classes: Collection[str]
    # The library's subclass of `Frame`, as `module:Class`.
    frame_class: str
    unhashed_attributes: Collection[str] = ()
    snapshot_kinds = ("arrow", "columns")

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        from ubunye_core.hashing.rows_x1 import rows_x1

        try:
            table = (frame := adapt(value)).table()
        except UnhashableError as error:
            return Fingerprint(method, error=str(error))
        result = rows_x1(table)
        if method == "rows-x1":
            return result
        from ubunye_core.engine.rows_v1 import rows_v1

        try:
            return rows_v1(frame.engine_rows(), result)
        except UnhashableError as error:
            return v1_refused(result, error)

    def pack(self, value: Any) -> Packed:
        return adapt(value).pack()

    def restore(self, snapshot: "Snapshot", namespace: Namespace, exact_type: bool) -> Any:
        from ubunye_core.adapters.eager.storing import allocate, read_tables

        folder, layout = snapshot.open()
        shared = snapshot.read_columns(folder, allocate) if layout.get("shared") else []
        tables = read_tables(folder, layout, shared)
        return _frame_class(adapter_named(layout["library"])).from_arrow(layout, tables)

    def comparable(self, snapshot: "Snapshot") -> object:
        from ubunye_core.adapters.eager.weighed_rows import TableBlock

        return TableBlock(self.local_rows(snapshot))

    def local_rows(self, snapshot: "Snapshot") -> Any:
        from ubunye_core.store.snapshots.shared_reads import read_once

        return read_once(snapshot.dataset, lambda: self.restore(snapshot, {}, False))

    def coarse(
        self, value: Any, offset: float | None, without: Collection[str]
    ) -> Fingerprint | None:
        return None if self.is_lazy else adapt(value).coarse(offset, without)

    def profile(self, value: Any) -> "Profile | None":
        return None if self.is_lazy else adapt(value).profile()

    def column_names(self, frame: Any) -> list[str]:
        return list(self.to_pandas(frame).columns)

    def to_pandas(self, frame: Any) -> "pd.DataFrame":
        return adapt(frame).flat()

    def window(self, frame: Any, start: int, count: int) -> Rows:
        flat = self.to_pandas(adapt(frame).rows(slice(start, start + count)))
        return list(flat.columns), flat.astype(object).where(flat.notna(), None).to_numpy().tolist()

    def row_labels(self, frame: Any) -> Any:
        return adapt(frame).labels()

    def arranged(self, frame: Any, how: "Arrangement") -> "Arranged":
        from ubunye_core.adapters.eager.browsing import arranged

        return arranged(adapt(frame), how)

    def counter(self, frame: Any, column: str, repeat: int) -> "ColumnCounter":
        from ubunye_core.adapters.eager.counting import EagerCounter

        return EagerCounter(adapt(frame).flat([column]).iloc[:, repeat - 1])

    def evaluator(self, frame: Any, rules: "Sequence[Rule]", sums: Sequence[str]) -> "Evaluator":
        from ubunye_core.adapters.eager.expectations import EagerEvaluator

        return EagerEvaluator(frame, rules)

    def diff(self, old: Any, new: Any, terms: "TermsFor") -> "Diff":
        from ubunye_core.adapters.eager.diff import local_diff

        return local_diff(old, new, terms)

    def unique_keys(self, old: Any, new: Any, terms: "TermsFor") -> "Iterator[Key]":
        from ubunye_core.adapters.eager.diff import local_keys

        return local_keys(old, new, terms)

    def pivoted_columns(self, frame: Any, names: set[str]) -> set[str]:
        return adapt(frame).pivoted(names)

    def sample(self, frame: Any) -> Any:
        return adapt(frame).sample()

    def find_texts(self, frame: Any, texts: set[str]) -> Iterable[tuple[str | None, set[str]]]:
        return adapt(frame).find_texts(texts)


def adapt(frame: object) -> "Frame":
    return _frame_class(table_adapter(frame))(frame)


def _frame_class(adapter: Any) -> "type[Frame]":
    return cast("type[Frame]", resolve_name(adapter.frame_class))
