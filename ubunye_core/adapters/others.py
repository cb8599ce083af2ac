"""Libraries of which only the reading and writing calls are known."""

from ubunye_core.adapters.files import NATIVE_LISTENER, native
from ubunye_core.plugins.integrations import ANY_FUNCTION, Calls, Integration, unrecorded

_DELTA = "deltalake.table:DeltaTable"
_DELTA_CHANGES = (
    "create|update|delete|restore|vacuum|repair|generate|cleanup_metadata|create_checkpoint"
    "|compact_logs|create_write_transaction"
)
_CALLS = [
    Calls("modify", "dbutils:fs", "mv|cp", False, in_code=r"^(dbutils\.fs\.(?:{names}))$"),
    unrecorded("read", _DELTA, "__init__"),
    unrecorded("modify", _DELTA, _DELTA_CHANGES),
    unrecorded("modify", _DELTA, "merge", r"\.(merge(?=\..*when_)|when_\w*matched\w*).*\.execute$"),
    unrecorded("modify", "deltalake.table:TableOptimizer", r"__call__|[^_]\w*"),
    unrecorded("modify", "deltalake.table:TableAlterer", r"[^_]\w*"),
    unrecorded("write", "deltalake.writer.writer", "write_deltalake", ANY_FUNCTION),
    unrecorded("write", "deltalake.writer.convert_to", "convert_to_deltalake", ANY_FUNCTION),
    native("write", "torch.serialization", "save"),
    native("write", "xgboost.core:Booster", "save_model"),
    native("read", "xgboost.core:Booster", "load_model"),
    native("read", "xgboost.core:DMatrix", "__init__"),
    native("write", "lightgbm.basic:Booster", "save_model"),
    native("read", "lightgbm.basic:Booster", "__init__"),
    native("read", "lightgbm.basic:Dataset", "__init__"),
    native("read", "xarray.backends.api", "open_(dataset|dataarray|mfdataset)"),
    native("write", "xarray.core.dataset:Dataset", "to_netcdf|to_zarr"),
    native("write", "xarray.core.dataarray:DataArray", "to_netcdf|to_zarr"),
    native("read", "pyogrio.raw", "read|open_arrow"),
    native("write", "pyogrio.raw", "write|write_arrow"),
    native("read", "cv2", "imread"),
    native("write", "cv2", "imwrite"),
    unrecorded("open", "h5py._hl.files:File", "__init__"),
    Calls("open", "h5py._hl.files", "make_fid"),
    native("open", "tables.file", "open_file"),
    native("open", "rasterio", "open"),
]
# GeoPandas reads and writes through pyogrio.
_WRAPPERS = {"pyogrio": ("pyogrio.", "geopandas.")}


def _integration(calls: Calls) -> Integration:
    library = calls.module.partition(".")[0]
    return Integration(library, [calls], NATIVE_LISTENER, wrappers=_WRAPPERS.get(library, ()))


INTEGRATIONS = list(map(_integration, _CALLS))
