"""The parts of a seaborn figure that are drawn at random: bootstrapped intervals, and jitter.

The finished figure does not tell them from data. So seaborn is watched while it draws, and each
such artist is marked with a digest of what it was drawn from, which counts in place of its points.
Nothing is seeded, and the artists are not touched.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple
from weakref import WeakKeyDictionary

from ubunye_core.model.digests import digest
from ubunye_core.model.logs import log_fault
from ubunye_core.plugins.integrations import Calls, Integration
from ubunye_core.plugins.registry import fingerprint
from ubunye_core.runtime.patching import Call

if TYPE_CHECKING:
    from ubunye_core.adapters.figures.plotted import Series

SOURCE = "drawn at random from"


class Mark(NamedTuple):
    source: str
    # The coordinates that have jitter. With none, the whole artist is an interval.
    jittered: str = ""

    def apply(self, series: "Series") -> None:
        series.settings[SOURCE] = self.source
        if not self.jittered:
            series.kind, series.columns = "interval", {}
        for name in self.jittered:
            series.columns.pop(name, None)


MARKS: "WeakKeyDictionary[Any, Mark]" = WeakKeyDictionary()
# For a plotter of bars or points, the mark of the error bars that it is about to draw.
_pending: "WeakKeyDictionary[Any, Mark | None]" = WeakKeyDictionary()
Arguments = dict[str, Any]


def _source(*parts: Any) -> str:
    found = [fingerprint(part).data_hash for part in parts]
    if None in found:
        raise ValueError("the observations have no hash")
    return digest(found)


def _is_bootstrap(errorbar: Any, seed: Any) -> bool:
    method = errorbar[0] if isinstance(errorbar, tuple | list) else errorbar
    return seed is None and method == "ci"


def _aggregates(plotter: Any, given: Arguments) -> None:
    how = given["aggregator"]
    is_random = _is_bootstrap(how.error_method, how.boot_kws.get("seed"))
    terms = float(how.error_level or 0), how.boot_kws.get("n_boot")
    _pending[plotter] = Mark(_source(plotter.plot_data, terms)) if is_random else None


def _strips(plotter: Any, given: Arguments) -> Mark | None:
    # The jitter hides which category, or which side of it, each point is at.
    terms = list(map(str, plotter.var_levels[plotter.orient])), bool(given["dodge"])
    return Mark(_source(plotter.plot_data, terms), plotter.orient) if given["jitter"] else None


def _band(plotter: Any, given: Arguments) -> Mark | None:
    if plotter.estimator is None or not _is_bootstrap(plotter.errorbar, plotter.seed):
        return None
    level = 95 if plotter.errorbar == "ci" else plotter.errorbar[1]
    return Mark(_source(plotter.plot_data, (float(level), plotter.n_boot)))


def _regression(plotter: Any, level: Any, jittered: str = "") -> Mark:
    import pandas as pd

    columns = {"x": plotter.x, "y": plotter.y, "units": plotter.units}
    observed = pd.DataFrame({name: list(c) for name, c in columns.items() if c is not None})
    return Mark(_source(observed, (level, plotter.n_boot)), jittered)


def _fit(plotter: Any, given: Arguments) -> Mark | None:
    return _regression(plotter, plotter.ci) if plotter.seed is None else None


def _observations(plotter: Any, given: Arguments) -> Mark | None:
    if plotter.x_estimator is not None:
        is_random = plotter.seed is None and plotter.x_ci != "sd"
        return _regression(plotter, plotter.x_ci) if is_random else None
    jittered = "".join(name for name in "xy" if getattr(plotter, f"{name}_jitter"))
    return _regression(plotter, None, jittered) if jittered else None


def _layer(plotter: Any, given: Arguments) -> Mark | None:
    from ubunye_core.adapters.figures.seaborn_plot import read

    stat, moves = given["layer"]["stat"], given["layer"]["move"]
    is_random = _is_bootstrap(getattr(stat, "errorbar", None), getattr(stat, "seed", None)) or any(
        getattr(move, "seed", 0) is None for move in (moves if isinstance(moves, list) else [moves])
    )
    return Mark(read(given["p"]).digest()) if is_random else None


def _everything(axes: Any, plotter: Any) -> list[Any]:
    return [*axes.lines, *axes.collections, *axes.patches]


def _bands(axes: Any, plotter: Any) -> list[Any]:
    return [*axes.collections, *(part for call in axes.containers for part in call.get_children())]


def _bars_or_dots(axes: Any, plotter: Any) -> list[Any]:
    return list(axes.collections if plotter.x_estimator is None else axes.lines)


class _Watched(NamedTuple):
    owner: str
    method: str
    mark: Callable[[Any, Arguments], Mark | None]
    # The artists of a panel that get the mark, if the method adds them.
    among: Callable[[Any, Any], list[Any]] = _everything

    def artists(self, plotter: Any, given: Arguments) -> list[Any]:
        if (axes := given.get("ax") or getattr(plotter, "ax", None)) is not None:
            return self.among(axes, plotter)
        figure = getattr(plotter, "_figure", None) or plotter.facets.figure
        return [artist for axes in figure.axes for artist in self.among(axes, plotter)]

    @contextmanager
    def hook(self, call: Call) -> Iterator[None]:
        mark = None
        with _harmless():
            given = dict(call.signature.bind(*call.args, **call.kwargs).arguments)  # type: ignore[union-attr]
            before = set(self.artists(plotter := given["self"], given))
            mark = self.mark(plotter, given)
        yield
        with _harmless():
            if mark:
                MARKS.update({a: mark for a in self.artists(plotter, given) if a not in before})


@contextmanager
def _harmless() -> Iterator[None]:
    """With no mark, the random points count as data. That never hides a change."""
    try:
        yield
    except Exception:
        log_fault("watching seaborn")


_CATEGORIES, _REGRESSION = "categorical:_CategoricalPlotter", "regression:_RegressionPlotter"
_WATCHED = (
    _Watched(_CATEGORIES, "plot_bars|plot_points", _aggregates),
    _Watched(_CATEGORIES, "plot_errorbars", lambda plotter, given: _pending.get(plotter)),
    _Watched(_CATEGORIES, "plot_strips", _strips),
    _Watched("relational:_LinePlotter", "plot", _band, _bands),
    _Watched(_REGRESSION, "lineplot", _fit, _bands),
    _Watched(_REGRESSION, "scatterplot", _observations, _bars_or_dots),
    _Watched("_core.plot:Plotter", "_plot_layer", _layer),
)
INTEGRATIONS = [
    Integration("seaborn", [Calls("configure", f"seaborn.{one.owner}", one.method)], hook=one.hook)
    for one in _WATCHED
]
