"""SQL."""

from ubunye_core.plugins.integrations import ANY_METHOD, Calls, Integration

INTEGRATIONS = (
    Integration(
        "pandas",
        [Calls("write", "pandas.core.frame:DataFrame", "to_sql", False, in_code=ANY_METHOD)],
    ),
)
