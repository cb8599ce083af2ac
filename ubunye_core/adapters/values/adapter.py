"""The base of the adapters whose values are measured by the walk."""

from collections.abc import Collection, Container
from functools import partial
from typing import TYPE_CHECKING, Any

from ubunye_core.adapters.values.parts import UnmeasurableError
from ubunye_core.adapters.values.rounding import rounded_copy
from ubunye_core.adapters.values.walk import Opener, Walk
from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.model.digests import digest
from ubunye_core.model.wording import Wording
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import Namespace, Packed

if TYPE_CHECKING:
    from ubunye_core.store.snapshots.reading import Snapshot


class WalkedAdapter(Opener):
    def about(self, value: Any) -> str:
        """Return a few words that hold no data."""
        return type(value).__name__

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        walk, about = Walk(), self.about(value)
        try:
            data, order, exact = map(digest, walk.digests(value))
        except UnmeasurableError as error:
            return Fingerprint(method, error=str(error), about=about)
        return Fingerprint(
            method,
            data_hash=data,
            order_hash=order,
            exact_hash=exact,
            about=about,
            holds_handle=walk.holds_handle,
        )

    def pack(self, value: Any) -> Packed:
        from ubunye_core.adapters.values import keeping
        from ubunye_core.store.signing import key_id

        size = value.nbytes if keeping.is_bare_array(value) else 0
        # Another user's snapshot of an equal value is of no use to this one.
        signer = key_id() if keeping.may_be_pickled(value) else ""
        return Packed(self.name, partial(keeping.write, value), {}, size, signer)

    def restore(self, snapshot: "Snapshot", namespace: Namespace, exact_type: bool) -> Any:
        from ubunye_core.adapters.values import keeping

        return keeping.read(snapshot.open()[0], snapshot.name)

    def comparable(self, snapshot: "Snapshot") -> object:
        from ubunye_core.adapters.values.comparable import comparable

        return comparable(snapshot.open()[0])

    def coarse(
        self, value: Any, offset: float | None, without: Collection[str]
    ) -> Fingerprint | None:
        copy = None if offset is None else rounded_copy(value, offset)
        return None if copy is None else adapter_of(copy).fingerprint(copy, "rows-x1")

    def explain(self, old: "Snapshot", new: "Snapshot", typed: Container[str]) -> Wording | None:
        from ubunye_core.adapters.values.changes import explain
        from ubunye_core.adapters.values.outline import OUTLINE

        was, now = old.open()[0], new.open()[0]
        # One of the two may be another adapter's.
        is_outlined = (was / OUTLINE).exists() and (now / OUTLINE).exists()
        return explain(was, now, typed) if is_outlined else None
