"""pyarrow: its tables, and its readers and writers."""

from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.adapters.files import NATIVE_LISTENER, native
from ubunye_core.plugins.integrations import Integration

ADAPTER = EagerAdapter(
    "pyarrow", ("pyarrow.Table", "pyarrow.RecordBatch"), f"{__name__}.frame:ArrowFrame"
)
INTEGRATION = Integration(
    "pyarrow",
    [
        native("read", "pyarrow.parquet.core", "read_(table|schema|metadata)"),
        native("read", "pyarrow.parquet.core:ParquetFile", "__init__"),
        native("read", "pyarrow.parquet.core:ParquetDataset", "__init__"),
        native("read", "pyarrow.dataset", "dataset"),
        native("read", "pyarrow.feather", r"read_\w+"),
        native("read", "pyarrow.csv", "read_csv|open_csv"),
        native("read", "pyarrow.json", "read_json|open_json"),
        native("read", "pyarrow.orc", "read_table"),
        native("read", "pyarrow.orc:ORCFile", "__init__"),
        native("read", "pyarrow.ipc", "open_file|open_stream"),
        native("read", "pyarrow", "input_stream"),
        native("open", "pyarrow", "memory_map"),
        native("write", "pyarrow.parquet.core:ParquetWriter", "__init__"),
        native("write", "pyarrow.dataset", "write_dataset"),
        native("write", "pyarrow.feather", "write_feather"),
        native("write", "pyarrow.csv", "write_csv"),
        native("write", "pyarrow.orc", "write_table"),
        native("write", "pyarrow.ipc", "new_file|new_stream"),
        native("write", "pyarrow", "output_stream|create_memory_map"),
    ],
    listener=NATIVE_LISTENER,
    pure="pyarrow",
)
