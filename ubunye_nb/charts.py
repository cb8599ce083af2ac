"""Altair charts, and drawing them with no browser and no network."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import altair as alt
import vl_convert
from altair.utils.schemapi import debug_mode

from ubunye_core.analysis.evolution import code_versions
from ubunye_core.diffing.distributions import Distribution
from ubunye_core.errors import counted
from ubunye_core.receipt import Receipt
from ubunye_core.store.history import History
from ubunye_nb.views import formats
from ubunye_nb.views.document import printable
from ubunye_nb.views.timings import KINDS, OTHER, waterfall

MOST_RUNS = 200

_WIDTH, _MOST_OUTPUTS = 520, 6
# As in styles/trace.css.
_BLUE, _VIOLET, _TEAL, _ORANGE, _GREY = "#4c8ed9", "#8b6fd6", "#2aa198", "#e08a2e", "#999999"
_RED = "#e5484d"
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
_ROWS_AXIS = alt.Axis(
    title="rows",
    labelExpr="datum.value % 1 ? '' : format(datum.value, datum.value < 1e5 ? ',' : '~s')",
    tickCount=4,
    tickMinStep=1,
)


def as_svg(chart: alt.TopLevelMixin) -> str:
    spec = chart.to_dict(validate=False) | {"config": _THEME}
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])


# Altair would check each part against its schema as it is made, which is most of the time.
@debug_mode(False)
def timings_chart(run: Receipt, history: History) -> alt.VConcatChart:
    at = next(number for number, other in enumerate(history.runs) if other.run_id == run.run_id)
    first = max(min(at - MOST_RUNS // 2, len(history.runs) - MOST_RUNS), 0)
    runs = dict(list(enumerate(history.runs, 1))[first : first + MOST_RUNS])
    marks = _code_changes(history, runs)
    chart = alt.vconcat(
        _waterfall(run),
        alt.layer(*marks, _durations(runs, run), title="Duration of each run", height=130),
        alt.layer(*marks, _row_counts(runs), title="Rows in each output", height=130),
        spacing=24,
    )
    resolved: alt.VConcatChart = chart.resolve_scale(color="independent", shape="independent")
    return resolved


@debug_mode(False)
def distribution_chart(found: Distribution) -> Any:
    """Before is hollow and after is solid, so that colour is not needed to tell them apart."""
    sides, is_ranged = ["before", "after"], found.scale != "category"
    data = []
    for number, one in enumerate(found.bins):
        low, step = one.low or 0, (one.high or 0) / 2 - (one.low or 0) / 2
        data += [
            {
                "bin": f"{number} {printable(one.label)}",
                "side": side,
                "rows": rows,
                "from": low + step * half,
                "to": low + step * (half + 1),
                "about": f"{side}: {printable(one.label)} {counted(rows, 'row')}".replace(
                    "  ", " "
                ),
            }
            for half, (side, rows) in enumerate(zip(sides, (one.before, one.after), strict=True))
        ]
    outside = found.outside
    note = f"{outside.label}: {outside.before:,} → {outside.after:,}" if outside else ""
    title = alt.Title(printable(found.column), subtitle=note, limit=340)
    legend = alt.Legend(title=None, orient="top", symbolType="square")
    chart = (
        _chart(data, title=title, width=300)
        .mark_bar(strokeWidth=1)
        .encode(
            fill=alt.Fill("side:N", legend=legend).scale(domain=sides, range=["#8882", _BLUE]),
            stroke=alt.Stroke("side:N", legend=legend).scale(domain=sides, range=[_GREY, _BLUE]),
            description="about:N",
        )
    )
    if is_ranged:
        is_time = found.scale == "time"
        x = alt.X(field="from", type="temporal" if is_time else "quantitative", title=None)
        scale = alt.Scale(type="utc") if is_time else alt.Scale(zero=False, nice=False)
        return chart.properties(height=120).encode(
            x=x.scale(scale).axis(grid=False, tickCount=5),
            x2=alt.X2(field="to"),
            y=alt.Y("rows:Q", axis=_ROWS_AXIS, stack=None),
            y2=alt.datum(0),
        )
    return chart.properties(height=22 * len(found.bins), width=220).encode(
        y=alt.Y("bin:N", sort=None, axis=_numbered_labels(130)),
        yOffset=alt.YOffset("side:N", sort=sides),
        x=alt.X("rows:Q", axis=_ROWS_AXIS),
    )


def _chart(rows: Sequence[Mapping[str, object]], **properties: Any) -> alt.Chart:
    return alt.Chart({"values": rows}, **{"width": _WIDTH, **properties})


def _numbered_labels(limit: int) -> alt.Axis:
    """Two rows may have one label, so each starts with a number, which is not shown."""
    shown = "slice(datum.label, indexof(datum.label, ' ') + 1)"
    return alt.Axis(title=None, labelExpr=shown, labelLimit=limit, ticks=False, labelPadding=6)


def _time_unit(longest: float) -> tuple[str, float]:
    return ("ms", 1000) if longest < 2 else ("seconds", 1)


def _waterfall(run: Receipt) -> alt.LayerChart:
    bars = waterfall(run)
    unit, factor = _time_unit(run.duration_sec or 0)
    data = [
        asdict(bar)
        | {
            "step": f"{number} {printable(bar.label)}",
            "from": bar.start * factor,
            "to": (bar.start + bar.seconds) * factor,
            "took": formats.duration(bar.seconds),
            "about": f"{printable(bar.label)}: {formats.duration(bar.seconds)}",
        }
        for number, bar in enumerate(bars)
    ]
    steps = _chart(data, height=20 * max(len(bars), 1)).encode(
        y=alt.Y("step:N", sort=None, axis=_numbered_labels(150))
    )
    colours = alt.Scale(domain=[*KINDS, OTHER], range=[_BLUE, _VIOLET, _TEAL, _ORANGE, _GREY])
    drawn = steps.mark_bar(cornerRadius=2, height=11).encode(
        x=alt.X("from:Q", title=unit).axis(tickCount=6),
        x2=alt.X2(field="to"),
        color=alt.Color("kind:N", scale=colours, title=None),
        description="about:N",
    )
    took = steps.mark_text(align="left", dx=5, fontSize=10, aria=False).encode(
        x="to:Q", text="took:N"
    )
    return alt.LayerChart(layer=[drawn, took], title=f"Run {run.short_id}, step by step")


def _run_axis(runs: Mapping[int, Receipt]) -> alt.X:
    extent = alt.Scale(domain=[min(runs) - 0.5, max(runs) + 0.5], nice=False, zero=False)
    ticks = list(runs)[:: len(runs) // 12 + 1]
    return alt.X("run:Q", scale=extent, title="run").axis(values=ticks, format="d", grid=False)


def _durations(runs: Mapping[int, Receipt], chosen: Receipt) -> alt.LayerChart:
    unit, factor = _time_unit(max(run.duration_sec or 0 for run in runs.values()))
    data = [
        {
            "run": number,
            "run_id": run.run_id,
            "took": (run.duration_sec or 0) * factor,
            "outcome": "succeeded" if run.status == "success" else "did not succeed",
            "size": 130 if run.run_id == chosen.run_id else 40,
            "about": f"{run.short_id}, {formats.started(run)}: {run.status}, "
            + formats.duration(run.duration_sec),
        }
        for number, run in runs.items()
    ]
    outcomes = ["succeeded", "did not succeed"]
    base = _chart(data).encode(x=_run_axis(runs), y=alt.Y("took:Q", title=unit).axis(tickCount=4))
    joined = base.mark_line(color=_BLUE, aria=False).transform_filter(
        alt.datum.outcome == outcomes[0]
    )
    points = base.mark_point(filled=True, opacity=1).encode(
        color=alt.Color("outcome:N", title=None).scale(domain=outcomes, range=[_BLUE, _RED]),
        shape=alt.Shape("outcome:N", title=None).scale(
            domain=outcomes, range=["circle", "triangle-down"]
        ),
        size=alt.Size("size:Q", scale=None),
        description="about:N",
    )
    return alt.LayerChart(layer=[joined, points])


def _row_counts(runs: Mapping[int, Receipt]) -> alt.LayerChart:
    made = [(n, o) for n, run in runs.items() for o in run.outputs if o.row_count is not None]
    newest = sorted(made, key=lambda pair: (-pair[0], pair[1].intermediate))
    names = list(dict.fromkeys(output.name for _, output in newest))[:_MOST_OUTPUTS]
    data = [
        {
            "run": number,
            "output": printable(output.name),
            "rows": output.row_count,
            "about": f"{printable(output.name)}, run {number}: {formats.rows(output)}",
        }
        for number, output in made
        if output.name in names
    ]
    legend = alt.Legend(title=None, labelLimit=110)
    colours = alt.Scale(range=[_TEAL, _VIOLET, _ORANGE, _BLUE, _RED, _GREY])
    base = _chart(data).encode(x=_run_axis(runs), y=alt.Y("rows:Q", axis=_ROWS_AXIS))
    # As a stroke, so that the points alone make the legend, with both colour and shape.
    lines = base.mark_line(aria=False).encode(alt.Stroke("output:N", legend=None, scale=colours))
    points = base.mark_point(filled=True, opacity=1, size=40).encode(
        color=alt.Color("output:N", legend=legend, scale=colours),
        shape=alt.Shape("output:N", legend=legend),
        description="about:N",
    )
    return alt.LayerChart(layer=[lines, points])


def _code_changes(history: History, runs: Mapping[int, Receipt]) -> list[alt.Chart]:
    starts = {version.runs[0].run_id: version.number for version in code_versions(history)[1:]}
    data = [
        {"run": number - 0.5, "about": f"code {starts[run.run_id]}"}
        for number, run in runs.items()
        if run.run_id in starts
    ]
    marks = _chart(data).encode(x=_run_axis(runs))
    rules = marks.mark_rule(color=_GREY, strokeDash=[4, 3]).encode(description="about:N")
    labels = marks.mark_text(baseline="bottom", dy=-2, y=0, fontSize=10, aria=False)
    # More labels than this would overlap. The rules still tell on hover.
    return [rules, labels.encode(text="about:N")] if len(data) <= 10 else [rules]
