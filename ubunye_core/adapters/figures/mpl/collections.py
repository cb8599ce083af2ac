"""The data of matplotlib's images, and of its artists that draw many items at once."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from ubunye_core.adapters.figures.plotted import (
    COLOUR,
    Columns,
    Series,
    groups,
    listed_numbers,
    numbers,
    xyz,
)


def _joined(parts: Iterable[Any]) -> Columns:
    """Return several runs of points as one, with a gap between them."""
    runs = [run for part in parts if np.size(run := np.ma.filled(part, np.nan))]
    gap = np.full((1, runs[0].shape[-1] if runs else 2), np.nan)
    return xyz(np.concatenate([piece for run in runs for piece in (gap, run)][1:] or [gap[:0]]))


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
        count = series.points if kind == "points" else len(colours)
        if kind == "points" or count > 1:
            columns[COLOUR] = np.resize(numbers(colours)[:, :3], (count, 3))
    sizes = getattr(items, "_sizes3d", getattr(items, "_sizes", ()))
    widths = getattr(items, "_linewidths3d", items._linewidths) if kind == "lines" else ()
    for name, values in (("size", sizes), ("width", widths), ("opacity", items.get_alpha())):
        if np.size(values) > 1 and len(np.unique(numbers(values))) > 1:
            columns[name] = numbers(values).ravel()
    return series


def _dots(dots: Any) -> Series:
    in_3d = hasattr(dots, "_offsets3d")
    columns = xyz(np.ma.column_stack(dots._offsets3d) if in_3d else dots.get_offsets())
    if len(shapes := dots.get_paths()) > 1:
        if dots._offsets is None:
            return _outlines("shapes", dots)
        columns["marker"] = groups(shape.vertices.tobytes() for shape in shapes)
    series = _collection("points", dots, columns)
    series.is_ordered = False
    # A swarm of seaborn's spreads its points anew at each drawing, to suit the figure's size.
    if getattr(draw := vars(dots).get("draw"), "__module__", None) == "seaborn.categorical":
        swarm = inspect.getclosurevars(draw).nonlocals["beeswarm"]
        centre = inspect.signature(draw).parameters["center"].default
        columns[swarm.orient] = numbers(np.full(series.points, centre))
    return series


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
    series = Series("surface", xyz(np.where(padding, np.nan, faces)))
    return series if surface.get_array() is None else _mapped(series, surface)


def _fields(kind: str, *names: str) -> Callable[[Any], Series]:
    def read(items: Any) -> Series:
        columns: Columns = {n.strip("_").lower(): numbers(getattr(items, n)) for n in names}
        return _collection(kind, items, columns)

    return read


READERS: dict[str, Callable[[Any], Series | None]] = {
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
        "mesh", mesh, xyz(np.column_stack([mesh._triangulation.x, mesh._triangulation.y]))
    ),
    "EllipseCollection": _fields("ellipses", "_offsets", "_widths", "_heights", "_angles"),
    "Quiver": _fields("arrows", "X", "Y", "U", "V", "Umask"),
    "Barbs": _fields("arrows", "x", "y", "u", "v"),
}
