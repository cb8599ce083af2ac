"""Converting a table that has been read to the frame that the cell gets."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def engine_types(table: pa.Table) -> pa.Table:
    """Cast as Spark infers types: int32 where every value fits, and times as instants."""
    fields = []
    for field, column in zip(table.schema, table.columns, strict=True):
        if pa.types.is_int64(field.type):
            low, high = pc.min_max(column).as_py().values()
            field = field.with_type(pa.int32()) if low >= -(2**31) and high < 2**31 else field
        elif pa.types.is_timestamp(field.type):
            field = field.with_type(pa.timestamp(field.type.unit, "UTC"))
        fields.append(field)
    return table.cast(pa.schema(fields))


def to_pandas(table: pa.Table, *, dates_as_objects: bool) -> pd.DataFrame:
    frame: pd.DataFrame = table.to_pandas(date_as_object=dates_as_objects)
    for name, column in zip(table.column_names, table.columns, strict=True):
        kind = column.type
        is_exact = pa.types.is_integer(kind) or pa.types.is_boolean(kind)
        if is_exact and column.null_count and name in frame.columns:
            # As floats, integers with a gap among them would lose their last digits.
            alias = str(kind).replace("uint", "UInt").replace("int", "Int")
            dtype = pd.api.types.pandas_dtype("boolean" if alias == "bool" else alias)
            frame[name] = column.to_pandas(types_mapper={kind: dtype}.get).array
    return frame
