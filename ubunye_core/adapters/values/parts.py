"""One level of a value: what it is, and the values that it holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from xxhash import xxh3_128_hexdigest

# The order counts in a `sequence` and an `ordered` mapping. In a `mapping` it is only seen.
Form = Literal["sequence", "set", "mapping", "ordered", "attributes", "leaf"]


class UnmeasurableError(Exception):
    """Some state cannot be had. The message says which, and quotes no value."""


class Parts(NamedTuple):
    # What it is, in words that hold no data. It counts as data.
    label: str
    form: Form = "leaf"
    values: Collection[Any] = ()
    keys: Sequence[Any] = ()
    # The digest of whatever it holds besides `values`.
    content: str = ""
    # An order that is seen, and that `keys` does not give.
    order: str = ""
    # Only the exact hash covers this.
    storage: str = ""
    # A NumPy array with its elements, from which a change can be told.
    numbers: Any = None
    # What becomes of the order of the dicts and tables inside it.
    inner_order: Literal["seen", "unseen", "data"] = "seen"
    # Whether a library chose the names of its attributes.
    has_public_names: bool = False
    # Why it must not be pickled.
    not_kept: str | None = None
    holds_handle: bool = False


def named_parts(label: str, attributes: Mapping[str, Any], **more: Any) -> Parts:
    return Parts(label, "attributes", list(attributes.values()), list(attributes), **more)


def in_order(table: object) -> Parts:
    """Return a table as a part whose rows count in their order."""
    return named_parts("table", {"[items]": table}, inner_order="data")


def text_digest(text: str) -> str:
    return xxh3_128_hexdigest(text.encode("utf-8", "surrogatepass"))
