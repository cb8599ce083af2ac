"""What charts share, and drawing them with no browser and no network."""

from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt

# Altair uses pandas if it is in `sys.modules`. This waits for a thread that is still importing it.
import pandas  # noqa: F401

from ubunye_core.vega import vegalite_to_svg

_WIDTH = 520
# As in styles/trace.css.
BLUE, VIOLET, TEAL, ORANGE, GREY = "#4c8ed9", "#8b6fd6", "#2aa198", "#e08a2e", "#999999"
RED = "#e5484d"
# Drawn in a page, a chart takes that page's text colour, and so its theme.
_INK = "currentColor"
_TEXT = {"labelColor": _INK, "titleColor": _INK, "labelFontSize": 11, "titleFontWeight": "normal"}
_THEME = {
    "background": "transparent",
    "font": "Helvetica, Arial, sans-serif",
    "view": {"stroke": None},
    "title": {"color": _INK, "subtitleColor": _INK, "anchor": "start", "fontSize": 13},
    "text": {"color": _INK},
    "legend": _TEXT,
    "axis": {**_TEXT, "gridColor": "#8883", "domainColor": "#8888", "tickColor": "#8888"},
}
ROWS_AXIS = alt.Axis(
    title="rows",
    labelExpr="datum.value % 1 ? '' : format(datum.value, datum.value < 1e5 ? ',' : '~s')",
    tickCount=4,
    tickMinStep=1,
)


def as_svg(chart: alt.TopLevelMixin) -> str:
    spec = chart.to_dict(validate=False) | {"config": _THEME}
    return vegalite_to_svg(spec)


def chart_of(rows: Sequence[Mapping[str, object]], **properties: Any) -> alt.Chart:
    return alt.Chart({"values": rows}, **{"width": _WIDTH, **properties})


def note(text: str) -> Any:
    """Return a line of text, to stand where there is nothing to chart."""
    return chart_of([{}], height=16).mark_text(text=text, align="left", x=0, fontSize=12)


def numbered_labels(limit: int) -> alt.Axis:
    """Return an axis that hides each label's leading number, which keeps equal labels apart."""
    shown = "slice(datum.label, indexof(datum.label, ' ') + 1)"
    return alt.Axis(title=None, labelExpr=shown, labelLimit=limit, ticks=False, labelPadding=6)
