"""The base of the adapters whose values are measured by the walk."""

from typing import Any

from ubunye_core.adapters.values.parts import UnmeasurableError
from ubunye_core.adapters.values.walk import Opener, Walk
from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.model.digests import digest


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
