"""pandas: its frames and Series, its plain values, and its readers and writers."""

import sys
from typing import Any

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.inference.literals import DIGEST_MARK, refuse_over_limit
from ubunye_core.plugins.integrations import Calls, Integration
from ubunye_core.plugins.registry import fingerprint
from ubunye_core.plugins.values import Bundle

_FORMATS = "csv|json|parquet|feather|orc|excel|pickle|stata|hdf|xml|html"
_STYLER = "pandas.io.formats.style:Styler"
_SCALARS = {"BaseOffset", "ExtensionDtype", "Interval", "NAType", "Period"}


def _literal(value: Any) -> str | None:
    pd = sys.modules["pandas"]
    if isinstance(value, pd.CategoricalDtype) and value.categories is not None:
        categories = _literal(value.categories)
        return categories and f"categories {value.ordered} {categories}"
    if isinstance(value, pd.Index | pd.api.extensions.ExtensionArray):
        refuse_over_limit(len(value) * 8)
        table = value.to_frame(index=False) if isinstance(value, pd.Index) else pd.Series(value)
        contents = fingerprint(table).exact_hash
        return contents and f"{type(value).__name__} {DIGEST_MARK}{contents}"
    return repr(value) if any(base.__name__ in _SCALARS for base in type(value).__mro__) else None


class PandasAdapter(EagerAdapter):
    def is_view(self, value: Any) -> bool:
        pd = sys.modules["pandas"]
        copies_on_write = pd.__version__[0] != "2" or pd.options.mode.copy_on_write is True
        return not copies_on_write and bool(value._is_view or value._is_cached)

    def presentation(self, bundle: Bundle) -> str | None:
        """Return how floats are shown."""
        options = sys.modules["pandas"].options.display
        # The format is the user's function, so it is described and not called.
        return f"{options.precision} {fingerprint(options.float_format).data_hash}"


ADAPTER = PandasAdapter(
    "pandas",
    ("pandas.DataFrame", "pandas.Series"),
    f"{__name__}.frame:PandasFrame",
    unhashed_attributes=["attrs"],
)
INTEGRATION = Integration(
    "pandas",
    [
        # Not `pandas` itself: a user may have put a function of their own at `pd.read_csv`.
        Calls("read", "pandas.io.api", f"read_({_FORMATS}|table|fwf|sas|spss)"),
        Calls("write", "pandas.core.frame:DataFrame", f"to_({_FORMATS})"),
        Calls("write", _STYLER, "to_excel"),
    ],
    listener=f"{__name__}.listener:PandasListener",
    pure="pandas",
    literal=_literal,
)
