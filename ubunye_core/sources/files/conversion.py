"""From a table that has been read to the frame that the cell gets."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


def engine_types(table: pa.Table) -> pa.Table:
    """Spark's inference: int32 where every value fits, and times as instants."""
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
        if (
            column.null_count
            and name in frame.columns
            and (pa.types.is_integer(kind) or pa.types.is_boolean(kind))
        ):
            # As floats, integers with a gap among them would lose their last digits.
            dtype = (
                str(kind).replace("uint", "UInt").replace("int", "Int").replace("bool", "boolean")
            )
            frame[name] = column.to_pandas(
                types_mapper={kind: pd.api.types.pandas_dtype(dtype)}.get
            ).array
    return frame
