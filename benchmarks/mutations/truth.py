"""The ground truth: whether an edit changed anything that a plain run shows or writes."""

import base64
import hashlib
import io
import json
import re
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from enum import Enum
from pathlib import Path
from typing import Any

from PIL import Image

Output = dict[str, Any]
# The lines of each thing that was shown or written. A name starts with what sort of thing it is.
Things = dict[str, list[str]]
# The name of a thing, and the index of a line in it.
Place = tuple[str, int]

_CHART = re.compile(r"image/png|vnd\.plotly|altair-viz")
# It is random and on every line of a Styler, which would leave all of its values out.
_STYLER_ID = re.compile(r"\bT_[0-9a-f]{5}")


class Effect(Enum):
    CHANGED = "changed something shown or written"
    ROW_ORDER = "changed only the row order of a written table"
    COSMETIC = "changed only a chart's cosmetics"
    STDERR = "changed only stderr"
    NOTHING = "changed nothing shown or written"
    CRASHED = "crashed, and were dropped"


def shown(cells: Sequence[Sequence[Output]]) -> Things:
    things: Things = {}
    for number, outputs in enumerate(cells, 1):
        for output in outputs:
            if output["output_type"] == "stream":
                things[f"{output['name']} cell {number}"] = output["text"].split("\n")
            else:
                sort = "chart" if _CHART.search(json.dumps(output["data"])) else "display"
                lines = things.setdefault(f"{sort} cell {number}", [])
                for mime, content in sorted(output["data"].items()):
                    lines += display_lines(mime, content)
    return things


def display_lines(mime: str, content: object) -> list[str]:
    if not isinstance(content, str):
        return json.dumps(content, indent=0, sort_keys=True).split("\n")
    if mime == "image/png":
        return _pixels(base64.b64decode(content))
    return _STYLER_ID.sub("T_", content).split("\n")


def written(folder: Path) -> Things:
    things: Things = {}
    for path in sorted(filter(Path.is_file, folder.rglob("*"))):
        name, content = path.relative_to(folder).as_posix(), path.read_bytes()
        if path.suffix == ".db":
            things |= _tables(path)
        elif path.suffix == ".png":
            things[f"chart {name}"] = _pixels(content)
        elif path.suffix in (".csv", ".json", ".txt"):
            sort = "table" if path.suffix == ".csv" else "file"
            things[f"{sort} {name}"] = content.decode().split("\n")
        else:
            things[f"file {name}"] = [hashlib.sha256(content).hexdigest()]
    return things


def _tables(path: Path) -> Things:
    with closing(sqlite3.connect(path)) as database:
        tables = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
        return {
            f"table {name}": [schema, *map(repr, database.execute(f'SELECT * FROM "{name}"'))]
            for name, schema in tables.fetchall()
        }


def _pixels(png: bytes) -> list[str]:
    image = Image.open(io.BytesIO(png)).convert("RGBA")
    return [f"{image.size} {hashlib.sha256(image.tobytes()).hexdigest()}"]


def volatile(original: Things, reruns: Sequence[Things]) -> set[Place]:
    """Return the lines that differ between plain runs of one notebook."""
    return {
        (name, index)
        for rerun in reruns
        for name, lines in original.items()
        for index, (old, new) in enumerate(zip(lines, rerun[name], strict=True))
        if old != new
    }


def differing(original: Things, mutant: Things, ignored: set[Place]) -> list[str]:
    def steady(things: Things, name: str) -> list[str | None]:
        lines = enumerate(things.get(name, []))
        return [None if (name, index) in ignored else line for index, line in lines]

    return [name for name in original | mutant if steady(original, name) != steady(mutant, name)]


def effect(original: Things, mutant: Things, names: Sequence[str], of_cosmetic: bool) -> Effect:
    """Classify the things that differ. `of_cosmetic` says that such an argument was edited."""

    def is_reordered(name: str) -> bool:
        old, new = original.get(name, []), mutant.get(name, [])
        return name.startswith("table") and old[:1] == new[:1] and sorted(old) == sorted(new)

    if not (results := [name for name in names if not name.startswith("stderr")]):
        return Effect.STDERR if names else Effect.NOTHING
    if all(map(is_reordered, results)):
        return Effect.ROW_ORDER
    if of_cosmetic and all(name.startswith("chart") for name in results):
        return Effect.COSMETIC
    return Effect.CHANGED
