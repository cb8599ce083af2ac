"""A column's values, before and after."""

from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from ubunye_core.compare.distributions import Bin, Distribution
from ubunye_core.model.errors import counted
from ubunye_nb.ui.charts.drawing import BLUE, GREY, ROWS_AXIS, chart_of, numbered_labels
from ubunye_nb.ui.documents.document import printable

_BARS_WIDTH = 180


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
                "bin": _key(number, bucket),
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
    note = f"{outside.label}: {_moved(outside)}" if outside else ""
    title = alt.Title(printable(dist.column), subtitle=note, limit=340)
    legend = alt.Legend(title=None, orient="top", symbolType="square")
    bars = (
        chart_of(data, width=300)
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
        return bars.properties(title=title, height=120).encode(
            x=x.scale(scale).axis(grid=False, tickCount=5),
            x2=alt.X2(field="to"),
            y=alt.Y("rows:Q", axis=ROWS_AXIS, stack=None),
            y2=alt.datum(0),
        )
    y = alt.Y("bin:N", sort=None, axis=numbered_labels(130))
    bars = bars.properties(width=_BARS_WIDTH).encode(
        y=y, yOffset=alt.YOffset("side:N", sort=sides), x=alt.X("rows:Q", axis=ROWS_AXIS)
    )
    return alt.layer(bars, _counts(dist).encode(y=y), title=title, height=22 * len(dist.bins))


def _counts(dist: Distribution) -> Any:
    """Write out each category's counts: beside a bar of thousands, one row cannot be seen."""
    data = [
        {"bin": _key(number, bucket), "counts": _moved(bucket)}
        for number, bucket in enumerate(dist.bins)
    ]
    beside = chart_of(data, width=_BARS_WIDTH)
    return beside.mark_text(align="left", x=_BARS_WIDTH + 8, aria=False).encode(text="counts:N")


def _key(number: int, bucket: Bin) -> str:
    return f"{number} {printable(bucket.label)}"


def _moved(bucket: Bin) -> str:
    is_same = bucket.before == bucket.after
    return f"{bucket.after:,}" if is_same else f"{bucket.before:,} → {bucket.after:,}"
