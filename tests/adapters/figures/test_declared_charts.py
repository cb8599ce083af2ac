import altair as alt
import numpy as np
import pandas as pd
import plotly.express as px
import plotly.graph_objects as go
import plotly.io as pio
import polars as pl
import pytest

from ubunye_core.plugins.registry import fingerprint


def data(v=2):
    days = pd.date_range("2024", periods=3)
    return pd.DataFrame({"day": days, "size": [1, v, 4], "who": ["ann", "bo", None], "n": 1.5})


def chart(v=2):
    return alt.Chart(data(v)).mark_bar().encode(x="who", y="sum(size)")


def brushed(v):
    brush = alt.selection_interval()
    dots = alt.Chart(data()).mark_point().encode(x="day", y="size").add_params(brush)
    return (
        dots | chart().transform_filter(brush).transform_filter(alt.datum.size > v)
    ).interactive()


CHARTS = {
    "line": lambda v: px.line(data(v), x="day", y="size"),
    "bars": lambda v: px.bar(data(v), x="who", y="size", color="who", facet_col="n"),
    "sizes": lambda v: px.scatter(data(v), x="n", y="n", size="size"),
    "mapped": lambda v: px.scatter(data(v), x="n", y="n", color="size"),
    "colours": lambda v: go.Figure(go.Bar(y=[1, 2, 3], marker_color=["red", *["red", "tan"][v - 2 :], "tan"][:3])),
    "bins": lambda v: go.Figure(go.Histogram(x=[1, 5], xbins={"size": v})),
    "heat": lambda v: px.imshow(np.eye(2) * v),
    "pie": lambda v: px.pie(data(v), values="size", names="who"),
    "title": lambda v: px.line(y=[1, 2], title=str(v)),
    "range": lambda v: px.line(y=[1, 2], range_y=[0, v]),
    "level": lambda v: px.line(y=[1, 2]).add_hline(v, annotation_text="goal"),
    "table": lambda v: go.Figure(go.Table(cells={"values": [["a", "b"], [1, v]]})),
    "dimensions": lambda v: px.parallel_coordinates(data(v), dimensions=["size", "n"]),
    "frames": lambda v: px.bar(data(v), y="size", animation_frame="day"),
    "altair": chart,
    "altair polars": lambda v: alt.Chart(pl.DataFrame({"a": [1, v]})).mark_tick().encode(x="a"),
    "altair aggregate": lambda v: chart().encode(y="mean(size)" if v == 2 else "max(size)"),
    "altair sort": lambda v: chart().encode(alt.X("who").sort("-y" if v == 2 else "y")),
    "altair order": lambda v: alt.Chart(data()[:: 2 * v - 5]).mark_bar().encode(alt.X("who", sort=None)),
    "altair title": lambda v: chart().properties(title=str(v)),
    "altair axis": lambda v: chart().encode(alt.X("who", axis=alt.Axis(title=str(v)))),
    "altair domain": lambda v: chart().encode(alt.Y("size").scale(domain=[0, v])),
    "altair layers": lambda v: ((bars := chart()) + bars.mark_rule().encode(y=alt.datum(v))).facet("n"),
    "altair expression": lambda v: alt.Chart(data(v)).transform_calculate(k="datum.size*2").mark_tick().encode(x="k:Q"),
    "altair values": lambda v: alt.Chart(alt.Data(values=[{"width": v}])).mark_tick().encode(x="width:Q"),
    "altair tooltips": lambda v: chart().encode(tooltip=["who", "day" if v == 2 else "n"]),
    "altair selection": brushed,
}  # fmt: skip


@pytest.mark.parametrize("name", CHARTS)
def test_the_digest_follows_the_data_and_survives_showing_and_keeping(name, digest, keep):
    first = digest(made := CHARTS[name](2))
    made.to_json()
    assert digest(made) == digest(CHARTS[name](2)) == digest(keep(made).restore()) == first
    assert digest(CHARTS[name](3)) != first


def test_plotly_style_and_storage_do_not_count(digest):
    plain = px.scatter(data(), x="size", y="n", title="a")
    styled = px.scatter(
        data()[::-1].astype({"size": "float32"}),
        x="size",
        y="n",
        title="a",
        template="plotly_dark",
        width=300,
        render_mode="webgl",
    )
    styled.update_layout(font_size=20, title_x=0.5, legend_x=0, margin={"t": 9}, plot_bgcolor="red")
    styled.update_traces(marker={"size": 12, "color": "red", "opacity": 0.5})
    assert digest(plain) == digest(styled) == digest(pio.from_json(plain.to_json()))


def test_altair_style_spelling_and_unused_columns_do_not_count(digest):
    other = alt.Chart(data()[::-1].assign(n=9)).mark_bar(color="red", opacity=0.5)
    other = other.encode(
        alt.X("who:N").axis(labelAngle=0), alt.Y(field="size", aggregate="sum", type="quantitative")
    )
    assert digest(other.properties(width=90).configure_axis(grid=False)) == digest(chart())


def test_being_made_part_of_another_chart_does_not_change_a_chart(digest):
    first = digest(bars := chart().interactive())
    assert digest((bars + bars) | bars) != first == digest(bars)


def test_the_names_that_altair_numbers_do_not_count(digest):
    def selected(name):
        brush = alt.selection_interval(name=name)
        return digest(chart().add_params(brush).transform_filter(brush))

    assert selected("param_1") == selected("param_12")


def test_altairs_data_transformer_is_not_run_and_nor_is_a_query(digest, keep, project):
    before = set(project.iterdir())
    with alt.data_transformers.enable("json"):
        keep(large := alt.Chart(pd.DataFrame({"a": range(6000)})).mark_tick().encode(x="a"))
        assert digest(large)
    assert set(project.iterdir()) == before
    lazy = alt.Chart(pl.LazyFrame({"a": [1]})).mark_tick().encode(x="a:Q")
    assert fingerprint(lazy).error == "its data is a query that has not been run"


@pytest.mark.parametrize(
    "name", ["line", "bars", "heat", "pie", "bins", "altair", "altair selection"]
)
def test_a_kept_chart_is_drawn_from_its_data(name, keep):
    assert "role-mark" in keep(CHARTS[name](2)).restore()._repr_mimebundle_()["image/svg+xml"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("line", "1 of 3 points"),
        ("heat", "2 of 4 points"),
        ("title", "title or labels"),
        ("altair", "1 of 3 points"),
        ("altair sort", "axes or settings"),
    ],
)
def test_a_change_is_put_into_words(name, words, explain):
    assert explain(CHARTS[name](2), CHARTS[name](3)).none == words
