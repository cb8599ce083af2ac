"""The data of one matplotlib artist.

Drawing changes much of an artist: projections, mapped colours, arrow paths. So only what the
artist was given is read, at times from a private attribute whose getter would compute or cache.
"""

from collections.abc import Callable, Iterable
from copy import copy
from typing import Any

import numpy as np

from ubunye_core.adapters.figures.plotted import Column, Series, groups, listed_numbers, numbers
from ubunye_core.hashing.result import UnhashableError

# The column of RGB colours, until the panel replaces them with which items share one.
COLOUR = "colour"
_LIBRARIES = ("matplotlib", "mpl_toolkits", "seaborn")
Columns = dict[str, Column]


def series_of(artist: Any) -> Series | None:
    """Return the artist's data, or None if it has none. Raises UnhashableError."""
    for base in type(artist).__mro__:
        if base.__module__.partition(".")[0] not in _LIBRARIES:
            if "draw" in vars(base):
                break
        elif base.__name__ in _READERS:
            return _READERS[base.__name__](artist)
    raise UnhashableError(f"what its {type(artist).__name__} draws is not known")


def _xyz(points: Any) -> Columns:
    points = numbers(points)
    points = points.reshape(-1, points.shape[-1]) if points.size else np.empty((0, 2))
    return dict(zip("xyz", points.T, strict=False))


def _joined(parts: Iterable[Any]) -> Columns:
    """Return several runs of points as one, with a gap after each."""
    runs = [run for part in parts if (run := numbers(part)).size]
    gap = np.full((1, runs[0].shape[-1] if runs else 2), np.nan)
    return _xyz(np.concatenate([piece for run in runs for piece in (run, gap)] or [gap[:0]]))


def _placed(kind: str, artist: Any, columns: Columns, transform: Any) -> Series:
    """Return the series, with the coordinates that its points are in."""
    series, axes = Series(kind, columns), artist.axes
    if axes is None or transform is axes.transData:
        return series
    if not transform.contains_branch(axes.transData):
        series.settings["in data"] = (
            list(transform.contains_branch_seperately(axes.transData))
            if (not hasattr(transform, "contains_branch_separately"))
            else list(transform.contains_branch_separately(axes.transData))
        )
    elif (before := transform - axes.transData).is_affine:
        series.settings["moved"] = listed_numbers(before.get_matrix())
    return series


def _line(line: Any) -> Series:
    # The getter converts dates and categories, and caches the result.
    columns = _xyz(copy(line).get_xydata() if line._invalidx or line._invalidy else line._xy)
    is_dots = line.get_linestyle() == "None"
    series = _placed("points" if is_dots else "line", line, columns, line.get_transform())
    if is_dots:
        series.sort()
    elif line.get_drawstyle() != "default":
        series.settings["steps"] = line.get_drawstyle()
    return series


def _endless_line(line: Any) -> Series:
    points = [point for point in (line._xy1, line._xy2) if point is not None]
    return Series("line", _xyz(points), {"slope": listed_numbers(line._slope)})


def _patch(kind: str, patch: Any, columns: Columns) -> Series:
    columns[COLOUR] = numbers([patch.get_facecolor()[:3]])
    return _placed(kind, patch, columns, patch.get_data_transform())


def _row(**values: Any) -> Columns:
    return {name: numbers([value]) for name, value in values.items()}


def _rectangle(bar: Any) -> Series | None:
    x, y, x2, y2 = bar._convert_units()
    # seaborn adds these only to have something for its legend.
    if x == y == x2 == y2 == 0:
        return None
    return _patch("bars", bar, _row(x=x, y=y, x2=x2, y2=y2, angle=bar.angle))


def _wedge(w: Any) -> Series:
    angles = _row(start=w.theta1, end=w.theta2, radius=w.r, width=w.width or w.r)
    return _patch("wedges", w, _xyz([w.center]) | angles)


