"""jupysql's ResultSet, which fetches rows only as they are needed. We never fetch more."""

import weakref
from typing import Any

from ubunye_core.adapters.deferred import DeferredAdapter, Refusal
from ubunye_core.hashing.result import Fingerprint, Method
from ubunye_core.model.digests import digest
from ubunye_core.plugins.values import NotKeptError, Packed

# By the id of each result's cursor: a digest of its query and of the versions that it read.
_bases: dict[int, str] = {}
# A result does not change as more of it is fetched, so its first fingerprint stands.
_first: dict[int, Fingerprint] = {}
_PARTIAL = "only its first rows were fetched; call .DataFrame() on it"


def note_basis(result: Any, basis: str | None) -> None:
    if basis:
        _bases[id(result._sqlaproxy)] = basis
        weakref.finalize(result, _bases.pop, id(result._sqlaproxy), None)


def is_behind_result_set(cursor: Any) -> bool:
    """Return whether its rows belong to a ResultSet that is an input, and covers them."""
    return id(cursor) in _bases


class ResultSetAdapter(DeferredAdapter):
    # What is hashed is what it holds, so nothing is computed.
    is_lazy = False

    def refusal(self, value: Any) -> Refusal | None:
        is_shown = 0 < value._config.displaylimit <= len(value._results)
        return None if value._mark_fetching_as_done or is_shown else Refusal(_PARTIAL, True)

    def collect(self, value: Any, most_rows: int | None) -> Any:
        import pandas as pd

        rows = list(map(tuple, value._results))
        return pd.DataFrame(rows, columns=value.field_names, dtype=object)

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        if id(value) not in _first:
            _first[id(value)] = self._fingerprint(value, method)
            weakref.finalize(value, _first.pop, id(value))
        return _first[id(value)]

    def _fingerprint(self, value: Any, method: Method) -> Fingerprint:
        if self.refusal(value) and id(value._sqlaproxy) in _bases:
            found = digest(_bases[id(value._sqlaproxy)])
            return Fingerprint(method, None, None, found, exact_hash=found)
        return super().fingerprint(value, method)

    def pack(self, value: Any) -> Packed:
        if self.fingerprint(value, "rows-x1").row_count != len(value._results):
            raise NotKeptError(_PARTIAL)
        return super().pack(value)

    def tracker_class(self) -> None:
        return None


ADAPTER = ResultSetAdapter("jupysql", ("sql.ResultSet",))
