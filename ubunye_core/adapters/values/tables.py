"""A pandas Index or Styler, recorded as the table that it stands for."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.plugins.registry import adapter_named
from ubunye_core.plugins.values import Bundle, Namespace, Packed, ValueAdapter

if TYPE_CHECKING:
    from ubunye_core.store.snapshots.reading import Snapshot


@dataclass(eq=False)
class StandInAdapter(ValueAdapter):
    name: str
    classes: tuple[str, ...]
    to_frame: Callable[[Any], Any]
    from_frame: Callable[[Any], Any]
    kind = "table"

    def __post_init__(self) -> None:
        self.snapshot_kinds = (f"{self.name}-columns",)

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        return adapter_named("pandas").fingerprint(self.to_frame(value), method)

    def pack(self, value: Any) -> Packed:
        packed = adapter_named("pandas").pack(self.to_frame(value))
        # A release that cannot read shared columns must not know the kind.
        return packed._replace(kind=self.name if packed.kind == "arrow" else f"{self.name}-columns")

    def comparable(self, snapshot: "Snapshot") -> object:
        return adapter_named("pandas").comparable(snapshot)

    def presentation(self, bundle: Bundle) -> str | None:
        # A Styler's caption, formats and highlights, without its random id.
        return re.sub(r"\bT_[0-9a-f]{5,32}", "", bundle.get("text/html", "")) or None

    def restore(self, snapshot: "Snapshot", namespace: Namespace, exact_type: bool) -> Any:
        frame = adapter_named("pandas").restore(snapshot, namespace, exact_type)
        return self.from_frame(frame) if exact_type else frame


def _index_frame(index: Any) -> Any:
    """Return a column for each level. An unnamed level is called `value`, or by its number."""
    import pandas as pd

    if index.nlevels == 1:
        return pd.Series(index, name=index.name, copy=False)
    return index.to_frame(index=False, allow_duplicates=True)


def _frame_index(frame: Any) -> Any:
    import pandas as pd

    if isinstance(frame, pd.Series):
        return pd.Index(frame, dtype=frame.dtype, tupleize_cols=False)
    names = [None if type(name) is int and name == n else name for n, name in enumerate(frame)]
    return pd.MultiIndex.from_frame(frame, names=names)


ADAPTERS = (
    StandInAdapter("pandas-index", ("pandas.Index",), _index_frame, _frame_index),
    # It is never rendered, as that would call the user's functions. So only its data is kept.
    StandInAdapter("pandas-styler", ("pandas.Styler",), lambda s: s.data, lambda f: f.style),
)
