"""The parts of a view that show an output which is no table: its picture, text or value.

They are data, as rows are. Nothing here unpickles, since a server may be reading the store.
"""

import difflib
from base64 import b64decode
from dataclasses import replace
from pprint import pformat
from typing import Any

from ubunye_core.compare.comparison import compare
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.redaction import redacted
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import find_snapshot
from ubunye_nb.ui.documents.document import Code, Document, line
from ubunye_nb.ui.documents.figures import Image, Images
from ubunye_nb.ui.documents.routes import Sides
from ubunye_nb.ui.pages.site import Site

# The kinds whose two versions are worth seeing whole. For the others, words say it better.
SHOWN_WHOLE = ("figure", "display", "file")

_MOST_BYTES, _MOST_LINES, _LONGEST_LINE, _MOST_DIFFED = 16 << 20, 200, 400, 2_000
# Snapshots that have only such files are read with no code of theirs being run.
_INERT = {"", ".json", ".txt", ".npy", ".bin", ".png", ".jpg", ".svg"}
_SVG = "image/svg+xml"
_SIGNATURES = {b"\x89PNG": "image/png", b"\xff\xd8\xff": "image/jpeg", b"GIF8": "image/gif"}


def content(store: Store, run: Receipt, dataset: Dataset) -> Document:
    found = _read(store, run, dataset)
    if isinstance(found, Image):
        return [Images([found])]
    if found is None:
        return [line("It has no picture or text to show. `read_table` gives it back.", "muted")]
    return _cut(found.split("\n"), is_diff=False)


def sides_part(site: Site, route: Sides) -> Document:
    before, after = site.runs(route.task, route.before, route.after)
    comparison = compare(before, after)
    if (change := comparison.outputs.get(route.output)) is None:
        raise UbunyeError(f"{route.output} is not an output of both runs. Choose another.")
    return sides(site.store, (comparison.before, change.before), (comparison.after, change.after))


def sides(
    store: Store, before: tuple[Receipt, Dataset], after: tuple[Receipt, Dataset]
) -> Document:
    old, new = _read(store, *before), _read(store, *after)
    if isinstance(old, Image) and isinstance(new, Image):
        return [Images([replace(old, caption="Before"), replace(new, caption="After")])]
    if isinstance(old, str) and isinstance(new, str):
        return _line_diff(old.splitlines(), new.splitlines())
    return [line("It has no picture or text to compare.", "muted")]


def _read(store: Store, run: Receipt, dataset: Dataset) -> Image | str | None:
    name = dataset.name
    if dataset.kind == "figure" and dataset.location == MEMORY:
        # The same figure, as the run showed or saved it, has the real picture.
        twins = (o for o in run.outputs if o.data_hash == dataset.data_hash and o.kept)
        dataset = next((twin for twin in twins if twin.location != MEMORY), dataset)
    adapter, snapshot = find_snapshot(store, f"This version of {name}", dataset)
    files = [path for path in snapshot.open()[0].rglob("*") if path.is_file()]
    is_ours = type(adapter).__module__.startswith("ubunye_core.")
    if not (is_ours and {path.suffix for path in files} <= _INERT):
        return None
    if dataset.kind != "figure" and sum(path.stat().st_size for path in files) > _MOST_BYTES:
        raise UbunyeError(f"{name} is over {_MOST_BYTES >> 20} MB, which is too large to show.")
    value: Any = adapter.restore(snapshot, {}, False)
    if dataset.kind == "figure":
        for mime, data in value._repr_mimebundle_().items():
            return Image(name, mime, data.encode() if mime == _SVG else b64decode(data))
        return None
    if isinstance(value, bytes):
        return _of_file(name, value)
    return value if isinstance(value, str) else pformat(value, sort_dicts=False, compact=True)


def _of_file(name: str, data: bytes) -> Image | str | None:
    for signature, mime in _SIGNATURES.items():
        if data.startswith(signature):
            return Image(name, mime, data)
    if name.lower().endswith(".svg"):
        return Image(name, _SVG, data)
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def _line_diff(old: list[str], new: list[str]) -> Document:
    # A diff can take time in the square of the lines, so it gets only a stretch of them.
    unequal = (at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    start = max(next(unequal, min(len(old), len(new))) - 3, 0)
    stretches = [side[start : start + _MOST_DIFFED] for side in (old, new)]
    lines = []
    for group in difflib.SequenceMatcher(None, stretches[0], stretches[1]).get_grouped_opcodes(3):
        lines.append(f"@@ line {start + group[0][3] + 1:,}")
        for step, i, j, k, m in group:
            lines += [(" " if step == "equal" else "-") + text for text in stretches[0][i:j]]
            lines += ["+" + text for text in stretches[1][k:m] if step != "equal"]
    if not lines:
        return [line("Its lines are the same.", "muted")]
    end = start + _MOST_DIFFED
    note = line(f"Lines after the first {end:,} are not compared here.", "muted")
    return [*_cut(lines, is_diff=True), *[note] * (max(len(old), len(new)) > end)]


def _cut(lines: list[str], is_diff: bool) -> Document:
    texts = (redacted(text[: 4 * _LONGEST_LINE]) for text in lines[:_MOST_LINES])
    shown = (text[:_LONGEST_LINE] + "…" * (len(text) > _LONGEST_LINE) for text in texts)
    more = line(f"And {counted(len(lines) - _MOST_LINES, 'more line')}.", "muted")
    return [Code("\n".join(shown), is_diff), *[more] * (len(lines) > _MOST_LINES)]
