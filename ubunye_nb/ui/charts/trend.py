"""Numbers over dates, with their usual range and the days that were unusual."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from statistics import median
from typing import Any, TypedDict

import altair as alt
from altair.utils.schemapi import debug_mode

from ubunye_nb.ui.charts.drawing import BLUE, RED, chart_of, note
from ubunye_nb.ui.documents.document import printable

_DAY_MS = 86_400_000
_BAND, _UNUSUAL = "usual range", "unusual"
# An unusual value stretches the axis by at most this many times the ordinary days' range.
_MOST_STRETCH = 1.5
# About how many labels fit side by side.
_LABELS_ACROSS = 9
_Range = tuple[float, float]


@dataclass(frozen=True)
class Day:
    date: date
    # None leaves a gap.
    value: float | None
    usual: _Range | None = None
    # Why the day is unusual, if it is.
    unusual: str = ""


@dataclass(frozen=True)
class Trend:
    title: str
    days: Sequence[Day]
    # Whether the values are from 0 to 1, to be shown as percentages.
    is_share: bool = False


class _Point(TypedDict):
    time: int
    y: float
    kind: str | None
    shape: str
    label: str
    about: str


@debug_mode(False)
def trend_chart(trends: Sequence[Trend]) -> alt.VConcatChart:
    """Chart each trend that has a value, one under another, over the same dates."""
    trends = [replace(t, days=sorted(map(_finite, t.days), key=lambda d: d.date)) for t in trends]
    trends = [trend for trend in trends if any(day.value is not None for day in trend.days)]
    if not trends:
        return alt.VConcatChart(vconcat=[note("There are no values to chart.")])
    dates = [day.date for trend in trends for day in trend.days]
    period = _time(min(dates)) - _DAY_MS / 2, _time(max(dates)) + _DAY_MS / 2
    height = 150 if len(trends) == 1 else 90
    panels = [_panel(trend, period).properties(height=height) for trend in trends]
    return alt.VConcatChart(vconcat=panels, spacing=16)


def _finite(day: Day) -> Day:
    value = day.value if day.value is not None and math.isfinite(day.value) else None
    usual = day.usual if day.usual and all(map(math.isfinite, day.usual)) else None
    return replace(day, value=value, usual=usual)


def _time(day: date) -> int:
    return (day.toordinal() - date(1970, 1, 1).toordinal()) * _DAY_MS


def _panel(trend: Trend, period: _Range) -> Any:
    low, high = _shown_range(trend)
    days = round((period[1] - period[0]) / _DAY_MS)
    x = alt.X("time:T", title=None, scale=alt.Scale(type="utc", domain=period))
    x = x.axis(
        format="%Y-%m-%d", tickCount=min(days, 5), grid=False, labelFlush=False, labelSeparation=12
    )
    scale = alt.Scale(domain=[low, high], nice=False, zero=False, padding=7)
    axis = alt.Axis(tickCount=4, labelExpr=_tick_label(trend, high - low), minExtent=44)
    y = alt.Y("y:Q", title=None, scale=scale, axis=axis)
    colours = alt.Scale(domain=[_BAND, _UNUSUAL], range=[f"{BLUE}38", RED])
    symbol = alt.ExprRef(f"datum.value === '{_BAND}' ? 'square' : 'diamond'")
    legend = alt.Legend(title=None, symbolStrokeWidth=0, symbolType=symbol)
    fill = alt.Fill("kind:N", scale=colours, legend=legend)

    points = list(_points(trend, (low, high)))
    heights = {point["time"]: point["y"] for point in points}
    line = [{"time": time, "y": heights.get(time)} for time in (_time(d.date) for d in trend.days)]
    unusual = [point for point in points if point["kind"] == _UNUSUAL]
    ordinary = [point for point in points if point["kind"] is None]
    layers = [
        chart_of(list(_band(trend.days, (low, high))))
        .mark_area(aria=False)
        .encode(y2="top:Q", detail="stretch:N", fill=fill, y=y.stack(None)),
        chart_of(line).mark_line(color=BLUE, strokeWidth=1.2, aria=False).encode(y=y),
        chart_of(ordinary)
        .mark_circle(color=BLUE, opacity=1, size=24 if len(points) <= 90 else 7)
        .encode(y=y, description="about:N"),
        chart_of(unusual)
        .mark_point(strokeWidth=0, opacity=1, size=80)
        .encode(y=y, fill=fill, shape=alt.Shape("shape:N", scale=None), description="about:N"),
        chart_of(list(_spaced(unusual, period)))
        .mark_text(align=alt.expr("datum.align"), dx=alt.expr("datum.dx"), fontSize=10, aria=False)
        .encode(y=y, text="label:N"),
    ]
    title = alt.Title(printable(trend.title), limit=520)
    return alt.layer(*(layer.encode(x=x) for layer in layers), title=title)


def _shown_range(trend: Trend) -> _Range:
    """Return the axis's ends, without values or bands that would flatten the ordinary days."""
    values = [day.value for day in trend.days if day.value is not None]
    ordinary = [day.value for day in trend.days if day.value is not None and not day.unusual]
    bands = [day.usual for day in trend.days if day.usual]
    # The typical band: one that rests on a few days can be very wide.
    ordinary += [median(ends) for ends in zip(*bands, strict=True)]
    low, high = min(ordinary or values), max(ordinary or values)
    reach = math.inf if _is_level(low, high) else (high - low) * _MOST_STRETCH
    wanted = [*values, *(end for band in bands for end in band)]
    near = [low, high, *(value for value in wanted if low - reach <= value <= high + reach)]
    low, high = min(near), max(near)
    if not _is_level(low, high):
        # A value that is off the chart is drawn at the edge, clear of the others.
        clear = (high - low) / 3
        return max(min(low, *values), low - clear), min(max(high, *values), high + clear)
    if _is_level(low, 0):
        return low, 0.01 if trend.is_share else 1
    return low - abs(low) / 10, high + abs(high) / 10


