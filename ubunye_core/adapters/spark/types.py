"""Spark's types under their logical names, and frames whose columns are known by position."""

from collections.abc import Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame, types

from ubunye_core.adapters.spark.sessions import functions_for

_NAMES = {
    "byte": "int8",
    "short": "int16",
    "integer": "int32",
    "long": "int64",
    "float": "float32",
    "double": "float64",
    "boolean": "bool",
    "char": "string",
    "varchar": "string",
    "daytimeinterval": "duration",
    "void": "null",
}


@dataclass(frozen=True)
class SparkColumn:
    name: str
    kind: types.DataType
    # What it is called in the frame that `by_position` gives.
    alias: str


def type_name(kind: types.DataType) -> str:
    match kind:
        case types.DecimalType():
            return f"decimal({kind.precision},{kind.scale})"
        case types.ArrayType():
            return f"list<{type_name(kind.elementType)}>"
        case types.MapType():
            return f"map<{type_name(kind.keyType)},{type_name(kind.valueType)}>"
        case types.StructType():
            return f"struct<{','.join(f'{f.name}:{type_name(f.dataType)}' for f in kind)}>"
    return _NAMES.get(kind.typeName(), kind.typeName())


def by_position(frame: DataFrame, prefix: str = "c") -> tuple[DataFrame, Sequence[SparkColumn]]:
    """Rename the columns by position: names may repeat, differ in case or hold backticks."""
    fields = frame.schema.fields
    aliases = [f"{prefix}{number}" for number in range(len(fields))]
    renamed, columns = frame.toDF(*aliases), []
    for field, alias in zip(fields, aliases, strict=True):
        kind = field.dataType
        if isinstance(kind, types.UserDefinedType):
            # An ML vector counts as the struct that stores it, as it does in Parquet.
            kind, stored = kind.sqlType(), functions_for(frame).unwrap_udt(alias)
            renamed = renamed.withColumn(alias := f"{alias}_stored", stored)
        columns.append(SparkColumn(field.name, kind, alias))
    return renamed, columns


def logical_schema(frame: DataFrame) -> list[tuple[str, str]]:
    columns = sorted(by_position(frame)[1], key=lambda column: column.name)
    return [(column.name, type_name(column.kind)) for column in columns]


def plain(column: SparkColumn) -> str:
    """Return SQL for a column with its struct fields named f0, f1, ... and no collations."""
    ddl = _ddl(column.kind)
    is_plain = ddl == column.kind.simpleString()
    return column.alias if is_plain else f"cast({column.alias} as {ddl})"


def text_literal(text: str) -> str:
    """Return SQL for text in hex, as Spark's settings decide how it reads quotes and escapes."""
    return f"cast(X'{text.encode().hex()}' as string)"


def _ddl(kind: types.DataType) -> str:
    match kind:
        case types.ArrayType():
            return f"array<{_ddl(kind.elementType)}>"
        case types.MapType():
            return f"map<{_ddl(kind.keyType)},{_ddl(kind.valueType)}>"
        case types.StructType():
            return f"struct<{','.join(f'f{n}:{_ddl(f.dataType)}' for n, f in enumerate(kind))}>"
    return "string" if type_name(kind) == "string" else kind.simpleString()
