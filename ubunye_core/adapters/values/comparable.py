"""An outline as content that can be weighed. What the outline leaves out counts by its digest."""

import re
from functools import partial
from pathlib import Path
from typing import Any

from ubunye_core.adapters.arrays.weighing import ArrayBlock
from ubunye_core.adapters.values.keeping import read_json
from ubunye_core.adapters.values.outline import LONGEST_TEXT, Entry, read_numbers, read_outline
from ubunye_core.compare.contents import Labelled

_NUMBER_TYPE = re.compile(r"\b(u?int|float)\d+ ")


def comparable(folder: Path) -> Any:
    return _content(read_outline(folder), folder, read_json(folder))


def _content(entry: Entry, folder: Path, whole: Any = ...) -> Any:
    """`whole` is the value itself if it was kept as JSON. It has what the outline lacks."""
    if entry.form == "scalar":
        return _scalar(entry, whole)
    if entry.numbers_at is not None:
        block = ArrayBlock(partial(read_numbers, folder, entry.numbers_at), entry.digest)
        return Labelled(_NUMBER_TYPE.sub("", entry.label), block)
    if not (entry.is_opened and entry.is_only_parts):
        is_there = whole is not ... and entry.is_only_parts
        return whole if is_there else Labelled((entry.digest, entry.order))
    inner = [...] * entry.size if whole is ... else whole.values() if entry.keys else whole
    values = [_content(v, folder, part) for v, part in zip(entry.values, inner, strict=True)]
    if not entry.keys:
        return Labelled(entry.label, sorted(values, key=repr) if entry.form == "set" else values)
    keys = [_text(key) or (key.digest,) for key in entry.keys]
    if len(set(keys)) < len(keys):
        return Labelled((entry.digest, entry.order))
    is_ordered = {"ordered": True, "attributes": False}.get(entry.form)
    content = dict(zip(keys, values, strict=True))
    return Labelled((entry.label, entry.form), content, is_ordered, entry.has_public_names)


def _scalar(entry: Entry, whole: Any) -> Any:
    if entry.label in ("int", "float") and entry.number is not None:
        return Labelled("number", entry.number, is_single=entry.is_single)
    if entry.label == "duration" and (
        found := re.fullmatch(r"0:(\d\d):([\d.]+)", entry.text or "")
    ):
        return Labelled(entry.label, f"{int(found[1]) * 60 + float(found[2]):.6f} s")
    if entry.label in ("str", "time", "uuid", "path"):
        text = entry.text if len(entry.text or "") < LONGEST_TEXT else whole
        if isinstance(text, str):
            return Labelled(entry.label, text)
    return Labelled(entry.digest)


def _text(key: Entry) -> str | None:
    return key.text if key.label == "str" and len(key.text or "") < LONGEST_TEXT else None
