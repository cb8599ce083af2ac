"""pandas: its frames and Series, its plain values, and its readers and writers."""

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.adapters.pandas.literals import pandas_literal
from ubunye_core.plugins.integrations import ANY_METHOD, Calls, Integration

_FORMATS = "csv|json|parquet|feather|orc|excel|pickle|stata|hdf|xml|html"

ADAPTER = EagerAdapter(
    "pandas",
    ("pandas.DataFrame", "pandas.Series"),
    f"{__name__}.frame:PandasFrame",
    unhashed_attributes=["attrs"],
)
INTEGRATION = Integration(
    "pandas",
    [
        # Here, because a user may have put a function of their own at `pd.read_csv`.
        Calls("read", "pandas.io.api", f"read_({_FORMATS}|table|fwf|sas|spss)"),
        Calls("write", "pandas.core.frame:DataFrame", f"to_({_FORMATS})"),
        Calls("write", "pandas.core.frame:DataFrame", "to_sql", False, in_code=ANY_METHOD),
        Calls(
            "write",
            "pandas.io.formats.style:Styler",
            "to_excel",
            False,
            in_code=r"\.(style\b.*\.to_excel)$",
        ),
    ],
    listener=f"{__name__}.listener:PandasListener",
    pure="pandas",
    literal=pandas_literal,
)
