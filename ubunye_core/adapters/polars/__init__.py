"""Polars: its eager frames, and its readers and writers."""

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.adapters.files import NATIVE_LISTENER, native
from ubunye_core.plugins.integrations import ANY_METHOD, Integration, unrecorded

ADAPTER = EagerAdapter(
    "polars", ("polars.DataFrame", "polars.Series"), f"{__name__}.frame:PolarsFrame"
)
_FILES = "avro|csv|excel|ipc|ipc_stream|json|lines|ndjson|ods|parquet"
_LAKES = "delta|iceberg|lance"
INTEGRATION = Integration(
    "polars",
    [
        native("read", "polars", f"(read|scan)_({_FILES})(_schema|_metadata)?"),
        native("write", "polars:DataFrame", f"write_({_FILES})"),
        native("write", "polars:LazyFrame", f"sink_({_FILES})"),
        unrecorded("read", "polars", f"(read|scan)_({_LAKES})"),
        unrecorded("write", "polars:DataFrame", f"write_(?:{_LAKES})", ANY_METHOD),
        unrecorded("write", "polars:LazyFrame", f"sink_(?:{_LAKES})", ANY_METHOD),
    ],
    listener=NATIVE_LISTENER,
    pure="polars",
)
