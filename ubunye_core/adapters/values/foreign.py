"""The tables, figures and plugins' values that a walk meets. Their own adapters digest them."""

from contextvars import ContextVar

from ubunye_core.adapters.values.nodes import Digests
from ubunye_core.adapters.values.parts import Parts, UnmeasurableError
from ubunye_core.model.errors import counted
from ubunye_core.plugins.values import ValueAdapter

# A table's column of objects starts walks of its own, which can lead back to the table.
_being_digested: ContextVar[tuple[int, ...]] = ContextVar("being_digested", default=())


def foreign_parts(adapter: ValueAdapter, value: object) -> tuple[Parts, Digests]:
    name, outer = type(value).__name__, _being_digested.get()
    if adapter.is_lazy:
        raise UnmeasurableError(f"it holds a lazy {name}, which would have to be computed")
    if id(value) in outer:
        raise UnmeasurableError(f"it holds a {name} that contains itself")
    entered = _being_digested.set((*outer, id(value)))
    try:
        found = adapter.fingerprint(value, "rows-x1")
    finally:
        _being_digested.reset(entered)
    if found.data_hash is None:
        raise UnmeasurableError(f"it holds a {name} that cannot be hashed")
    data = f"{found.schema_hash}+{found.data_hash}"
    order = f"{data}+{found.order_hash}" if found.order_hash else data
    rows = "" if found.row_count is None else f" of {counted(found.row_count, 'row')}"
    # Unpickling a figure would open it.
    not_kept = "it holds a figure" if adapter.kind == "figure" else None
    parts = Parts(adapter.kind + rows, not_kept=not_kept, holds_handle=found.holds_handle)
    return parts, Digests(data, order, f"{data}+{found.exact_hash}")
