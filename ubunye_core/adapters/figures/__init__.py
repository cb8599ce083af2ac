"""Figures. Their digest is of the plotted data and the labels, and never of pixels or style."""

from collections.abc import Collection, Container
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from ubunye_core.adapters.figures import chance
from ubunye_core.hashing.result import Fingerprint, Method, UnhashableError
from ubunye_core.model.errors import error_name
from ubunye_core.model.wording import Wording
from ubunye_core.plugins.values import Bundle, Namespace, Packed, ValueAdapter, is_any_of

if TYPE_CHECKING:
    from ubunye_core.adapters.figures.kept import KeptFigure
    from ubunye_core.adapters.figures.plotted import Plotted
    from ubunye_core.store.snapshots.reading import Snapshot


@dataclass(eq=False)
class FigureAdapter(ValueAdapter):
    name: str
    classes: Collection[str]
    # The module of this package whose `read` gives what such a figure plots.
    reader: str
    kind = "figure"

    def fingerprint(self, value: Any, method: Method) -> Fingerprint:
        try:
            plotted = self._read(value)
            found = plotted.digest()
        except UnhashableError as error:
            return Fingerprint(method, error=str(error))
        except Exception as error:
            return Fingerprint(method, error=f"reading the figure raised {error_name(error)}")
        return Fingerprint(method, data_hash=found, exact_hash=found, about=plotted.about())

    def pack(self, value: Any) -> Packed:
        return self.pack_shown(value, {})

    def pack_shown(self, value: Any, bundle: Bundle) -> Packed:
        from ubunye_core.adapters.figures import kept

        if isinstance(value, kept.KeptFigure):
            bundle = value.pictures
        return kept.pack(self.name, self._read(value), bundle)

    def restore(self, snapshot: "Snapshot", namespace: Namespace, exact_type: bool) -> "KeptFigure":
        from ubunye_core.adapters.figures import kept

        return kept.restore(*snapshot.open())

    def explain(self, old: "Snapshot", new: "Snapshot", typed: Container[str]) -> Wording | None:
        from ubunye_core.adapters.figures.changes import explain

        return explain(*(self.restore(side, {}, False).plotted for side in (old, new)))

    def comparable(self, snapshot: "Snapshot") -> object:
        from ubunye_core.adapters.figures.weighing import comparable

        return comparable(self.restore(snapshot, {}, False).plotted)

    def _read(self, value: Any) -> "Plotted":
        if is_any_of(type(value), [_KEPT]):
            return cast("Plotted", value.plotted)
        return cast("Plotted", import_module(f"{__name__}.{self.reader}").read(value))


class _PlotlyAdapter(FigureAdapter):
    # Its arrays come back from a pickle as base64 text.
    pickles_whole = False


_KEPT = f"{__name__}.kept.KeptFigure"
_MATPLOTLIB = ("matplotlib.Artist", "matplotlib.Container", "seaborn._BaseGrid", "seaborn.Plotter")
ADAPTERS: tuple[ValueAdapter, ...] = (
    FigureAdapter("matplotlib", (*_MATPLOTLIB, _KEPT), "mpl"),
    FigureAdapter("seaborn", ["seaborn.Plot"], "seaborn_plot"),
    _PlotlyAdapter("plotly", ["plotly.BaseFigure"], "plotly_figure"),
    FigureAdapter("altair", ["altair.TopLevelMixin"], "altair_chart"),
)
INTEGRATIONS = chance.INTEGRATIONS
