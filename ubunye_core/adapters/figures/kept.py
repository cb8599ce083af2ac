"""A figure's snapshot: its data, and its picture if the notebook had drawn one. No pickle."""

import base64
import json
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ubunye_core.adapters.figures.plotted import Plotted, Series
from ubunye_core.plugins.values import Bundle, Packed

_FILES = {"image/png": "picture.png", "image/jpeg": "picture.jpg", "image/svg+xml": "picture.svg"}
_SVG = "image/svg+xml"


@dataclass(frozen=True, repr=False)
class KeptFigure:
    """An earlier version of a figure. A notebook shows it as a picture.

    `series` has what was plotted: each has a `kind`, and `columns` that `pandas.DataFrame` takes
    if they are of one length. `labels` has the titles, legends and names of categories.
    """

    plotted: Plotted
    # By MIME type. It is empty if the figure was never shown or saved.
    pictures: dict[str, bytes]

    @property
    def series(self) -> list[Series]:
        return self.plotted.series

    @property
    def labels(self) -> dict[str, Any]:
        return self.plotted.labels

    def __repr__(self) -> str:
        return f"<figure of {self.plotted.about()}>"

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        """Return the picture that was kept, or else one that is drawn from the data."""
        from ubunye_core.adapters.figures.sketch import sketch

        if not self.pictures:
            return {_SVG: drawn} if (drawn := sketch(self.plotted)) else {}
        return {
            mime: data.decode(errors="replace") if mime == _SVG else base64.b64encode(data).decode()
            for mime, data in self.pictures.items()
        }


def pack(kind: str, plotted: Plotted, bundle: Bundle) -> Packed:
    pictures = {mime: _bytes(mime, bundle[mime]) for mime in _FILES if bundle.get(mime)}
    picture = dict(list(pictures.items())[:1])
    # The picture's bytes are not in the key: an SVG has a date, and would be kept at every run.
    return Packed(kind, partial(_write, plotted, picture), {"pictures": list(picture)})


def _bytes(mime: str, data: bytes | str) -> bytes:
    if not isinstance(data, str):
        return bytes(data)
    return data.encode() if mime == _SVG else base64.b64decode(data)


def _write(plotted: Plotted, pictures: dict[str, bytes], folder: Path) -> None:
    with open(folder / "numbers.bin", "wb") as file:
        # The arrays follow one another in the order of the columns that are null in the JSON.
        described = []
        for series in plotted.series:
            for values in series.columns.values():
                if not isinstance(values, list):
                    np.save(file, values, allow_pickle=False)
            texts = {n: c if isinstance(c, list) else None for n, c in series.columns.items()}
            described.append(vars(series) | {"columns": texts})
    whole = vars(plotted) | {"series": described, "chart": plotted.chart()}
    (folder / "plotted.json").write_text(json.dumps(whole), encoding="utf-8")
    for mime, data in pictures.items():
        (folder / _FILES[mime]).write_bytes(data)


def restore(folder: Path, layout: dict[str, Any]) -> KeptFigure:
    whole = json.loads((folder / "plotted.json").read_bytes())
    series = [Series(**described) for described in whole["series"]]
    with open(folder / "numbers.bin", "rb") as file:
        for one in series:
            one.columns = {n: np.load(file) if c is None else c for n, c in one.columns.items()}
    plotted = replace(Plotted(**whole), series=series, chart=lambda: whole["chart"])
    return KeptFigure(plotted, {m: (folder / _FILES[m]).read_bytes() for m in layout["pictures"]})
