"""The parts of each library's arrays."""

import sys
from functools import lru_cache
from typing import Any

import numpy as np

from ubunye_core.adapters.arrays.elements import Array, elements_digest, type_name
from ubunye_core.adapters.values.attributes import stored_attributes
from ubunye_core.adapters.values.classes import class_name, lineage
from ubunye_core.adapters.values.parts import Parts, UnmeasurableError, in_order, named_parts

# A longer array of pandas is hashed as a table, which is quicker and tells less of a change.
_MOST_LISTED = 1000
_BARE = (np.ndarray, np.memmap, np.matrix, np.recarray, np.void, np.record)
_layout_name = lru_cache(maxsize=256)(str)


def described(kind: str, shape: tuple[int, ...]) -> str:
    return f"{kind} {'x'.join(map(str, shape)) or 'scalar'}"


def numpy_parts(value: Any) -> Parts:
    cls = type(value)
    array = np.asarray(value) if issubclass(cls, np.void) else np.ndarray.view(value, np.ndarray)
    if issubclass(cls, np.ma.MaskedArray):
        return _masked(array, np.ma.getmaskarray(value))
    parts = _dense(array, storage=f"{cls.__name__} {_layout_name(array.dtype)}")
    if cls in _BARE or not (attributes := stored_attributes(value)):
        return parts
    return named_parts(class_name(cls), attributes | {"[items]": parts})


def _dense(array: Array, as_type: str | None = None, storage: str = "") -> Parts:
    label = described(as_type or type_name(array.dtype), array.shape)
    if not array.dtype.hasobject and array.dtype.kind != "T":
        return Parts(label, content=elements_digest(array, as_type), storage=storage, numbers=array)
    if array.dtype.names:
        return named_parts(label, {name: array[name] for name in array.dtype.names})
    return Parts(label, "sequence", array.reshape(-1).tolist(), storage=storage)


def _masked(array: Array, mask: Array) -> Parts:
    # What lies under the mask is often not initialised.
    zero: Any = np.zeros((), array.dtype)[()]
    values = np.ma.MaskedArray(array, mask).filled(zero)
    label = described(f"masked {type_name(array.dtype)}", array.shape)
    return named_parts(label, {"values": values, "mask": mask}, has_public_names=True)


def sparse_parts(value: Any) -> Parts:
    rows = value if value.ndim == 2 else value.tocoo().reshape((-1, value.shape[-1]))
    # A new object over the same buffers, as SciPy caches what it finds out about the order.
    rows = rows.tocsr()
    rows = type(rows)((rows.data, rows.indices, rows.indptr), rows.shape, copy=False)
    if not (rows.has_canonical_format and rows.data.all()):
        rows = rows.copy()
        rows.sum_duplicates()
        rows.eliminate_zeros()
    held = {
        "values": _dense(rows.data),
        "columns": _dense(rows.indices, "int64"),
        "rows": _dense(rows.indptr, "int64"),
    }
    label = described(f"sparse {type_name(value.dtype)}", value.shape)
    return named_parts(label, held, storage=type(value).__name__, has_public_names=True)


def torch_parts(value: Any) -> Parts:
    tensor, kind = value.detach(), str(value.dtype).removeprefix("torch.")
    label, storage = described(kind, tuple(value.shape)), f"{type(value).__name__} {value.layout}"
    if tensor.is_meta or tensor.is_nested:
        raise UnmeasurableError("a meta or nested tensor has no elements to read")
    if str(tensor.layout) != "torch.strided":
        entries = tensor.to_sparse_coo().coalesce()
        held = {"values": entries.values(), "positions": entries.indices()}
        return named_parts(f"sparse {label}", held, storage=storage, has_public_names=True)
    tensor = (tensor.dequantize() if tensor.is_quantized else tensor).cpu()
    # NumPy has no such types.
    if kind.startswith(("bfloat", "float8")):
        tensor = tensor.float()
    parts = _dense(tensor.numpy(force=True))
    return parts._replace(label=label, storage=f"{storage} {value.requires_grad}")


def xarray_parts(value: Any) -> Parts:
    cls = type(value)
    if hasattr(cls, "data_vars"):
        held = {"variables": {name: value.variables[name] for name in value.data_vars}}
    elif hasattr(cls, "coords"):
        held = {"name": value.name, "variable": value.variable}
    else:
        return _variable(value)
    held["coords"] = dict(value.coords.variables)
    held["attrs"] = value.attrs
    if hasattr(cls, "children"):
        held["children"] = dict(value.children)
    return named_parts(cls.__name__, held, has_public_names=True, inner_order="unseen")


def _variable(variable: Any) -> Parts:
    if not variable._in_memory:
        raise UnmeasurableError("its values are not in memory; call load() to have them measured")
    held = {"dims": variable.dims, "values": variable.values, "attrs": variable.attrs}
    return named_parts("Variable", held, has_public_names=True)


def pandas_parts(value: Any) -> Parts:
    label = about(value)
    if "pandas.Categorical" in lineage(type(value)):
        held = {"categories": in_order(value.categories), "ordered": value.ordered}
        return named_parts(label, held | {"codes": value.codes}, has_public_names=True)
    if len(value) <= _MOST_LISTED:
        return Parts(label, "sequence", list(value))
    series = sys.modules["pandas"].Series(value, dtype=value.dtype, copy=False)
    return in_order(series)._replace(label=label)


def arrow_parts(value: Any) -> Parts:
    table = sys.modules["pyarrow"].table({"values": value})
    return in_order(table)._replace(label=about(value), storage=type(value).__name__)


def about(value: Any) -> str:
    """Return the type and the shape. The names of fields, dimensions and variables may be data."""
    names = lineage(type(value))
    if "pyarrow._PandasConvertible" in names:
        return described(str(value.type).partition("<")[0], (len(value),))
    if "xarray.Dataset" in names or "xarray.DataTree" in names:
        return type(value).__name__
    is_numpy = isinstance(dtype := value.dtype, np.dtype)
    kind = type_name(dtype) if is_numpy else str(dtype).removeprefix("torch.").partition("<")[0]
    return described(f"sparse {kind}" if "scipy._spbase" in names else kind, tuple(value.shape))


PARTS = {
    "numpy": numpy_parts,
    "sparse": sparse_parts,
    "xarray": xarray_parts,
    "pandas-array": pandas_parts,
    "arrow-array": arrow_parts,
    "torch": torch_parts,
}
