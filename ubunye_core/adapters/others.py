"""Libraries of which only the reading and writing calls are known."""

from ubunye_core.plugins.integrations import (
    ANY_FUNCTION,
    ANY_METHOD,
    Calls,
    Integration,
    unrecorded,
)

_DELTA = "deltalake.table:DeltaTable"
_DELTA_CHANGES = (
    "create|update|delete|restore|vacuum|repair|generate|cleanup_metadata|create_checkpoint"
    "|compact_logs|create_write_transaction"
)
_CALLS = [
    Calls("modify", "os", "rename|replace", False, in_code=r"^(os\.(?:{names}))$"),
    Calls("modify", "shutil", r"move|copy\w*", False, in_code=r"^(shutil\.(?:{names}))$"),
    Calls("modify", "dbutils:fs", "mv|cp", False, in_code=r"^(dbutils\.fs\.(?:{names}))$"),
    unrecorded("read", _DELTA, "__init__"),
    unrecorded("modify", _DELTA, _DELTA_CHANGES),
    unrecorded("modify", _DELTA, "merge", r"\.(merge(?=\..*when_)|when_\w*matched\w*).*\.execute$"),
    unrecorded("modify", "deltalake.table:TableOptimizer", r"__call__|[^_]\w*"),
    unrecorded("modify", "deltalake.table:TableAlterer", r"[^_]\w*"),
    unrecorded("write", "deltalake.writer.writer", "write_deltalake", ANY_FUNCTION),
    unrecorded("write", "deltalake.writer.convert_to", "convert_to_deltalake", ANY_FUNCTION),
    unrecorded("write", "torch.serialization", "save", r"^(torch\.save)$"),
    unrecorded("write", "xgboost.core:Booster", "save_model", ANY_METHOD),
    unrecorded("write", "lightgbm.basic:Booster", "save_model", ANY_METHOD),
    unrecorded("write", "pyogrio.raw", "write|write_arrow"),
    unrecorded("write", "cv2", "imwrite", ANY_FUNCTION),
    unrecorded("open", "h5py._hl.files:File", "__init__"),
    unrecorded("open", "tables.file", "open_file"),
    unrecorded("open", "rasterio", "open"),
]

INTEGRATIONS = [Integration(calls.module.partition(".")[0], [calls]) for calls in _CALLS]
