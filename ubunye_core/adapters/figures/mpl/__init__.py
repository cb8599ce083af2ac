"""A matplotlib figure: its panels, and what each of them plots."""

from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes._base import _AxesBase as Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_rgba_array
from matplotlib.container import Container
from matplotlib.figure import FigureBase
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.offsetbox import AnnotationBbox, OffsetBox
from matplotlib.patches import Patch

from ubunye_core.adapters.figures import chance
from ubunye_core.adapters.figures.mpl import axis
from ubunye_core.adapters.figures.mpl.artists import series_of
from ubunye_core.adapters.figures.plotted import COLOUR, Plotted, Series, groups

# Artists that come one for each item. Those of one call, or in a row, are one series.
_ITEMS = ("bars", "wedges", "text")


def read(value: Any) -> Plotted:
    """Return what the figure plots. An artist, a container or a seaborn grid stands for its own."""
    reader = _Reader()
    if (figure := _figure_of(value)) is not None:
        reader.panel(figure)
    elif isinstance(value, Artist):
        # It is in no figure, as the stand-ins that are made for a legend.
        reader.plotted.labels["label"] = str(value.get_label())
        if type(value) is not Patch and (series := series_of(value)):
            series.columns.pop(COLOUR, None)
            reader.plotted.series.append(series)
    return reader.finish()


def _figure_of(value: Any) -> Any:
    if isinstance(value, Container):
        return next(map(_figure_of, value.get_children()), None)
    figure = value.figure if isinstance(value, Artist) else value._figure
    # A subfigure's `figure` is the whole one, and that one's is itself.
    return figure and figure.figure


class _Reader:
    def __init__(self) -> None:
        self.plotted = Plotted()
        self._panels = 0
        self._axes: list[tuple[int, Any]] = []
        self._has_chance = False
        self._legends: list[tuple[int, Any]] = []

    def panel(self, owner: Any) -> None:
        number, self._panels = self._panels, self._panels + 1
        if isinstance(owner, Axes):
            titles = [owner._left_title, owner.title, owner._right_title]  # type: ignore[attr-defined]
        else:
            titles = [owner._suptitle, owner._supxlabel, owner._supylabel]
        labels = {"title": [t.get_text() for t in titles if t and t.get_visible() and t.get_text()]}
        skipped = {id(part) for part in (*titles, owner.patch)}
        children = [child for child in owner.get_children() if id(child) not in skipped]
        # The twins of mpl_toolkits are children only while they are drawn.
        children += getattr(owner, "parasites", ())
        if isinstance(owner, Axes):
            labels |= axis.labels(owner)
            # A colour bar draws the scale of another artist, which has the data.
            if hasattr(owner, "_colorbar"):
                children = []
            else:
                self._axes.append((number, owner))
        self._note(self.plotted.labels, number, labels)
        calls = {id(a): id(call) for call in getattr(owner, "containers", ()) for a in _bars(call)}
        runs: dict[object, list[Series]] = {}
        for artist in self._leaves(children, number):
            if (series := series_of(artist)) and series.points:
                series.panel = number
                if mark := chance.MARKS.get(artist):
                    self._has_chance = True
                    mark.apply(series)
                if not series.is_ordered:
                    series.sort()
                is_item = series.kind in _ITEMS
                run = (series.kind, calls.get(id(artist)), str(series.settings), *series.columns)
                runs.setdefault(run if is_item else id(artist), []).append(series)
        self.plotted.series += map(_merged, runs.values())

    def _leaves(self, artists: list[Any], panel: int) -> list[Any]:
        leaves = []
        for artist in artists:
            if not artist.get_visible() or isinstance(artist, Axis):
                continue
            if isinstance(artist, Axes | FigureBase):
                self.panel(artist)
            elif isinstance(artist, Legend):
                self._legends.append((panel, artist))
            elif isinstance(artist, AnnotationBbox):
                leaves += [artist, *self._leaves([artist.offsetbox], panel)]
            elif isinstance(artist, OffsetBox):
                leaves += self._leaves(artist.get_children(), panel)
            else:
                leaves.append(artist)
        return leaves

    @staticmethod
    def _note(notes: dict[str, Any], panel: int, found: dict[str, Any]) -> None:
        notes.update({f"{panel} {name}": value for name, value in found.items() if value})

    def finish(self) -> Plotted:
        for number, axes in self._axes:
            self._note(self.plotted.axes, number, axis.scales(axes, self._has_chance))
        self._group_colours()
        return self.plotted

    def _group_colours(self) -> None:
        """Replace colours with which items share one, and with which entry of a legend."""
        palettes: dict[tuple[int, str], dict[float, int]] = {}
        coloured = [series for series in self.plotted.series if COLOUR in series.columns]
        for series in coloured:
            palette = palettes.setdefault((series.panel, series.kind), {})
            keys = _colour_keys(series.columns[COLOUR])
            # Most series have one colour, and may have a million points.
            few = keys[:1] if (keys == keys[0]).all() else keys
            series.columns[COLOUR] = np.resize(groups(few.tolist(), palette), len(keys))
        for series in coloured:
            if len(palettes[series.panel, series.kind]) == 1:
                del series.columns[COLOUR]
        for count, (panel, legend) in enumerate(self._legends):
            texts = [legend.get_title().get_text(), *(t.get_text() for t in legend.get_texts())]
            colours = [_legend_colour(handle) for handle in legend.legend_handles]
            links = [[p.get(key) for key in colours] for p in palettes.values() if len(p) > 1]
            links = [link for link in links if any(index is not None for index in link)]
            self._note(self.plotted.labels, panel, {f"legend {count}": texts})
            self._note(self.plotted.labels, panel, {f"colours of legend {count}": links})


def _bars(container: Any) -> Any:
    return getattr(container, "patches", ())


def _colour_keys(colours: Any) -> Any:
    return np.rint(np.asarray(colours) * 255) @ [65536, 256, 1]


def _legend_colour(handle: Any) -> Any:
    if isinstance(handle, Line2D):
        colour = handle.get_markerfacecolor() if handle.get_linestyle() == "None" else "none"
    else:
        colour = getattr(handle, "_facecolor", getattr(handle, "_facecolors", "none"))
    return next(iter(_colour_keys(to_rgba_array(colour)[:, :3])), None)


def _merged(run: list[Series]) -> Series:
    first = run[0]
    for name, column in first.columns.items() if len(run) > 1 else ():
        parts: list[Any] = [series.columns[name] for series in run]
        is_text = isinstance(column, list)
        first.columns[name] = [t for p in parts for t in p] if is_text else np.concatenate(parts)
    return first
