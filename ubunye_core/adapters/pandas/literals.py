"""pandas' scalars, dtypes, indexes and arrays as parameters."""

import sys
from typing import Any

from ubunye_core.inference.literals import DIGEST_MARK, refuse_over_limit
from ubunye_core.plugins.registry import fingerprint

_SCALARS = {"BaseOffset", "ExtensionDtype", "Interval", "NAType", "Period"}


def pandas_literal(value: Any) -> str | None:
    pd = sys.modules["pandas"]
    if isinstance(value, pd.CategoricalDtype) and value.categories is not None:
        categories = pandas_literal(value.categories)
        return categories and f"categories {value.ordered} {categories}"
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        refuse_over_limit(len(value) * 8)
        table = value.to_frame(index=False) if isinstance(value, pd.Index) else pd.Series(value)
        contents = fingerprint(table).exact_hash
        return contents and f"{type(value).__name__} {DIGEST_MARK}{contents}"
    return repr(value) if any(base.__name__ in _SCALARS for base in type(value).__mro__) else None
