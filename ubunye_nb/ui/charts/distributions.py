"""A column's values, before and after."""

from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from ubunye_core.compare.distributions import Distribution
from ubunye_core.model.errors import counted
from ubunye_nb.ui.charts.drawing import BLUE, GREY, ROWS_AXIS, chart_of, numbered_labels
from ubunye_nb.ui.documents.document import printable


@debug_mode(False)
def distribution_chart(dist: Distribution) -> Any:
    """Chart before as hollow bars and after as solid ones, so that colour is not needed."""
    sides, is_ranged = ["before", "after"], dist.scale != "category"
    data = []
    for number, bucket in enumerate(dist.bins):
        low, step = bucket.low or 0, (bucket.high or 0) / 2 - (bucket.low or 0) / 2
        label = bucket.label and f"{printable(bucket.label)} "
        data += [
            {
                "bin": f"{number} {printable(bucket.label)}",
                "side": side,
                "rows": rows,
                "from": low + step * half,
                "to": low + step * (half + 1),
                "about": f"{side}: {label}{counted(rows, 'row')}",
            }
            for half, (side, rows) in enumerate(
                zip(sides, (bucket.before, bucket.after), strict=True)
            )
        ]
    outside = dist.outside
    note = f"{outside.label}: {outside.before:,} → {outside.after:,}" if outside else ""
    title = alt.Title(printable(dist.column), subtitle=note, limit=340)
    legend = alt.Legend(title=None, orient="top", symbolType="square")
    chart = (
        chart_of(data, title=title, width=300)
        .mark_bar(strokeWidth=1)
        .encode(
            fill=alt.Fill("side:N", legend=legend).scale(domain=sides, range=["#8882", BLUE]),
            stroke=alt.Stroke("side:N", legend=legend).scale(domain=sides, range=[GREY, BLUE]),
            description="about:N",
        )
    )
    if is_ranged:
        is_time = dist.scale == "time"
        x = alt.X(field="from", type="temporal" if is_time else "quantitative", title=None)
        scale = alt.Scale(type="utc") if is_time else alt.Scale(zero=False, nice=False)
        return chart.properties(height=120).encode(
            x=x.scale(scale).axis(grid=False, tickCount=5),
            x2=alt.X2(field="to"),
            y=alt.Y("rows:Q", axis=ROWS_AXIS, stack=None),
            y2=alt.datum(0),
        )
    return chart.properties(height=22 * len(dist.bins), width=220).encode(
        y=alt.Y("bin:N", sort=None, axis=numbered_labels(130)),
        yOffset=alt.YOffset("side:N", sort=sides),
        x=alt.X("rows:Q", axis=ROWS_AXIS),
    )
