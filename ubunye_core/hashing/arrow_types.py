"""Logical type names: what a column holds, whatever its width, encoding, unit or zone."""

from collections.abc import Callable

import pyarrow as pa
from pyarrow import types

TEXT_EXTENSIONS = ("arrow.uuid", "pandas.period", "pandas.interval")

_PLAIN: dict[Callable[[pa.DataType], bool], str] = {
    types.is_string: "string",
    types.is_large_string: "string",
    types.is_string_view: "string",
    types.is_binary: "binary",
    types.is_large_binary: "binary",
    types.is_binary_view: "binary",
    types.is_fixed_size_binary: "binary",
    types.is_float64: "float64",
    types.is_floating: "float32",
    types.is_date: "date",
    types.is_duration: "duration",
    types.is_time: "time",
}


def is_list(kind: pa.DataType) -> bool:
    is_plain = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    is_view = isinstance(kind, pa.ListViewType | pa.LargeListViewType)
    return (is_plain or is_view) and not types.is_map(kind)


def type_name(kind: pa.DataType) -> str:
    if isinstance(kind, pa.BaseExtensionType):
        return "string" if kind.extension_name in TEXT_EXTENSIONS else type_name(kind.storage_type)
    if types.is_dictionary(kind) or types.is_run_end_encoded(kind):
        return type_name(kind.value_type)
    return composed_name(kind, type_name)


def composed_name(kind: pa.DataType, inner: Callable[[pa.DataType], str]) -> str:
    """Return the name of `kind`, with `inner` naming any types nested in it."""
    if types.is_timestamp(kind):
        return "timestamp" if kind.tz else "timestamp_ntz"
    if types.is_decimal(kind):
        return f"decimal({kind.precision},{kind.scale})"
    if types.is_map(kind):
        return f"map<{inner(kind.key_type)},{inner(kind.item_type)}>"
    if is_list(kind):
        return f"list<{inner(kind.value_type)}>"
    if types.is_struct(kind):
        return f"struct<{','.join(f'{field.name}:{inner(field.type)}' for field in kind)}>"
    return next((name for matches, name in _PLAIN.items() if matches(kind)), str(kind))
