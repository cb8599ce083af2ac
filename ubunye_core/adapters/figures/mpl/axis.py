"""The labels, limits and scales that were chosen for a matplotlib panel, and not found for it."""

from types import FunctionType
from typing import Any

import numpy as np
from matplotlib import ticker

from ubunye_core.adapters.figures.columns import plain
from ubunye_core.adapters.figures.plotted import listed_numbers
from ubunye_core.inference.origins import is_users_module


def labels(axes: Any) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, axis in axes._axis_map.items():
        # A 3D panel draws its axes itself, with this switch off.
        if axis.get_visible() and getattr(axes, "_axis3don", axes.axison):
            found[f"{name} label"] = axis.label.get_visible() and axis.label.get_text()
            found[f"{name} ticks"] = _ticks(axis.major)
            found[f"{name} minor ticks"] = _ticks(axis.minor)
            found[f"{name} format"] = _format(axis.major.formatter)
    return found


def _ticks(ticks: Any) -> dict[str, str]:
    """Return the places that were chosen on the axis, and their texts. No formatter is called."""
    formatter = ticks.formatter
    # `set_ticklabels` makes a formatter that looks each place up in a dict.
    given = getattr(getattr(formatter, "func", None), "args", None)
    if given and isinstance(given[0], dict):
        pairs = list(given[0].items())
    elif isinstance(formatter, ticker.FixedFormatter):
        places = getattr(ticks.locator, "locs", range(len(formatter.seq)))
        pairs = list(zip(places, formatter.seq, strict=False))
    elif type(formatter).__name__ == "StrCategoryFormatter":
        pairs = [(place, text) for text, place in formatter._units.items()]
    elif isinstance(ticks.locator, ticker.FixedLocator):
        pairs = [(place, place) for place in listed_numbers(vars(ticks.locator)["locs"])]
    else:
        return {}
    return {repr(float(place) + 0.0): str(text) for place, text in pairs if str(text)}


def _format(formatter: Any) -> list[str]:
    """Return what turns a number into another text, as 0.5 into 50%."""
    state = vars(formatter)
    found = [str(state[name]) for name in ("fmt", "xmax", "decimals", "unit") if name in state]
    function = state.get("func")
    if isinstance(function, FunctionType) and is_users_module(function.__module__):
        found.append(plain(function))
    return found


def scales(axes: Any, has_chance: bool) -> dict[str, Any]:
    found: dict[str, Any] = {"projection": axes.name != "rectilinear" and axes.name}
    # These limits are set anew at each drawing, to suit the figure's shape or another panel.
    is_fitted = axes.get_adjustable() == "datalim" and axes.get_aspect() != "auto"
    if type(axes).__name__ == "SecondaryAxis":
        return found
    for name, axis in axes._axis_map.items():
        # `get_xlim` would settle the automatic limits early.
        ends = _view(axes, name)
        found[f"{name} scale"] = axis.get_scale() != "linear" and axis.get_scale()
        found[f"{name} reversed"] = bool(ends[0] > ends[1])
        if not (is_fitted or axis._get_autoscale_on()):
            found[f"{name} limits"] = _chosen(axes, name, sorted(ends), has_chance)
    return found


def _view(axes: Any, name: str) -> Any:
    if axes.name == "3d":
        return axes.zz_viewLim.intervalx if name == "z" else _interval(axes.xy_viewLim, name)
    return _interval(axes._viewLim, name)


def _interval(box: Any, name: str) -> Any:
    return box.intervaly if name == "y" else box.intervalx


def _chosen(axes: Any, name: str, ends: list[float], has_chance: bool) -> list[str | None]:
    """`set_ylim(0)` also fixes the other end, where the style's margin had put it."""
    is_found = np.zeros(2, bool)
    if axes.name != "3d":
        shared = axes._shared_axes[name].get_siblings(axes)
        scale = axes._axis_map[name].get_transform()
        with np.errstate(all="ignore"):
            spans = np.array([_interval(one.dataLim, name) for one in shared])
            low, high = scale.transform(np.array([spans[:, 0].min(), spans[:, 1].max()]))
            margin = (high - low) * getattr(axes, f"_{name}margin")
            found = scale.inverted().transform(np.array([low - margin, high + margin]))
            is_found = np.isclose(ends, found, rtol=1e-12, atol=0)
    if has_chance:
        # An end that is no round number may have been worked out from a random one.
        is_found |= [float(f"{end:.4g}") != end for end in ends]
    return [None if f else end for f, end in zip(is_found, listed_numbers(ends), strict=True)]
