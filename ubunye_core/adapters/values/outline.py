"""The outline of a value: enough of its parts to say what changed, with no need to unpickle it."""

import json
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ubunye_core.adapters.values.nodes import Node, digests_of
from ubunye_core.adapters.values.runs import SHORTEST_RUN, packed_numbers
from ubunye_core.adapters.values.scalars import Written
from ubunye_core.adapters.values.walk import Walk, held

OUTLINE, NUMBERS = "outline.json", "numbers.npy"
# How many entries there may be before a part is left unopened: near the top, and further down.
_MOST_ENTRIES, _MOST_DEEP_ENTRIES, _MOST_DEPTH = 25_000, 2_000, 12
_MOST_NUMBER_BYTES, LONGEST_TEXT = 32 << 20, 200
# No secret that starts in the quoted part of a text reaches this far.
_MOST_SEARCHED = 5000


@dataclass
class Entry:
    digest: str
    order: str
    label: str
    # One of the forms of `Parts`, or `scalar`.
    form: str
    number: float | None = None
    text: str | None = None
    size: int = 0
    has_public_names: bool = False
    # Where its array starts in the file of numbers.
    numbers_at: int | None = None
    # Its keys and values are all that its digest covers.
    is_only_parts: bool = False
    # It is a float32.
    is_single: bool = False
    # Empty unless it was opened.
    keys: list["Entry"] = field(default_factory=list)
    values: list["Entry"] = field(default_factory=list)

    @property
    def is_opened(self) -> bool:
        return len(self.values) == self.size


def write_outline(folder: Path, walk: Walk, value: object, with_all_numbers: bool) -> None:
    """Describe a value that `walk` has been over. Arrays go one after another into one file."""
    root, node = _entry(walk, value, False)
    waiting = deque([(root, node, 0)])
    count, room = 0, float("inf") if with_all_numbers else _MOST_NUMBER_BYTES
    while waiting:
        entry, node, depth = waiting.popleft()
        if node is None:
            continue
        parts = node.parts
        if (numbers := _numbers(node)) is not None:
            if (size := getattr(numbers, "nbytes", None) or 8 * entry.size) <= room:
                entry.numbers_at, room = _append(folder / NUMBERS, numbers), room - size
            continue
        most = _MOST_ENTRIES if depth < 2 else _MOST_DEEP_ENTRIES
        if depth < _MOST_DEPTH and count + len(parts.keys) + entry.size <= most:
            found = [_entry(walk, *child) for child in held(parts, node.is_secret)]
            entries, cut = [child for child, _ in found], len(parts.keys)
            entry.keys, entry.values, count = entries[:cut], entries[cut:], count + len(found)
            waiting += [(*child, depth + 1) for child in found[cut:]]
    text = json.dumps(root, default=lambda entry: [*vars(entry).values()], separators=(",", ":"))
    (folder / OUTLINE).write_text(text)


def read_outline(folder: Path) -> Entry:
    def entry(fields: list[Any]) -> Entry:
        found = Entry(*fields[:-2])
        found.keys, found.values = (list(map(entry, side)) for side in fields[-2:])
        return found

    return entry(json.loads((folder / OUTLINE).read_text()))


def read_numbers(folder: Path, start: int) -> Any:
    import numpy as np

    if start == 0:  # only the first can be large
        return np.load(folder / NUMBERS, mmap_mode="r")
    with open(folder / NUMBERS, "rb") as file:
        file.seek(start)
        return np.load(file)


def _entry(walk: Walk, value: object, is_secret: bool) -> tuple[Entry, Node | None]:
    if isinstance(found := walk.visit(value, is_secret), Node):
        parts, digests = found.parts, found.digests
        entry = Entry(digests.data, digests.order, parts.label, parts.form, size=len(parts.values))
        entry.has_public_names = parts.has_public_names
        entry.is_only_parts = (
            parts.form != "leaf" and parts.inner_order != "data" and not parts.content
        )
        return entry, found
    plain = walk.plain(value[:_MOST_SEARCHED] if type(value) is str else value, is_secret)
    entry = Entry(*digests_of(found)[:2], type(plain).__name__, "scalar")
    if isinstance(plain, Written):
        entry.label, entry.number = plain.kind, plain.number
        entry.text = None if plain.kind == "bytes" else plain.text[:LONGEST_TEXT]
    elif isinstance(plain, str):
        entry.text = plain[:LONGEST_TEXT]
    elif isinstance(plain, float) or (plain is not None and plain.bit_length() < 1000):
        entry.number, entry.is_single = plain, type(value).__name__ == "float32"
    return entry, None


def _numbers(node: Node) -> Any:
    parts = node.parts
    if parts.form == "sequence" and len(parts.values) >= SHORTEST_RUN and not node.walked.values:
        return packed_numbers(parts.values, set(map(type, parts.values)))
    return parts.numbers


def _append(path: Path, numbers: Any) -> int:
    import numpy as np

    array = np.asarray(numbers)
    with open(path, "ab") as file:
        start = file.tell()
        np.save(file, array.view(np.lib.format.drop_metadata(array.dtype)), allow_pickle=False)
    return start
