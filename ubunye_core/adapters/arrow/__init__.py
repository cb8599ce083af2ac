"""pyarrow: its tables, and its readers and writers."""

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.plugins.integrations import Integration, unrecorded

ADAPTER = EagerAdapter(
    "pyarrow", ("pyarrow.Table", "pyarrow.RecordBatch"), f"{__name__}.frame:ArrowFrame"
)
INTEGRATION = Integration(
    "pyarrow",
    [
        unrecorded("read", "pyarrow.parquet.core", "read_table"),
        unrecorded("read", "pyarrow.dataset", "dataset"),
        unrecorded("read", "pyarrow.feather", r"read_\w+"),
        unrecorded("read", "pyarrow.csv", "read_csv|open_csv"),
        unrecorded("write", "pyarrow.parquet.core:ParquetWriter", "__init__"),
        unrecorded("write", "pyarrow.dataset", "write_dataset"),
        unrecorded("write", "pyarrow.feather", "write_feather"),
        unrecorded("write", "pyarrow.csv", "write_csv"),
        unrecorded("write", "pyarrow.orc", "write_table"),
        unrecorded("write", "pyarrow", "output_stream|create_memory_map"),
    ],
    pure="pyarrow",
)
