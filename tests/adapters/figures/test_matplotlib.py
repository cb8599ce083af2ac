import base64
import gc
import io
import json
import os
import subprocess
import sys
import weakref
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.artist import Artist
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from support.plots import PLOTS, plot

from ubunye_core.plugins.registry import fingerprint

RESTYLED = {"figure.figsize": (9, 3), "font.size": 6, "font.family": "serif", "axes.ymargin": 0.2}


def figure(draw):
    fig, ax = plt.subplots()
    draw(ax)
    return fig


@pytest.mark.parametrize("name", PLOTS)
def test_the_digest_follows_the_data_and_not_the_style_or_the_drawing(name, digest, keep):
    first = digest(plot(name))
    assert digest(plot(name, 3)) != first
    with plt.style.context(["ggplot", RESTYLED]):
        fig = plot(name)
        assert digest(fig) == first
        fig.canvas.draw()
    plt.close(fig)
    assert digest(fig) == digest(keep(fig).restore()) == first


def test_another_process_finds_the_same_digests(digest):
    code = """
import json
from support.plots import PLOTS, plot, plt
from ubunye_core.plugins.registry import fingerprint
print(json.dumps([(fingerprint(plot(name)).data_hash, plt.close())[0] for name in [*PLOTS][::4]]))
"""
    tests = os.pathsep.join(map(str, Path(__file__).parents[2:4]))
    environment = os.environ | {"PYTHONPATH": tests, "MPLBACKEND": "agg", "PYTHONHASHSEED": "7"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert json.loads(printed) == [digest(plot(name)) for name in [*PLOTS][::4]]


def test_any_part_stands_for_its_figure(digest):
    fig, ax = plt.subplots()
    parts = [ax, ax.plot([1, 2])[0], ax.bar([1], [2]), ax.set_title("a"), ax.xaxis]
    assert set(map(digest, parts)) == {digest(fig)}


def test_an_artist_in_no_figure_has_its_own_digest(digest):
    loose = [Patch(label="a"), Patch(label="b"), Line2D([0], [0]), Line2D([0], [1])]
    assert len(set(map(digest, loose))) == 4


def test_the_order_of_scattered_points_and_the_choice_of_colours_do_not_count(digest):
    random = np.random.default_rng(7)
    points, shuffled = random.integers(0, 4, (40, 3)), random.permutation(40)
    points[:, 1] = np.arange(40)
    one = figure(lambda ax: ax.scatter(*points.T[:2], c=np.array([*"rgbk"])[points[:, 2]]))
    points = points[shuffled].astype("float32")
    colours = np.array([*"cmyr"])[points[:, 2].astype(int)]
    assert digest(one) == digest(figure(lambda ax: ax.scatter(*points.T[:2], c=colours)))


def test_the_last_bits_of_a_curve_do_not_count_and_a_small_value_beside_a_huge_one_does(digest):
    def curve(values):
        return digest(figure(lambda ax: ax.plot(values)))

    density, step = np.exp(-np.linspace(0, 9, 100)), np.arange(100) == 50
    assert curve(density) == curve(np.nextafter(density, 2))
    assert curve(1e12 + density) != curve(1e12 + density + step / 100)
    assert curve(np.r_[1e12, density]) != curve(np.r_[1e12, density + step / 1e8])


def test_which_colour_a_legend_gives_to_which_name_counts(digest):
    def bars(*colours):
        fig = figure(lambda ax: ax.bar([0, 1], 1, color=colours))
        fig.legend(handles=[Patch(color="r", label="late"), Patch(color="g", label="on time")])
        return digest(fig)

    assert bars("r", "g") != bars("g", "r")


@pytest.mark.parametrize("base", [Artist, Line2D])
def test_an_artist_that_draws_in_its_own_way_makes_the_figure_unmeasured(base):
    own = type("Gauge", (base,), {"draw": lambda self, renderer: None})
    found = fingerprint(figure(lambda ax: ax.add_artist(own(*[[1], [2]][: 2 * (base is Line2D)]))))
    assert (found.data_hash, found.error) == (None, "what its Gauge draws is not known")


def test_reading_draws_nothing_and_leaves_pyplot_alone(digest, keep, monkeypatch):
    first, last = plot("line set later"), plot("bars")
    monkeypatch.setattr(first, "draw", None)
    numbers, (line,) = plt.get_fignums(), first.axes[0].lines
    digest(first), keep(first)
    assert (plt.get_fignums(), plt.gcf()) == (numbers, last)
    assert line._invalidy
    assert first.axes[0]._stale_viewlims["y"]
    held = weakref.ref(last)
    digest(last), plt.close(last)
    del last
    gc.collect()
    assert held() is None


def test_a_picture_is_kept_as_bytes_or_base64_under_a_key_of_its_own(keep):
    (fig := plot("bars")).savefig(png := io.BytesIO())
    text = base64.b64encode(png.getvalue()).decode()
    for given in (png.getvalue(), text):
        kept = keep(fig, {"text/plain": "<Figure>", "image/png": given})
        assert kept.restore()._repr_mimebundle_() == {"image/png": text}
        assert kept.packed.layout != keep(fig).packed.layout
    assert keep(fig, {"image/svg+xml": "<svg/>"}).restore().pictures == {"image/svg+xml": b"<svg/>"}


def test_a_restored_figure_gives_its_data(keep):
    kept = keep(plot("pandas bars", 3)).restore()
    assert [list(series.columns["y2"]) for series in kept.series] == [[1, 3], [2, 4]]
    assert kept.labels["1 legend 0"] == ["", "a", "b"]


@pytest.mark.parametrize("name", ["line", "bars", "scatter", "image", "pie", "fill", "mesh"])
def test_a_figure_with_no_picture_is_sketched(name, keep):
    assert "role-mark" in keep(plot(name)).restore()._repr_mimebundle_()["image/svg+xml"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("line", "1 of 4 points"),
        ("scatter", "1 of 2 points"),
        ("image", "16 of 20 points"),
        ("histogram", "24 → 25 points"),
        ("hidden", "1 → 0 series"),
        ("bar colours", "which items share a colour"),
        ("bar names", "title or labels"),
        ("limits", "axes or settings"),
    ],
)
def test_a_change_is_put_into_words_that_quote_nothing(name, words, explain):
    wording = explain(plot(name), plot(name, 3))
    assert (wording.none, wording.numbers) == (words, words)


def test_only_the_fullest_wording_quotes_a_label(explain):
    assert explain(plot("bar names"), plot("bar names", 3)).all == "title or labels ('b2' → 'b3')"
    assert explain(plot("line"), plot("line")) is None
