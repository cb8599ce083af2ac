"""An Altair chart: the columns that it uses, and what it says to do with them.

`to_dict` is not called: it runs the user's data transformer, which may write files or refuse.
"""

import json
import re
from functools import partial
from importlib import import_module
from typing import Any

from altair.expr.core import Expression

from ubunye_core.adapters.figures.columns import column, flattened, plain
from ubunye_core.adapters.figures.plotted import Plotted, Series
from ubunye_core.hashing.result import UnhashableError

alt: Any = import_module("altair")
narwhals: Any = import_module("narwhals.stable.v1")

_MOST_ROWS_TO_DRAW = 20_000
_LOOKS = r"color|fill|stroke\w*|\w*[oO]pacity|size|shape"
_STYLE = re.compile(
    r"(^|\.)(\$schema|config|usermeta|autosize|background|padding|spacing|bounds|width|height)\b"
    rf"|(^|\.)mark\.(\w+\.)?({_LOOKS}|font\w*|corner\w+|d[xy]|align|baseline|angle|filled)$"
    rf"|(^|\.)encoding\.({_LOOKS})\.((condition\.(\d+\.)?)?value|scale\.(scheme|range))$"
    r"|\.(axis|legend|header)\.(?!(title(\.text)?|values|format|labelExpr|labels)$)"
    r"|(^|\.)title\.(?!text|subtitle$)"
)
# In these, a key may be the name of a column, whatever it looks like.
_DATA = re.compile(r"(^|\.)(values|datasets|transform|params)\b|\.(field|datum)$")
_LABEL = re.compile(r"(^|\.)(title|subtitle)(\.text)?$")
_AUTOMATIC_NAME = re.compile(r"(param|view)_[0-9a-f_]+")
# What makes the order of the rows visible.
_ORDERED = re.compile(r'(sort|order)(\.value)?": (null|false)|\.(window|sample|stack\.|impute)')


def read(chart: Any) -> Plotted:
    frames: list[Any] = []
    spec = _described(chart, None, frames)
    leaves = {p: v for p, v in flattened(spec).items() if _DATA.search(p) or not _STYLE.search(p)}
    text = json.dumps(leaves, sort_keys=True, ensure_ascii=False)
    names = (v for p, v in sorted(leaves.items()) if p.rpartition(".")[2] == "name")
    for number, name in enumerate(dict.fromkeys(filter(_AUTOMATIC_NAME.fullmatch, names))):
        text = re.sub(rf"\b{name}\b", f"#{number}", text)
    plotted = Plotted()
    for path, value in json.loads(text).items():
        (plotted.labels if _LABEL.search(path) else plotted.axes)[path] = value

    # A column can be named inside an expression, so any mention counts as a use.
    words = "\n".join(str(value).replace("\\", "") for value in leaves.values())
    uses_all = '.content": "data"' in text
    for number, frame in enumerate(frames):
        used = [c for c in frame.columns if uses_all or _is_in(str(c), words)]
        frames[number] = frame.select(used)
        series = Series("data", {str(name): column(frame[name].to_numpy()) for name in used})
        if not _ORDERED.search(text):
            series.is_ordered = False
            series.sort()
        plotted.series.append(series)
    plotted.chart = partial(_with_data, spec, frames)
    return plotted


def _is_in(name: str, words: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", words))


def _with_data(spec: dict[str, Any], frames: list[Any]) -> dict[str, Any] | None:
    if sum(map(len, frames)) > _MOST_ROWS_TO_DRAW:
        return None
    rows = {f"frame {n}": plain(frame.rows(named=True)) for n, frame in enumerate(frames)}
    return spec | {"datasets": spec.get("datasets", {}) | rows}


def _described(value: Any, data: Any, frames: list[Any]) -> Any:
    """Return Vega-Lite for a part of a chart. Its frames are named there, and added to `frames`."""
    if isinstance(value, alt.Parameter | Expression):
        return value.to_dict()
    if isinstance(value, alt.SchemaBase):
        return _described(value._args[0] if value._args else _properties(value, data), data, frames)
    if isinstance(value, dict):
        given = {key: item for key, item in value.items() if item is not alt.Undefined}
        data = given.get("data", data)
        return {key: _described(item, data, frames) for key, item in given.items()}
    if isinstance(value, list | tuple):
        return [_described(item, data, frames) for item in value]
    frame = narwhals.from_native(value, pass_through=True, allow_series=True)
    if isinstance(frame, narwhals.Series):
        return plain(frame.to_list())
    if not isinstance(frame, narwhals.DataFrame | narwhals.LazyFrame):
        return plain(value)
    if narwhals.get_level(frame) != "full":
        raise UnhashableError("its data is a query that has not been run")
    known = (number for number, one in enumerate(frames) if one.to_native() is value)
    if (number := next(known, len(frames))) == len(frames):
        frames.append(frame)
    return {"name": f"frame {number}"}


def _properties(part: Any, data: Any) -> Any:
    """Return its properties, with each shorthand spelt out."""
    given = {key: item for key, item in part._kwds.items() if item is not alt.Undefined}
    given.pop("_cached_hash", None)
    if isinstance(given.get("mark"), str):
        given["mark"] = {"type": given["mark"]}
    if isinstance(shorthand := given.pop("shorthand", None), list | tuple):
        return [type(part)(one, **given) for one in shorthand]
    if shorthand is None:
        return given
    if not isinstance(shorthand, str):
        return {"field": shorthand} | given
    parsed = alt.utils.parse_shorthand(shorthand, data=data)
    if "type" not in part._kwds:
        parsed.pop("type", None)
    if given.get("type", parsed.get("type")) != "ordinal":
        parsed.pop("sort", None)
    return parsed | given
