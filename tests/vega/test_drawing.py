"""Vega-Lite, drawn in the embedded JavaScript engine."""

from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import altair as alt
import pandas as pd
import pytest

from ubunye_core import vega
from ubunye_core.vega import DrawingError, vegalite_to_svg

DAYS = pd.DataFrame({"day": pd.date_range("2026-03-01", periods=6), "n": [3, 1, 4, 1, 5, 9]})
BASE = alt.Chart(DAYS.assign(shop=list("aabbcc"), link="page.html"))
DOTS = BASE.mark_point().encode(x="day", y="n")


def drawn(chart):
    return ElementTree.fromstring(vegalite_to_svg(chart.to_dict()))


def marks(svg):
    groups = (group for group in svg.iter() if "role-mark" in group.get("class", ""))
    return [mark for group in groups for mark in group]


def bars(*labels, **axis):
    frame = pd.DataFrame({"label": labels, "n": 1})
    return alt.Chart(frame).mark_bar().encode(alt.Y("label").axis(title=None, **axis), x="n")


@pytest.mark.parametrize(
    ("chart", "count"),
    [
        (DOTS, 6),
        (BASE.mark_arc().encode(theta="sum(n)", color="shop"), 3),
        (DOTS.transform_filter(alt.datum.n > 3).facet("shop"), 3),
        (DOTS.transform_regression("day", "n").mark_line(), 1),
        (DOTS.add_params(alt.param(value=1, bind=alt.binding_range(min=0, max=2))).interactive(), 6),
        (DOTS.encode(href="link"), 6),
        (BASE.mark_image(width=9, height=9).encode(x="day", url="link"), 6),
    ],
)  # fmt: skip
def test_a_chart_has_a_mark_for_each_thing_that_it_shows(chart, count):
    assert len(marks(drawn(chart))) == count


def test_an_animated_chart_shows_its_first_frame():
    frame = {"name": "frame", "select": {"type": "point", "fields": ["shop"], "on": "timer"}}
    spec = DOTS.to_dict() | {"params": [frame], "transform": [{"filter": {"param": "frame"}}]}
    spec["encoding"]["time"] = {"field": "shop", "type": "ordinal"}
    assert len(marks(ElementTree.fromstring(vegalite_to_svg(spec)))) == 2


@pytest.mark.parametrize(("letter", "ems"), [("i", 0.222), ("n", 0.556), ("W", 0.944), ("東", 1)])
def test_a_label_gets_the_room_that_it_takes_in_helvetica(letter, ems):
    short, long = (int(drawn(bars(letter * n, labelFontSize=10)).get("width")) for n in (5, 15))
    assert long - short == pytest.approx(ems * 100, abs=2)


@pytest.mark.parametrize("start", ["", "i"])
def test_a_long_label_is_cut_to_its_limit_even_inside_an_emoji(start):
    long, short = (drawn(bars(label, labelLimit=60)) for label in (start + "😀" * 40, ""))
    assert any(text.endswith("…") for text in long.itertext())
    assert int(long.get("width")) - int(short.get("width")) <= 60


def test_text_stays_text():
    label = '"><script>alert(1)</script>'
    assert label in drawn(bars(label)).itertext()


def test_data_at_an_address_is_not_read(project):
    DAYS.to_json(project / "days.json", orient="records", date_format="iso")
    with pytest.raises(DrawingError, match="its data is at an address"):
        drawn(alt.Chart((project / "days.json").as_uri()).mark_point().encode(x="n:Q"))


def test_a_fault_in_a_chart_is_an_error_and_not_a_blank_picture():
    with pytest.raises(DrawingError, match="TypeError"):
        drawn(DOTS.transform_calculate(n="datum.absent.part"))
    with pytest.raises(DrawingError, match="Invalid specification"):
        vegalite_to_svg({})


@pytest.mark.parametrize(("limit", "value"), [("_MOST_SECONDS", 0.5), ("_MOST_BYTES", 32 << 20)])
def test_endless_work_is_stopped(monkeypatch, limit, value):
    monkeypatch.setattr(vega, limit, value)
    with pytest.raises(DrawingError):
        drawn(alt.Chart(alt.sequence(0, 1e12)).mark_point().encode(x="data:Q"))


def test_threads_can_draw_at_once():
    specs = [bars(f"label {n}").to_dict() for n in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(vegalite_to_svg, specs)) == list(map(vegalite_to_svg, specs))
