"""Polars: its eager frames, and its readers and writers."""

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.plugins.integrations import ANY_METHOD, Integration, unrecorded

ADAPTER = EagerAdapter(
    "polars", ("polars.DataFrame", "polars.Series"), f"{__name__}.frame:PolarsFrame"
)
INTEGRATION = Integration(
    "polars",
    [
        unrecorded("read", "polars", r"(read|scan)_\w+"),
        unrecorded("write", "polars:DataFrame", r"write_\w+", ANY_METHOD),
        unrecorded("write", "polars:LazyFrame", r"sink_\w+", ANY_METHOD),
    ],
    pure="polars",
)
