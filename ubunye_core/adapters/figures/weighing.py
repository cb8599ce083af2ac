"""A figure as content that can be weighed."""

from functools import partial

import numpy as np

from ubunye_core.adapters.arrays.weighing import ArrayBlock
from ubunye_core.adapters.figures.plotted import Plotted, Series
from ubunye_core.compare.contents import Labelled


def comparable(plotted: Plotted) -> Labelled:
    parts = {
        "series": list(map(_series, plotted.series)),
        "labels": plotted.labels,
        "axes": plotted.axes,
    }
    return Labelled("figure", parts, is_ordered=False, has_public_names=True)


def _series(series: Series) -> Labelled:
    columns = {name: ArrayBlock(partial(np.asarray, c)) for name, c in series.columns.items()}
    parts = {"points": columns, "settings": series.settings}
    return Labelled((series.kind, series.panel), parts, has_public_names=True)
