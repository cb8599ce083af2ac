"""Figures. Their digest is of the plotted data and the labels, and never of pixels or style."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from ubunye_core.hashing.result import Fingerprint, Method, UnhashableError
from ubunye_core.model.errors import error_name
from ubunye_core.plugins.values import ValueAdapter

if TYPE_CHECKING:
    from ubunye_core.adapters.figures.plotted import Plotted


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

    def _read(self, value: Any) -> "Plotted":
        return cast("Plotted", import_module(f"{__name__}.{self.reader}").read(value))


_MATPLOTLIB = ("matplotlib.Artist", "matplotlib.Container", "seaborn._BaseGrid", "seaborn.Plotter")
ADAPTERS: tuple[ValueAdapter, ...] = (FigureAdapter("matplotlib", _MATPLOTLIB, "mpl_figure"),)