def _shape(patch: Any) -> Series:
    outline = patch.get_patch_transform().transform(patch.get_path().vertices)
    return _patch("shape", patch, _xyz(outline))


def _arrow(arrow: Any) -> Series:
    ends = arrow._posA_posB
    points = [_converted(arrow, end) for end in ends] if ends else arrow._path_original.vertices
    return Series("arrow", _xyz(points))


def _converted(artist: Any, point: Any) -> Any:
    x, y = point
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
    return Series("text", {"text": [text.get_text()], **_xyz([place])})


def _table(table: Any) -> Series:
    from matplotlib.colors import to_rgb

    places, cells = zip(*sorted(table.get_celld().items()), strict=True)
    columns = _xyz(places) | {"text": [cell.get_text().get_text() for cell in cells]}
    return Series("table", columns | {COLOUR: numbers([to_rgb(c.get_facecolor()) for c in cells])})


def _mapped(series: Series, artist: Any) -> Series:
    """Add the values that a colour map turns into colours, and any limits that were set on it."""
    values = artist.get_array()
    # A photograph would take eight times the room as floats.
    is_photo = values.ndim == 3 and values.dtype == np.uint8
    values = np.array(values) if is_photo else numbers(values)
    series.columns["value"] = (
        values.reshape(-1, values.shape[2]) if values.ndim == 3 else values.ravel()
    )
    if values.ndim < 3 and (known := values[np.isfinite(values)]).size:
        norm = artist.norm
        for name, automatic in (("vmin", known.min()), ("vmax", known.max())):
            if (end := getattr(norm, name, None)) not in (None, automatic):
                series.settings[name] = listed_numbers(end)
        series.settings["norm"] = [type(norm).__name__] + [
            listed_numbers(getattr(norm, name))
            for name in ("vcenter", "gamma", "boundaries", "linthresh")
            if hasattr(norm, name)
        ]
    return series


def _image(image: Any) -> Series | None:
    if image.get_array() is None:
        return None
    settings = {"shape": image.get_array().shape[:2], "origin": image.origin}
    for name in ("_extent", "_Ax", "_Ay"):
        if (place := getattr(image, name, None)) is not None:
            settings[name.strip("_")] = listed_numbers(place)
    return _mapped(Series("image", {}, settings), image)


def _collection(kind: str, items: Any, columns: Columns) -> Series:
    """Add what differs from item to item. What all the items share is style."""
    series = Series(kind, columns)
    if items.get_array() is not None:
        _mapped(series, items)
    elif len(colours := items._facecolors if len(items._facecolors) else items._edgecolors):
        if kind == "points" or len(colours) > 1:
            count = series.points if kind == "points" else len(colours)
            columns[COLOUR] = np.resize(numbers(colours)[:, :3], (count, 3))
    sizes = getattr(items, "_sizes3d", getattr(items, "_sizes", ()))
    widths = getattr(items, "_linewidths3d", items._linewidths) if kind == "lines" else ()
    for name, values in (("size", sizes), ("width", widths), ("opacity", items.get_alpha())):
        if np.size(values) > 1 and len(np.unique(numbers(values))) > 1:
            columns[name] = numbers(values).ravel()
    return series


def _dots(dots: Any) -> Series:
    in_3d = hasattr(dots, "_offsets3d")
    columns = _xyz(np.ma.column_stack(dots._offsets3d) if in_3d else dots.get_offsets())
    if len(shapes := dots.get_paths()) > 1:
        if dots._offsets is None:
            return _outlines("shapes", dots)
        columns["marker"] = groups(shape.vertices.tobytes() for shape in shapes)
    if centre := getattr(vars(dots).get("draw"), "__kwdefaults__", None):
        # A swarm of seaborn's spreads its points anew at each drawing, to suit the figure's size.
        across = "x" if dots.axes.xaxis.units is not None or _orient(dots) == "x" else "y"
        columns[_orient(dots) or across] = np.full(len(columns["x"]), float(centre["center"]))
    series = _collection("points", dots, columns)
    series.sort(skipping=COLOUR)
    return series


