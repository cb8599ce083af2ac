"""Quick ways through a long sequence whose items are all of one sort."""

import math
from array import array
from collections.abc import Callable, Collection
from contextlib import suppress
from operator import itemgetter
from typing import Any

from xxhash import xxh3_128_hexdigest

from ubunye_core.adapters.values.parts import Parts, text_digest
from ubunye_core.adapters.values.scalars import scalar_rule

SHORTEST_RUN = 64
_MOST_FIELDS = 256


def folded(parts: Parts, clean: Callable[[list[str]], list[str]]) -> Parts:
    """Return parts that stand for the same items, and are quicker to digest.

    `clean` takes the secrets out of texts.
    """
    items = parts.values
    if parts.form != "sequence" or len(items) < SHORTEST_RUN:
        return parts
    try:
        classes = set(map(type, items))
    except TypeError:  # a metaclass has made a class unhashable
        return parts
    # A column is not split again, which a record that holds itself would make endless.
    if parts.label != "column" and (columns := _columns(items, classes)):
        return parts._replace(values=[columns], content=f"{parts.content} by field")
    if (content := _content(items, classes, clean)) is None:
        return parts
    kinds = classes if len(classes) == 1 else map(type, items)
    storage = text_digest(",".join([cls.__name__ for cls in kinds]))
    return parts._replace(
        values=(), content=parts.content + content, storage=parts.storage + storage
    )


def packed_numbers(items: Collection[Any], classes: set[type]) -> "array[Any] | None":
    """Return the items as an array, if all are floats or all are integers that fit."""
    rules = set(map(scalar_rule, classes))
    if rules == {float}:
        return array("d", items)
    with suppress(OverflowError):
        return array("q", items) if rules == {int} else None
    return None


def _content(
    items: Collection[Any], classes: set[type], clean: Callable[[list[str]], list[str]]
) -> str | None:
    if (numbers := packed_numbers(items, classes)) is not None:
        if numbers.typecode == "d":
            numbers = array("d", [x + 0.0 if x == x else math.nan for x in numbers])
        return numbers.typecode + xxh3_128_hexdigest(numbers)
    if set(map(scalar_rule, classes)) == {str.__str__}:
        texts = clean(list(map(str.__str__, items)))
        return text_digest("".join(texts)) + xxh3_128_hexdigest(array("q", map(len, texts)))
    return None


def _columns(rows: Collection[Any], classes: set[type]) -> Parts | None:
    """Return records of one layout as one record of columns."""
    if classes not in ({dict}, {tuple}, {list}) or len(widths := set(map(len, rows))) > 1:
        return None
    if (width := widths.pop()) > min(_MOST_FIELDS, len(rows)):
        return None
    first = next(iter(rows))
    if not isinstance(first, dict):
        return Parts(type(first).__name__, "sequence", [_column(rows, n) for n in range(width)])
    if set(map(type, first)) != {str} or any(row.keys() != first.keys() for row in rows):
        return None
    columns = [_column(rows, key) for key in first]
    # Rows whose keys come in another order are the same data.
    orders = set(map(tuple, rows))
    order = text_digest(ascii(list(map(tuple, rows)))) if len(orders) > 1 else ""
    return Parts("dict", "mapping", columns, list(first), order=order)


def _column(rows: Collection[Any], key: object) -> Parts:
    return Parts("column", "sequence", list(map(itemgetter(key), rows)))
