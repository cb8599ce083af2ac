"""A CSV file as people save it, read with Spark.

Spark takes another separator for one wide column, a title for the header, and 007 for 7, without
a word. So the first lines also go through the pandas reader, and Spark follows it or is refused.
"""

import re
from urllib.parse import unquote

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession, types

from ubunye_core.adapters.spark.addresses import Address, literal_path
from ubunye_core.model.errors import UbunyeError, sentence
from ubunye_core.sources.files.column_types import typed_table
from ubunye_core.sources.files.delimited import read_delimited
from ubunye_core.sources.files.layout import EMPTY, LayoutError
from ubunye_core.sources.files.locations import FileLocation

_SAMPLE_LINES = 200
_PLAIN_VALUE = re.compile(r"(?i)|true|false|[-+]?\d*\.?\d+(e[-+]?\d+)?|\d{4}-\d\d-\d\d([T ].*)?")


def read_as_saved(session: SparkSession, address: Address, file: FileLocation) -> DataFrame:
    try:
        texts, separator = read_delimited(
            _first_lines(session, address),
            address.options.get("sep", ","),
            file.options.model_copy(update={"encoding": None}),
        )
        sample = typed_table(texts, file.options, separator)
        address = address.with_options(sep=separator, mode="FAILFAST")
        fields = address.read(session).schema.fields[: sample.num_columns]
        names = sample.column_names
        if file.options.header is not False and [f.name.strip() for f in fields] != names:
            raise LayoutError("its first line is not a header with one name for each column")
        typed = [
            types.StructField(name, _column_type(field, sample[name].type, texts[name], file))
            for name, field in zip(names, fields, strict=True)
        ]
    except LayoutError as error:
        raise UbunyeError(
            f"Spark cannot read {file.shown}: {sentence(str(error))} "
            "--backend pandas can read more."
        ) from None
    frame = address.with_options(inferSchema=False).read(session, types.StructType(typed))
    # A row of nothing but separators is an empty row.
    return frame.dropna(how="all") if len(fields) > 1 else frame


def _first_lines(session: SparkSession, address: Address) -> bytes:
    # One column, with nothing quoted: each line as it is, in the file's own encoding.
    whole_lines = {"sep": "\0\0", "quote": "", "encoding": address.options.get("encoding", "UTF-8")}
    first = min(session.read.load(address.paths[0], "text").inputFiles(), default=None)
    if first is None:
        raise LayoutError(EMPTY)
    reader = session.read.load(literal_path(unquote(first)), "csv", "line string", **whole_lines)
    lines = [row[0] or "" for row in reader.limit(_SAMPLE_LINES).collect()]
    quote = address.options.get("quote", '"')
    while len(lines) > 1 and sum(line.count(quote) for line in lines) % 2:
        lines.pop()  # cut short inside a quoted field
    text = "\n".join(lines)
    if "\ufffd" in text or "\0" in text:
        raise LayoutError(
            "it is not UTF-8 text. Save it as that, or name it, as in encoding=cp1252"
        )
    return text.encode()


def _column_type(
    field: types.StructField, sampled: pa.DataType, texts: pa.ChunkedArray, file: FileLocation
) -> types.DataType:
    """Return the type that Spark inferred from the whole file, unless the sample shows a loss."""
    kind, values = field.dataType, set(texts.to_pylist()) - {"", file.options.null_value}
    if pa.types.is_large_string(sampled) or pa.types.is_string(sampled):
        return types.StringType() if values else kind
    if isinstance(kind, types.StringType) and not all(map(_PLAIN_VALUE.fullmatch, values)):
        raise LayoutError(
            f"it would take the numbers or dates of column {field.name} for text. "
            f"Set nullValue or dateFormat, or text={field.name}"
        )
    if isinstance(kind, types.TimestampType) and pa.types.is_timestamp(sampled) and not sampled.tz:
        return types.TimestampNTZType()
    return types.LongType() if isinstance(kind, types.IntegerType) else kind
