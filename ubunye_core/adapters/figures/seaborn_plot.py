"""A `seaborn.objects.Plot`. It is a plan that has not been drawn, so the plan is what counts."""

from dataclasses import fields, is_dataclass
from typing import Any

from ubunye_core.adapters.figures.columns import column, flattened, plain
from ubunye_core.adapters.figures.plotted import Plotted, Series

# The rest of a mark's properties are its looks.
_MARK_DATA = ("baseline", "text")


def read(plot: Any) -> Plotted:
    plotted = Plotted(labels=plain(plot._labels))
    plan = {"limits": plot._limits, "shares": plot._shares, "scales": plot._scales}
    plan |= {"facets": plot._facet_spec, "pairs": plot._pair_spec}
    # These hold whole columns, which the layers get below.
    added = plot._facet_spec.get("variables", {}) | plot._pair_spec.get("variables", {})
    common = plot._data.join(None, added)
    for number, layer in enumerate(plot._layers):
        data, mark = common.join(layer["source"], layer["vars"]), layer["mark"]
        columns = {name: column(values.to_numpy()) for name, values in data.frame.items()}
        plotted.series.append(Series(type(mark).__name__.lower(), columns))
        plotted.labels[f"layer {number}"] = plain([data.names, layer["label"]])
        own = {n: v for n, v in vars(mark).items() if n in _MARK_DATA and not hasattr(v, "_val")}
        orders = {n: list(c.cat.categories) for n, c in data.frame.items() if c.dtype == "category"}
        steps = {name: layer[name] for name in ("stat", "move", "orient")}
        plan[f"layer {number}"] = steps | own | {"categories": orders}
    plotted.axes = flattened(_described(plan))
    return plotted


def _described(part: Any) -> Any:
    if is_dataclass(part):
        state = {field.name: getattr(part, field.name) for field in fields(part)}
        given = {name: value for name, value in vars(part).items() if name.endswith("_params")}
        return _described({"class": type(part).__name__, **state, **given})
    if isinstance(part, dict):
        return {str(key): _described(item) for key, item in part.items() if key != "variables"}
    return list(map(_described, part)) if isinstance(part, list | tuple) else plain(part)
