"""A Plotly figure. Whatever is not known to be style counts."""

import base64
import re
from typing import Any

import numpy as np

from ubunye_core.adapters.figures.columns import column, flattened, plain
from ubunye_core.adapters.figures.plotted import COLOUR, Plotted, Series, groups

# Style, unless it has a value for each point.
_STYLE = re.compile(
    r"(^|\.)(\w*color|opacity|\w*width|dash|symbol|textposition|textangle|marker\.size\w*)$"
)
# Style, and what Plotly Express fills in differently from release to release.
_NEVER = re.compile(
    r"(^|\.)(\w*font|\w*colorscale|\w*colorway|template|uid|hover(template|label|mode|info)|margin"
    r"|height|autosize|automargin|domain|anchor|\w+anchor|(legend|offset|alignment)group|pattern"
    r"|show(grid|line|spikes|scale)|zeroline|mirror|ticks|tick(angle|len)|nticks|bar\w*gap|standoff"
    r"|\w+padding|[xy]?pad|dragmode|modebar|transition|\w*revision|cornerradius)(\.|$)"
    r"|(^|\.)(legend\d*|colorbar)\.(?!title\.text|tick(text|vals)|traceorder)"
    r"|(^|\.)title\.(?!text|subtitle\.text)"
)
_LABEL = re.compile(r"(^|\.)(text|name|ticktext|label)$")


def read(figure: Any) -> Plotted:
    # The public `to_dict` copies every array, and encodes it.
    plotted = Plotted([_series(trace) for trace in figure._data])
    layouts = {"": figure._layout}
    for number, frame in enumerate(figure._frame_objs, 1):
        plotted.series += [_series(trace, number) for trace in frame._props.get("data", ())]
        layouts[f"frame {number} "] = frame._props.get("layout", {}) | {"name": frame.name}
    for prefix, layout in layouts.items():
        for path, value in flattened({k: v for k, v in layout.items() if k != "template"}).items():
            if not (_NEVER.search(path) or _STYLE.search(path)):
                notes = plotted.labels if _LABEL.search(path) else plotted.axes
                notes[prefix + path] = plain(value)
    for number, series in enumerate(plotted.series):
        if name := series.settings.pop("name", None):
            plotted.labels[f"name {number}"] = name
    return plotted


def _series(trace: dict[str, Any], frame: int = 0) -> Series:
    leaves = flattened(_decoded(trace))
    # Plotly Express turns to WebGL by itself, above a number of points.
    series = Series(leaves.pop("type", "scatter").removesuffix("gl"), {}, panel=frame)
    for path, value in leaves.items():
        if _NEVER.search(path):
            continue
        if isinstance(value, list | tuple | np.ndarray):
            series.columns[path] = column(value)
        elif not _STYLE.search(path):
            series.settings[path] = plain(value)
    if series.kind == "scatter":
        # It does nothing unless the areas are stacked, and the WebGL trace lacks it.
        series.settings.pop("orientation" if "stackgroup" not in series.settings else "", None)
    if series.settings.get("mode") in ("markers", "markers+text") or series.kind == "histogram":
        placed = "x" in series.columns and "y" in series.columns
        # Categories take their places on an axis in the order in which they come.
        has_categories = any(isinstance(series.columns.get(name), list) for name in "xyz")
        series.is_ordered = has_categories or not (placed or series.kind == "histogram")
    if "marker.color" in series.columns and isinstance(series.columns["marker.color"], list):
        series.columns[COLOUR] = series.columns.pop("marker.color")
    if not series.is_ordered:
        series.sort()
    for path, values in series.columns.items():
        if isinstance(values, list) and re.search(rf"(colors?|symbol|^{COLOUR})$", path):
            series.columns[path] = groups(values)
    if np.ndim(grid := series.columns.get("z", ())) > 1:
        series.settings["shape"] = list(np.shape(grid))
        series.columns["z"] = np.ravel(grid)
    return series


def _decoded(tree: Any) -> Any:
    """A figure that was read from JSON holds its arrays as base64."""
    if not isinstance(tree, dict):
        return tree
    if "bdata" not in tree:
        return {key: _decoded(item) for key, item in tree.items()}
    shape = [int(size) for size in str(tree.get("shape", -1)).split(",")]
    return np.frombuffer(base64.b64decode(tree["bdata"]), tree["dtype"]).reshape(shape)
