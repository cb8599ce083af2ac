"""A plain picture of a figure that was kept with none, drawn from its data by Vega-Lite."""

from typing import Any

import numpy as np

from ubunye_core.adapters.figures.chance import SOURCE
from ubunye_core.adapters.figures.plotted import Plotted, Series
from ubunye_core.model.logs import log_fault
from ubunye_core.vega import DrawingError, vegalite_to_svg

_MOST_POINTS, _MOST_SERIES, _MOST_PANELS = 2_000, 24, 6
_LINES = ("line", "lines", "shape", "shapes", "contours")
_NOTE = "A sketch, from the plotted data"
Spec = dict[str, Any]


def sketch(plotted: Plotted) -> str | None:
    """Return an SVG, or None if nothing in the figure can be drawn."""
    if not (chart := plotted.chart() or _chart(plotted)):
        return None
    try:
        return vegalite_to_svg(chart)
    except DrawingError:
        log_fault("sketching a figure")
        return None


def _chart(plotted: Plotted) -> Spec | None:
    panels: dict[object, list[Spec]] = {}
    for number, series in enumerate(plotted.series[:_MOST_SERIES]):
        if layer := _layer(series, str(plotted.labels.get(f"name {number}", number + 1))):
            panels.setdefault((series.panel, series.settings.get("xaxis")), []).append(layer)
    if not panels:
        return None
    titles = [v for k, v in plotted.labels.items() if k == "title.text" or k.endswith(" title")]
    views = [{"layer": layers, "width": 360, "height": 200} for layers in panels.values()]
    title = {"text": titles[0] if titles else "", "subtitle": _NOTE, "anchor": "start"}
    config = {"axis": {"title": None}, "legend": {"title": None}}
    return {"title": title, "vconcat": views[:_MOST_PANELS], "config": config}


def _layer(series: Series, name: str) -> Spec | None:
    columns: dict[str, Any] = dict(series.columns)
    kind, shape = series.kind, series.settings.get("shape")
    values: Any = columns.get("value", columns.get("z"))
    if shape and values is not None:
        step = int((shape[0] * shape[1] / _MOST_POINTS) ** 0.5) + 1
        if len(values) < shape[0] * shape[1] or isinstance(values, list):
            return None
        grid = np.reshape(values, (shape[0], shape[1], -1))[::step, ::step].mean(axis=2)
        y, x = np.indices(grid.shape).reshape(2, -1) * step
        cells = _marks({"type": "rect"}, x=x, y=y, color=grid.ravel())
        for axis in "xy":
            cells["encoding"][axis] |= {"type": "ordinal", "axis": None}
        return cells
    if kind == "wedges":
        columns = {"values": columns["end"] - columns["start"]}
    if "values" in columns:
        names = columns.get("labels", range(1, len(columns["values"]) + 1))
        return _marks({"type": "arc"}, theta=columns["values"], color=list(map(str, names)))
    given = [name for name in "xy" if name in columns]
    if kind in ("text", "table") or SOURCE in series.settings or not given:
        return None
    x, y = (columns.get(c, np.arange(len(columns[given[0]]))) for c in "xy")
    colour = [name] * len(x)
    if kind == "bars":
        return _marks({"type": "rect"}, x=x, y=y, x2=columns["x2"], y2=columns["y2"], color=colour)
    if kind == "histogram":
        bars = _marks({"type": "bar", "opacity": 0.7}, x=columns[given[0]], color=colour)
        bars["encoding"]["x"]["bin"] = not isinstance(columns[given[0]], list)
        bars["encoding"]["y"] = {"aggregate": "count"}
        return bars
    if kind in _LINES or (kind == "scatter" and "lines" in series.settings.get("mode", "lines")):
        mark = {"type": "line", "invalid": "break-paths-filter-domains"}
        return _marks(mark, x=x, y=y, color=colour, order=np.arange(len(x)))
    return _marks({"type": "bar" if kind == "bar" else "circle"}, x=x, y=y, color=colour)


def _marks(mark: Spec, **channels: Any) -> Spec:
    step = max(map(len, channels.values())) // (_MOST_POINTS + 1) + 1
    encoding: Spec = {}
    for name, values in channels.items():
        encoding[name] = {"field": name}
        if isinstance(values, list):
            channels[name] = values[::step]
            encoding[name] |= {"type": "nominal", "sort": None}
            if name != "color":
                encoding[name]["axis"] = {"labelOverlap": True, "labelLimit": 70}
            continue
        channels[name] = [n if np.isfinite(n) else None for n in values[::step].tolist()]
        if not name.endswith("2"):
            encoding[name]["type"] = "quantitative"
        if name in ("x", "y") and mark["type"] != "bar":
            encoding[name]["scale"] = {"zero": False}
    rows = [dict(zip(channels, row, strict=True)) for row in zip(*channels.values(), strict=False)]
    return {"mark": mark, "data": {"values": rows}, "encoding": encoding}
