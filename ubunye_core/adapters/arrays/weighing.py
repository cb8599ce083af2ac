"""Weighing an array, as one column whose order counts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from ubunye_core.compare.remarks import Block, Reason, Remark, Sides, Terms


@dataclass(frozen=True)
class ArrayBlock(Block):
    read: Callable[[], Any]
    # Arrays with the same digest need not be read.
    digest: str | None = None

    def __repr__(self) -> str:
        return f"array {self.digest}"

    def remarks(self, sides: Sides, terms: Terms) -> Iterator[Remark]:
        if self.digest and self.digest == sides[1].digest:
            return
        from ubunye_core.adapters.eager.weighed_columns import Values, weighed_column

        arrays = [side.read() for side in sides]
        shapes = [(a.shape, a.dtype.kind in "iuf" or a.dtype.kind, a.dtype.names) for a in arrays]
        if len(set(shapes)) > 1:
            yield terms.unexplained(len(shapes) > 2 and shapes[0] != shapes[2])
            return
        parts = zip(*map(_columns, arrays), strict=True)
        for values in ([Values.of(column) for column in part] for part in parts):
            reason, column = weighed_column(values, terms)
            if reason in (Reason.CHANGED, Reason.VOLATILE):
                yield terms.remark(reason)
            elif not column.matches(1):
                yield terms.order(len(sides) > 2 and not column.matches(2))
            elif reason or arrays[0].dtype != arrays[1].dtype:
                yield terms.remark(reason or Reason.TYPES)


def _columns(array: Any) -> list[Any]:
    if array.dtype.names:
        return [column for name in array.dtype.names for column in _columns(array[name])]
    flat = array.reshape(-1)
    if array.dtype.kind == "c":
        return [flat.real, flat.imag]
    return [flat.astype(object) if array.dtype.kind in "SUV" else flat]
