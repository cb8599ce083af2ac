"""Weighing the content of an output part by part: its keys, items, attributes and lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ubunye_core.compare.clocks import STAMP, read_stamp, window
from ubunye_core.compare.remarks import (
    SINGLE_NOISE,
    Block,
    Reason,
    Remark,
    Sides,
    Terms,
    as_volatile,
)
from ubunye_core.compare.scalars import number_remarks, text_remarks
from ubunye_core.model.receipt import Receipt

# What stands for a time in printed text, once the recorder has left it out.
_MASK = "…"
_MASKED = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d([.,]\d+)?")


@dataclass(frozen=True)
class Labelled(Block):
    """Content, with what else must be the same, such as its class."""

    label: object
    content: Any = None
    # Whether the order of its keys counts, if that does not depend on where the output went.
    is_ordered: bool | None = field(default=None, repr=False)
    has_public_names: bool = field(default=False, repr=False)
    is_single: bool = field(default=False, repr=False)

    def remarks(self, sides: Sides, terms: Terms) -> Iterator[Remark]:
        if any(side.label != self.label for side in sides):
            yield from _unlike(sides, terms, [side.label for side in sides])
            return
        if self.is_ordered is not None:
            terms = replace(terms, is_ordered=self.is_ordered)
        if all(side.is_single for side in sides):
            terms = replace(terms, noise=SINGLE_NOISE)
        contents = [side.content for side in sides]
        if self.has_public_names and all(type(content) is dict for content in contents):
            yield from _keys(contents, terms, are_safe=True)
        else:
            yield from remarks_on(contents, terms)


@dataclass(frozen=True)
class Lines(Block):
    text: str

    def remarks(self, sides: Sides, terms: Terms) -> Iterator[Remark]:
        texts = [side.text for side in sides]
        if terms.is_shown:
            # A longer number moves the columns of a printed table.
            texts = [re.sub(r"(?m)^ +| +(?= )", "", text) for text in texts]
            if any(_MASK in text for text in texts):
                texts = list(map(_masked, texts, terms.clocks.runs))
        yield from _items([text.split("\n") for text in texts], terms, are_lines=True)


def remarks_on(sides: Sides, terms: Terms) -> Iterator[Remark]:
    """Yield how the candidate differs from the baseline. Content is JSON data and blocks."""
    old = sides[0]
    if any(type(side) is not type(old) for side in sides):
        yield from _unlike(sides, terms, list(map(type, sides)))
    elif isinstance(old, Block):
        yield from old.remarks(sides, terms)
    elif isinstance(old, dict):
        yield from _keys(sides, terms)
    elif isinstance(old, list | tuple):
        yield from _items(sides, terms)
    elif isinstance(old, str):
        yield from text_remarks(sides, terms)
    elif type(old) in (int, float):
        yield from number_remarks(sides, terms)
    elif old != sides[1]:
        yield terms.unexplained(len(sides) > 2 and old != sides[2])


def _unlike(sides: Sides, terms: Terms, shapes: Sides) -> Iterator[Remark]:
    """Weigh sides that are not all of one shape."""
    if shapes[0] != shapes[1]:
        yield terms.unexplained(len(shapes) > 2 and shapes[0] != shapes[2])
    else:
        yield from as_volatile(list(remarks_on(sides[:2], terms)))


def _keys(sides: Sides, terms: Terms, are_safe: bool = False) -> Iterator[Remark]:
    old, new, *again = sides
    for key in new | old:
        name = key if isinstance(key, str) else ""
        is_safe = name and (are_safe or name in terms.safe_names)
        inner = terms.inside(f".{name}" if is_safe else "[…]", name)
        if terms.policy.columns:
            own = terms.policy.for_column(name)
            inner = replace(inner, policy=replace(own, columns=terms.policy.columns))
        found = remarks_on([side.get(key, ...) for side in sides], inner)
        if not inner.policy.is_ignored:
            yield from found
        elif any(found):
            yield inner.remark(Reason.IGNORED)
    orders = [[key for key in side if key in old and key in new] for side in sides]
    if orders[0] != orders[1]:
        is_volatile = bool(again) and orders[0] != orders[2]
        yield terms.order(is_volatile) if terms.is_ordered else terms.remark(Reason.ORDER)


def _items(sides: Sides, terms: Terms, are_lines: bool = False) -> Iterator[Remark]:
    if any(len(side) != len(sides[0]) for side in sides):
        yield from _unlike(sides, terms, list(map(len, sides)))
        return
    if len(sides) < 3:
        yield from (remark for item in _by_position(sides, terms, are_lines) for remark in item)
        return
    items = list(_by_position(sides, terms, are_lines))
    found = [remark for item in items for remark in item]
    if any(r.counts for r in found) and not _is_steady(sides, terms, are_lines):
        in_order = [sorted(side, key=repr) for side in sides]
        if _is_steady(in_order, terms, are_lines):
            yield terms.order(is_volatile=True)
            # An item's position in this order would mean nothing to the reader.
            changes = (r for item in _by_position(in_order, terms, are_lines) for r in item)
            whole = "a line" if are_lines else terms.part.removeprefix(".") or "an item"
            yield from (remark._replace(part=whole) for remark in changes)
            return
    volatile = sum(any(r.reason is Reason.VOLATILE for r in item) for item in items)
    yield from as_volatile(found) if volatile > max(1, len(sides[0]) / 2) else found


def _is_steady(sides: Sides, terms: Terms, are_lines: bool) -> bool:
    items = _by_position(sides[::2], terms.of_baselines(), are_lines)
    return not any(remark.counts for item in items for remark in item)


def _by_position(sides: Sides, terms: Terms, are_lines: bool) -> Iterator[Sequence[Remark]]:
    for at, item in enumerate(zip(*sides, strict=True)):
        old, new = item[:2]
        if not (type(old) is type(new) and type(old) in (str, int, float) and old == new):
            step = f"line {at + 1}" if are_lines else f"[{at}]"
            yield list(remarks_on(item, terms.inside(step)))


def _masked(text: str, run: Receipt) -> str:
    """Leave out the times of earlier cells, as the recorder does if they are very recent."""
    start, end = window(run)

    def masked(found: re.Match[str]) -> str:
        stamp = read_stamp(found[0], run)
        is_now = stamp and stamp.step == 1 and start - 1 <= stamp.seconds <= end
        return _MASKED.sub(_MASK, found[0]) if is_now else found[0]

    return re.sub(STAMP, masked, text)