def _is_level(low: float, high: float) -> bool:
    """Return whether two numbers are too close to have ticks between them."""
    return math.isclose(low, high, abs_tol=1e-300)


def _within(value: float, shown: _Range) -> float:
    return min(max(value, shown[0]), shown[1])


def _tick_label(trend: Trend, span: float) -> str:
    if trend.is_share:
        return "format(datum.value, '.6~%')"
    # 1.2M is easier to read than 1,200,000, where ticks are far enough apart for it.
    return f"format(datum.value, '{'.9~s' if span >= 1e5 else ',.12~g'}')"


def _label(trend: Trend, value: float) -> str:
    if trend.is_share:
        return f"{value * 100:.3g}%"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def _points(trend: Trend, shown: _Range) -> Iterator[_Point]:
    for day in trend.days:
        if day.value is None:
            continue
        y = _within(day.value, shown)
        label = _label(trend, day.value)
        usual = day.usual and "usually " + " to ".join(_label(trend, end) for end in day.usual)
        remark = f"unusual: {printable(day.unusual)}" if day.unusual else usual
        yield _Point(
            time=_time(day.date),
            y=y,
            kind=_UNUSUAL if day.unusual else None,
            # A triangle points to a value that is off the chart.
            shape="diamond" if y == day.value else f"triangle-{'up' if y < day.value else 'down'}",
            label=label,
            about=", ".join(filter(None, [f"{day.date}: {label}", remark])),
        )


def _band(days: Sequence[Day], shown: _Range) -> Iterator[dict[str, object]]:
    """Yield the band's corners. It is level across each day, and breaks where a day has none."""
    stretch = 0
    for day in days:
        if day.usual is None:
            stretch += 1
            continue
        bottom, top = (_within(end, shown) for end in day.usual)
        corner = {"y": bottom, "top": top, "stretch": stretch, "kind": _BAND}
        for side in (-0.49, 0.49):
            yield corner | {"time": _time(day.date) + side * _DAY_MS}


def _spaced(points: Sequence[_Point], period: _Range) -> Iterator[dict[str, object]]:
    """Yield the points that are off the chart and have room for a label, newest first."""
    room, last = (period[1] - period[0]) / _LABELS_ACROSS, math.inf
    for point in reversed(points):
        if point["shape"] != "diamond" and last - point["time"] >= room:
            last = point["time"]
            align, dx = ("left", 8) if last - period[0] < room else ("right", -8)
            yield {**point, "align": align, "dx": dx}
