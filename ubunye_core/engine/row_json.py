"""Values as rows-v1 writes them: Spark's `to_json`, with the quirks of ubunye-engine 0.8."""

import base64
import json
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from ubunye_core.hashing.arrow_types import is_list, type_name
from ubunye_core.hashing.result import UnhashableError

Writer = Callable[[Any], str]

# The days of the years 1 to 9999, counted from 1970.
_FIRST_DAY, _LAST_DAY = -719_162, 2_932_896
_ESCAPE = re.compile(r"\\(?:u00..|.)")


def quoted(text: str) -> str:
    written = json.encoder.encode_basestring(text)
    if "\\u00" not in written:
        return written
    return _ESCAPE.sub(lambda escape: escape[0][:2] + escape[0][2:].upper(), written)


def joined(*parts: str | pa.Array, null_handling: str = "emit_null") -> pa.Array:
    texts = (pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, ""))
    return pc.binary_join_element_wise(*texts, null_handling=null_handling)


def plain_texts(values: pa.Array) -> list[str | pa.Array] | None:
    """Return parts that join to what `writer` would give, or None if any value needs `writer`."""
    kind = values.type
    if types.is_integer(kind):
        return [values.cast(pa.large_string())]
    if types.is_date32(kind):
        days = values.view(pa.int32()).drop_null().to_numpy()
        # Each is slow to write, so it pays to look for repeats even where there seem to be none.
        encoded = values.dictionary_encode()
        if ((days >= _FIRST_DAY) & (days <= _LAST_DAY)).all():
            texts = joined('"', encoded.dictionary.cast(pa.large_string()), '"')
            return [texts.take(encoded.indices)]
    if types.is_string(kind) or types.is_large_string(kind):
        texts = values.cast(pa.large_string())
        _, offsets, data = texts.buffers()
        start, end = np.frombuffer(offsets, np.int64, len(texts) + 1, texts.offset * 8)[[0, -1]]
        raw = np.frombuffer(data or b"", np.uint8)[start:end]
        is_escaped = ((raw < 0x20) | (raw == ord('"')) | (raw == ord("\\"))).any()
        return None if is_escaped else ['"', texts, '"']
    if types.is_float64(kind):
        sizes = np.abs(values.drop_null().to_numpy())
        if ((sizes == 0) | ((sizes >= 1e-3) & (sizes < 1e7))).all():
            # Arrow too writes the shortest digits, but no ".0".
            texts = values.cast(pa.large_string())
            endings = pa.array(["", ".0"], pa.large_string())
            return [texts, endings.take(pc.equal(pc.floor(values), values).cast(pa.int8()))]
    return None


def writer(kind: pa.DataType) -> Writer:
    """Return a function from one non-null Python value of this Arrow type to its JSON text."""
    if isinstance(kind, pa.BaseExtensionType) or types.is_run_end_encoded(kind):
        raise UnhashableError(f"holds values of type {kind}")
    if types.is_dictionary(kind):
        return writer(kind.value_type)
    if types.is_map(kind):
        return _map_writer(kind)
    if is_list(kind):
        element = _or_null(writer(kind.value_type))
        return lambda values: f"[{','.join(map(element, values))}]"
    if types.is_struct(kind):
        fields = [(field.name, quoted(field.name), writer(field.type)) for field in kind]
        return lambda row: _braced(
            [f"{key}:{write(row[name])}" for name, key, write in fields if row[name] is not None]
        )
    if types.is_integer(kind) or types.is_decimal(kind) or types.is_null(kind):
        return str
    if (write := _SCALARS.get(type_name(kind))) is None or types.is_float16(kind):
        raise UnhashableError(f"holds values of type {kind}")
    return write


def _braced(members: list[str]) -> str:
    return "{" + ",".join(members) + "}"


def _or_null(write: Writer) -> Writer:
    return lambda value: "null" if value is None else write(value)


def _map_writer(kind: pa.MapType) -> Writer:
    if type_name(kind.key_type) != "string" and not types.is_integer(kind.key_type):
        raise UnhashableError(f"holds maps with keys of type {kind.key_type}")
    item = _or_null(writer(kind.item_type))
    return lambda entries: _braced(
        [f"{quoted(str(k))}:{item(v)}" for k, v in sorted(entries, key=lambda entry: entry[0])]
    )


def _float64(value: float) -> str:
    if value == 0 or 1e-3 <= abs(value) < 1e7:
        return repr(value)
    return _exponent(value, np.format_float_scientific(value, trim="-"))


def _float32(value: float) -> str:
    narrow = np.float32(value)
    if value == 0 or 1e-3 <= abs(value) < 1e6:
        return np.format_float_positional(narrow, trim="0")
    shortest = np.format_float_scientific(narrow, trim="-")
    if 1e6 <= abs(value) < 1e7:
        # Not Java's notation, and "1e+06.0" is not even JSON, but it is what the engine hashes.
        return shortest if "." in shortest else shortest + ".0"
    return _exponent(value, shortest)


def _exponent(value: float, shortest: str) -> str:
    if not math.isfinite(value):
        return f'"{json.dumps(value)}"'
    # Java prints at least two digits, and the nearest two: 4.9E-324, not 5.0E-324.
    digits, exponent = (shortest if "." in shortest else f"{value:.1e}").split("e")
    return f"{digits}E{int(exponent)}"


def _timestamp(value: Any) -> str:
    utc = value.replace(tzinfo=None) - value.utcoffset() if value.tzinfo else value
    return f'"{utc.year}-{utc:%m-%dT%H:%M:%S.%f}{"Z" if value.tzinfo else ""}"'


_SCALARS: dict[str, Writer] = {
    "bool": json.dumps,
    "float64": _float64,
    "float32": _float32,
    "string": quoted,
    "binary": lambda value: f'"{base64.b64encode(value).decode()}"',
    "date": lambda value: f'"{value.isoformat()}"',
    "timestamp": _timestamp,
    "timestamp_ntz": _timestamp,
    "duration": lambda value: f'"{value}"',
    "time": lambda value: f'"{value}"',
}
