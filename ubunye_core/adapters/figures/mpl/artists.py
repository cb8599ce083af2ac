"""The data of one matplotlib artist.

Drawing changes much of an artist: projections, mapped colours, arrow paths. So only what the
artist was given is read, at times from a private attribute whose getter would compute or cache.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.transforms import BboxTransformTo

from ubunye_core.adapters.figures.mpl import collections
from ubunye_core.adapters.figures.plotted import (
    COLOUR,
    Columns,
    Series,
    listed_numbers,
    numbers,
    xyz,
)
from ubunye_core.hashing.result import UnhashableError

# They have no data of their own, and their places follow the layout.
_DECORATIONS = ("Shadow", "Spine", "AnnotationBbox", "BboxPatch", "BboxConnector", "InsetIndicator")
_LIBRARIES = ("matplotlib", "mpl_toolkits", "seaborn")


def series_of(artist: Any) -> Series | None:
    """Return the artist's data, or None if it has none. Raises UnhashableError."""
    for base in type(artist).__mro__:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            if "draw" in vars(base):
                break
        elif base.__name__ in _READERS:
            return _READERS[base.__name__](artist)
    raise UnhashableError(f"what its {type(artist).__name__} draws is not known")


def _placed(kind: str, artist: Any, columns: Columns, transform: Any) -> Series:
    """Return the series, with the coordinates that its points are in."""
    series, axes = Series(kind, columns), artist.axes
    if axes is None or transform is axes.transData:
        return series
    if not transform.contains_branch(axes.transData):
        # A level line has one coordinate in the data's terms, and one in the panel's.
        known = {"x": axes._xaxis_transform, "y": axes._yaxis_transform}
        series.settings["in data"] = [name for name, one in known.items() if one is transform]
    elif (before := transform - axes.transData).is_affine:
        series.settings["moved"] = listed_numbers(before.get_matrix())
    return series


def _line(line: Any) -> Series:
    # The getter converts dates and categories, and caches the result.
    columns = xyz(copy(line).get_xydata() if line._invalidx or line._invalidy else line._xy)
    is_dots = line.get_linestyle() == "None"
    series = _placed("points" if is_dots else "line", line, columns, line.get_transform())
    series.is_ordered = not is_dots
    if line.get_drawstyle() != "default":
        series.settings["steps"] = line.get_drawstyle()
    return series


def _endless_line(line: Any) -> Series:
    points = [point for point in (line._xy1, line._xy2) if point is not None]
    return Series("line", xyz(points), {"slope": listed_numbers(line._slope)})


def _patch(kind: str, patch: Any, columns: Columns) -> Series:
    columns[COLOUR] = numbers([patch.get_facecolor()[:3]])
    return _placed(kind, patch, columns, patch.get_data_transform())


def _row(**values: Any) -> Columns:
    return dict(zip(values, numbers([[value] for value in values.values()]), strict=True))


def _rectangle(bar: Any) -> Series | None:
    x, y, x2, y2 = (
        end if isinstance(end, float) else numbers(end)[0] for end in bar._convert_units()
    )
    # seaborn adds these only to have something for its legend.
    if x == y == x2 == y2 == 0:
        return None
    # Before matplotlib 3.10, this and the links below stood for an InsetIndicator.
    if bar.get_label() == "_indicate_inset":
        return None
    return _patch("bars", bar, _row(x=x, y=y, x2=x2, y2=y2, angle=bar.angle))


def _wedge(w: Any) -> Series:
    angles = _row(start=w.theta1, end=w.theta2, radius=w.r, width=w.width or w.r)
    return _patch("wedges", w, xyz([w.center]) | angles)


def _shape(patch: Any) -> Series:
    outline = patch.get_patch_transform().transform(patch.get_path().vertices)
    return _patch("shape", patch, xyz(outline))


def _arrow(arrow: Any) -> Series:
    ends = arrow._posA_posB
    points = [_converted(arrow, end) for end in ends] if ends else arrow._path_original.vertices
    return Series("arrow", xyz(points))


def _link(link: Any) -> Series | None:
    is_layout = link.coords1 == "axes fraction" or isinstance(link.coords1, BboxTransformTo)
    return None if is_layout else Series("arrow", xyz([link.xy1, link.xy2]))


def _converted(artist: Any, point: Any) -> Any:
    x, y = point
    if isinstance(x, float | int) and isinstance(y, float | int):
        return point
    return numbers([*numbers(artist.convert_xunits(x)), *numbers(artist.convert_yunits(y))])


def _text(text: Any) -> Series | None:
    """Where a text is counts only if that is given in terms of the data."""
    if hasattr(text, "xycoords"):
        point = text.xy if text.xycoords == "data" else None
    else:
        in_data = text.axes is not None and text._transform is text.axes.transData
        point = (text._x, text._y) if in_data else None
    if not (text.get_text() or getattr(text, "arrow_patch", None)):
        return None
    place = [np.nan, np.nan] if point is None else _converted(text, point)
    return Series("text", {"text": [text.get_text()], **xyz([place])})


def _table(table: Any) -> Series:
    places, cells = zip(*sorted(table.get_celld().items()), strict=True)
    columns = xyz(places) | {"text": [cell.get_text().get_text() for cell in cells]}
    return Series("table", columns | {COLOUR: numbers([to_rgb(c.get_facecolor()) for c in cells])})


_READERS: dict[str, Callable[[Any], Series | None]] = {
    "Line2D": _line,
    "AxLine": _endless_line,
    "_AxLine": _endless_line,
    "Line3D": lambda line: Series("line", xyz(np.ma.column_stack(line.get_data_3d()))),
    "Rectangle": _rectangle,
    "Wedge": _wedge,
    "Patch": _shape,
    "Patch3D": lambda patch: Series("shape", xyz(patch._segment3d)),
    "FancyArrowPatch": _arrow,
    "ConnectionPatch": _link,
    "Text": _text,
    "Text3D": lambda t: Series("text", {"text": [t.get_text()], **xyz([t.get_position_3d()])}),
    "Table": _table,
    **collections.READERS,
    "QuiverKey": lambda key: Series("key", {"text": [key.label], "u": numbers(key.U)}),
    **dict.fromkeys(_DECORATIONS, lambda artist: None),
}
