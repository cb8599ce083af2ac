"""One run step by step, and durations and row counts over runs."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode

from ubunye_core.compare.evolution import code_versions
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.history import History
from ubunye_nb.ui.charts.drawing import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    ROWS_AXIS,
    TEAL,
    VIOLET,
    chart_of,
    note,
    numbered_labels,
)
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import printable
from ubunye_nb.ui.documents.figures import Bar
from ubunye_nb.ui.documents.outputs import extent
from ubunye_nb.ui.documents.timings import KINDS, OTHER, waterfall

_MAX_RUNS, _MAX_OUTPUTS = 200, 6


# Altair would check each part against its schema as it is made, which is most of the time.
@debug_mode(False)
def timings_chart(run: Receipt, history: History) -> alt.VConcatChart:
    at = [entry.run_id for entry in history.runs.entries].index(run.run_id)
    first = max(min(at - _MAX_RUNS // 2, len(history.runs) - _MAX_RUNS), 0)
    runs = dict(enumerate(history.runs[first : first + _MAX_RUNS], first + 1))
    changes = _code_changes(history, runs)
    # An empty chart tells nothing, and some releases of Vega draw it over the others.
    charts: list[Any] = []
    if bars := waterfall(run):
        charts.append(_waterfall(run, bars))
    if any(one.duration_sec is not None for one in runs.values()):
        durations = _durations(runs, run)
        charts.append(alt.layer(*changes, durations, title="Duration of each run", height=130))
    if any(output.row_count is not None for one in runs.values() for output in one.outputs):
        rows = _row_counts(runs)
        charts.append(alt.layer(*changes, rows, title="Rows in each output", height=130))
    chart = alt.vconcat(*charts or [note("No run has ended, so none was timed.")], spacing=24)
    resolved: alt.VConcatChart = chart.resolve_scale(color="independent", shape="independent")
    return resolved


def _time_unit(longest: float) -> tuple[str, float]:
    return ("ms", 1000) if longest < 2 else ("seconds", 1)


def _waterfall(run: Receipt, bars: Sequence[Bar]) -> alt.LayerChart:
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
    steps = chart_of(data, height=20 * len(bars)).encode(
        y=alt.Y("step:N", sort=None, axis=numbered_labels(150))
    )
    colours = alt.Scale(domain=[*KINDS, OTHER], range=[BLUE, VIOLET, TEAL, ORANGE, GREY])
    # The last bar's label needs room before the legend.
    span = alt.Scale(domainMax=(bars[-1].start + bars[-1].seconds) * factor * 1.13, nice=False)
    drawn = steps.mark_bar(cornerRadius=2, height=11).encode(
        x=alt.X("from:Q", title=unit, scale=span).axis(tickCount=6),
        x2=alt.X2(field="to"),
        color=alt.Color("kind:N", scale=colours, title=None),
        description="about:N",
    )
    text = steps.mark_text(align="left", dx=5, fontSize=10, aria=False)
    took = text.encode(x="to:Q", text="took:N")
    return alt.LayerChart(layer=[drawn, took], title=f"Run {run.short_id}, step by step")


def _run_axis(runs: Mapping[int, Receipt]) -> alt.X:
    span = alt.Scale(domain=[min(runs) - 0.5, max(runs) + 0.5], nice=False, zero=False)
    ticks = list(runs)[:: len(runs) // 12 + 1]
    return alt.X("run:Q", scale=span, title="run").axis(values=ticks, format="d", grid=False)


def _durations(runs: Mapping[int, Receipt], chosen: Receipt) -> alt.LayerChart:
    unit, factor = _time_unit(max(run.duration_sec or 0 for run in runs.values()))
    data = [
        {
            "run": number,
            "run_id": run.run_id,
            "took": run.duration_sec * factor,
            "outcome": "succeeded" if run.status == "success" else "did not succeed",
            "size": 130 if run.run_id == chosen.run_id else 40,
            "about": f"{run.short_id}, {formats.instant(run.started)}: {run.status}, "
            + formats.duration(run.duration_sec),
        }
        for number, run in runs.items()
        if run.duration_sec is not None
    ]
    outcomes, shapes = ["succeeded", "did not succeed"], ["circle", "triangle-down"]
    base = chart_of(data).encode(x=_run_axis(runs), y=alt.Y("took:Q", title=unit).axis(tickCount=4))
    line = base.mark_line(color=BLUE, aria=False).transform_filter(alt.datum.outcome == outcomes[0])
    points = base.mark_point(filled=True, opacity=1).encode(
        color=alt.Color("outcome:N", title=None).scale(domain=outcomes, range=[BLUE, RED]),
        shape=alt.Shape("outcome:N", title=None).scale(domain=outcomes, range=shapes),
        size=alt.Size("size:Q", scale=None),
        description="about:N",
    )
    return alt.LayerChart(layer=[line, points])


def _row_counts(runs: Mapping[int, Receipt]) -> alt.LayerChart:
    outputs = [(n, o) for n, run in runs.items() for o in run.outputs if o.row_count is not None]
    newest = sorted(outputs, key=lambda pair: (-pair[0], pair[1].intermediate))
    names = list(dict.fromkeys(output.name for _, output in newest))[:_MAX_OUTPUTS]
    data = [
        {
            "run": number,
            "output": printable(output.name),
            "rows": output.row_count,
            "about": f"{printable(output.name)}, run {number}: {extent(output)}",
        }
        for number, output in outputs
        if output.name in names
    ]
    legend = alt.Legend(title=None, labelLimit=110)
    colours = alt.Scale(range=[TEAL, VIOLET, ORANGE, BLUE, RED, GREY])
    base = chart_of(data).encode(x=_run_axis(runs), y=alt.Y("rows:Q", axis=ROWS_AXIS))
    # As a stroke, so that the points alone make the legend, with both colour and shape.
    lines = base.mark_line(aria=False).encode(alt.Stroke("output:N", legend=None, scale=colours))
    points = base.mark_point(filled=True, opacity=1, size=40).encode(
        color=alt.Color("output:N", legend=legend, scale=colours),
        shape=alt.Shape("output:N", legend=legend),
        description="about:N",
    )
    return alt.LayerChart(layer=[lines, points])


def _code_changes(history: History, runs: Mapping[int, Receipt]) -> list[alt.Chart]:
    starts = {version.run_ids[0]: version.number for version in code_versions(history)[1:]}
    data = [
        {"run": number - 0.5, "about": f"code {starts[run.run_id]}"}
        for number, run in runs.items()
        if run.run_id in starts
    ]
    base = chart_of(data).encode(x=_run_axis(runs))
    rules = base.mark_rule(color=GREY, strokeDash=[4, 3]).encode(description="about:N")
    labels = base.mark_text(baseline="bottom", dy=-2, y=0, fontSize=10, aria=False)
    # More labels than this would overlap. The rules still show theirs on hover.
    return [rules, labels.encode(text="about:N")] if len(data) <= 10 else [rules]
