"""What a figure plots, in the same terms for every library, and its digest."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128_hexdigest

from ubunye_core.model.digests import digest
from ubunye_core.model.errors import counted

# Numbers, or texts. The first axis counts the points.
Column = NDArray[Any] | list[str]
Columns = dict[str, Column]
# The column that tells which items share a colour.
COLOUR = "colour"
# A density or a fit is computed at this many points. Its last bits differ between releases.
_CURVES, _CURVE_POINTS = ("line", "shapes", "contours"), range(50, 100_000)


@dataclass
class Series:
    """A line, a set of bars, an image or the like."""

    kind: str
    columns: Columns
    # JSON for whatever else decides what it shows, such as an image's extent.
    settings: dict[str, Any] = field(default_factory=dict)
    # Which of the figure's panels has it, counted from 0.
    panel: int = 0
    # Whether the reader can see in which order the points were given.
    is_ordered: bool = True

    @property
    def points(self) -> int:
        return max(map(len, self.columns.values()), default=0)

    def sort(self) -> None:
        """Put the points in one fixed order. Colours only break ties."""
        whole = {name: c for name, c in sorted(self.columns.items()) if len(c) == self.points}
        keys = [np.asarray(c) for name, c in whole.items() if name != COLOUR]
        keys += [np.asarray(whole[COLOUR])] if COLOUR in whole else []
        if self.points > 1:
            flat = [part for key in keys for part in key.reshape(self.points, -1).T]
            order = np.lexsort(flat[::-1])
            for name, c in whole.items():
                self.columns[name] = [c[i] for i in order] if isinstance(c, list) else c[order]

    def content(self) -> object:
        is_curve = self.kind in _CURVES and self.points in _CURVE_POINTS
        columns = {name: _column_content(c, is_curve) for name, c in self.columns.items()}
        return [self.kind, self.panel, columns, self.settings]


@dataclass
class Plotted:
    series: list[Series] = field(default_factory=list)
    # Titles, axis labels, legends and the names of categories, by where they are.
    labels: dict[str, Any] = field(default_factory=dict)
    # Limits, scales and how the data is arranged.
    axes: dict[str, Any] = field(default_factory=dict)
    # Gives a Vega-Lite chart that draws it, if the library has one. That is kept, and not hashed.
    chart: Callable[[], dict[str, Any] | None] = lambda: None

    def digest(self) -> str:
        return digest([[series.content() for series in self.series], self.labels, self.axes])

    def about(self) -> str:
        if not self.series:
            return "nothing plotted"
        points = sum(series.points for series in self.series)
        return f"{len(self.series):,} series, {counted(points, 'point')}"


def numbers(values: Any) -> NDArray[np.float64]:
    """Return a copy as floats, with one spelling of zero, and of what is missing or masked."""
    found = np.array(values, dtype=np.float64, ndmin=1, order="C")
    if np.ma.is_masked(values):
        found[np.ma.getmaskarray(values).reshape(found.shape)] = np.nan
    found[np.isnan(found)] = np.nan
    found += 0.0
    return found


def xyz(points: Any) -> Columns:
    """Return a column for each coordinate."""
    points = numbers(points)
    points = points.reshape(-1, points.shape[-1]) if points.size else np.empty((0, 2))
    return dict(zip("xyz", points.T, strict=False))


def listed_numbers(values: Any) -> list[str]:
    """Return a few numbers as text, since JSON has no NaN."""
    return list(map(repr, numbers(values).ravel().tolist()))


def groups(items: Iterable[Hashable], seen: dict[Any, int] | None = None) -> NDArray[np.float64]:
    """Number the items by first appearance: this tells which are alike, and not what they are."""
    seen = {} if seen is None else seen
    return numbers([seen.setdefault(item, len(seen)) for item in items])


def _rounded(values: NDArray[Any]) -> NDArray[np.float64]:
    """Round to a billionth of each value, or of the values' range if that is finer."""
    known = values[np.isfinite(values)]
    with np.errstate(over="ignore"):
        if not (known.size and 0 < (span := np.ptp(known)) < np.inf):
            return values
    step = np.minimum(np.frexp(values)[1], np.frexp(span)[1]) - 30
    return numbers(np.ldexp(np.rint(np.ldexp(values, -step)), step))


def _column_content(column: Column, is_curve: bool) -> object:
    if isinstance(column, list):
        return column
    column = _rounded(column) if is_curve else column
    return [column.shape, xxh3_128_hexdigest(np.ascontiguousarray(column).ravel().view("u1").data)]