def _orient(swarm: Any) -> str:
    held = (cell.cell_contents for cell in swarm.draw.__closure__)
    return next(str(one.orient) for one in held if hasattr(one, "orient"))


def _outlines(kind: str, items: Any) -> Series:
    series = _collection(kind, items, _joined(path.vertices for path in items.get_paths()))
    if items._offsets is not None:
        series.columns["offset"] = numbers(items.get_offsets())
    return series


def _contours(contours: Any) -> Series:
    in_3d = getattr(contours, "_3dverts_codes", None)
    parts = (v for v, _ in in_3d) if in_3d else (path.vertices for path in contours.get_paths())
    return Series("contours", _joined(parts), {"levels": listed_numbers(contours.levels)})


def _mesh(mesh: Any) -> Series:
    corners = numbers(mesh.get_coordinates())
    series = _collection("mesh", mesh, {})
    series.settings |= {"shape": [n - 1 for n in corners.shape[:2]]}
    series.settings |= {"corners": Series("", {"": corners}).content()}
    return series


def _surface(surface: Any) -> Series:
    faces = surface._faces if hasattr(surface, "_faces") else surface._vec[:3].T
    # The shorter faces are padded with whatever was in memory.
    padding = np.asarray(getattr(surface, "_invalid_vertices", False))[..., None]
    series = Series("surface", _xyz(np.where(padding, np.nan, faces)))
    return series if surface.get_array() is None else _mapped(series, surface)


def _fields(kind: str, *names: str) -> Callable[[Any], Series]:
    def read(items: Any) -> Series:
        columns: Columns = {n.strip("_").lower(): numbers(getattr(items, n)) for n in names}
        return _collection(kind, items, columns)

    return read


def _decoration(artist: Any) -> None:
    """It has no data of its own, and its place follows the layout."""


_READERS: dict[str, Callable[[Any], Series | None]] = {
    "Line2D": _line,
    "AxLine": _endless_line,
    "_AxLine": _endless_line,
    "Line3D": lambda line: Series("line", _xyz(np.ma.column_stack(line.get_data_3d()))),
    "Rectangle": _rectangle,
    "Wedge": _wedge,
    "Patch": _shape,
    "Patch3D": lambda patch: Series("shape", _xyz(patch._segment3d)),
    "FancyArrowPatch": _arrow,
    "ConnectionPatch": lambda link: Series("arrow", _xyz([link.xy1, link.xy2])),
    "Text": _text,
    "Text3D": lambda t: Series("text", {"text": [t.get_text()], **_xyz([t.get_position_3d()])}),
    "Table": _table,
    "_ImageBase": _image,
    "PathCollection": _dots,
    "Patch3DCollection": _dots,
    "Collection": lambda items: _outlines("shapes", items),
    "LineCollection": lambda items: _outlines("lines", items),
    "Line3DCollection": lambda items: _collection("lines", items, _joined(items._segments3d)),
    "Poly3DCollection": _surface,
    "ContourSet": _contours,
    "QuadMesh": _mesh,
    "TriMesh": lambda mesh: _collection(
        "mesh", mesh, _xyz(np.column_stack([mesh._triangulation.x, mesh._triangulation.y]))
    ),
    "EllipseCollection": _fields("ellipses", "_offsets", "_widths", "_heights", "_angles"),
    "Quiver": _fields("arrows", "X", "Y", "U", "V", "Umask"),
    "Barbs": _fields("arrows", "x", "y", "u", "v"),
    "QuiverKey": lambda key: Series("key", {"text": [key.label], "u": numbers(key.U)}),
    **dict.fromkeys(
        ("Shadow", "Spine", "AnnotationBbox", "BboxPatch", "BboxConnector", "InsetIndicator"),
        _decoration,
    ),
}
