import sys
from contextlib import ExitStack

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import seaborn as sns
import seaborn.objects as so

from ubunye_core.adapters.figures import INTEGRATIONS
from ubunye_core.runtime.patching import find_members, wrap

FEW = {"n_boot": 20}
XY, GY = {"x": "x", "y": "y"}, {"x": "g", "y": "y"}
PLOTS = {
    "bars": lambda d: sns.barplot(d, **GY, hue="h", **FEW).set_ylim(0),
    "points": lambda d: sns.pointplot(d, **GY, capsize=0.1, **FEW),
    "band": lambda d: sns.lineplot(d, **XY, hue="h", **FEW),
    "line bars": lambda d: sns.lineplot(d, **XY, err_style="bars", err_kws={"capsize": 2}, **FEW),
    "fit": lambda d: sns.regplot(d, **XY, x_jitter=0.1, **FEW),
    "estimates": lambda d: sns.regplot(d, **XY, x_estimator=np.mean, **FEW),
    "strips": lambda d: sns.stripplot(d, x="y", y="g", hue="h", dodge=True),
    "swarm": lambda d: sns.swarmplot(d, **GY, hue="h", size=9),
    "grid of bars": lambda d: sns.catplot(d, **GY, col="h", kind="bar", **FEW).set(ylim=(0, None)),
    "grid of strips": lambda d: sns.catplot(d, **GY, col="h"),
    "grid of lines": lambda d: sns.relplot(d, **XY, col="h", kind="line", **FEW),
    "grid of fits": lambda d: sns.lmplot(d, **XY, hue="h", **FEW),
    "joint": lambda d: sns.jointplot(d, **XY, hue="h"),
    "boxes": lambda d: (sns.violinplot(d, **GY), sns.boxenplot(d, **GY), sns.boxplot(d, **GY)),
    "histogram": lambda d: sns.histplot(d, x="y", hue="h", kde=True),
    "heat": lambda d: sns.heatmap(d[["x", "y"]].corr(), annot=True),
    "objects": lambda d: (
        so.Plot(d, **GY)
        .add(so.Range(), so.Est(**FEW))
        .add(so.Dots(), so.Jitter())
        .on(plt.gcf())
        .plot()
    ),
}


def data(first=1.0):
    y = np.r_[first, np.random.default_rng(7).uniform(2, 9, 23).round()]
    return pd.DataFrame(
        {"x": np.arange(24) % 4, "y": y, "g": [*"abc"] * 8, "h": [*"ppqqq", "p"] * 4}
    )


@pytest.fixture(autouse=True)
def watched():
    with ExitStack() as undo:
        for integration in INTEGRATIONS:
            (calls,) = integration.calls
            owner, names = find_members(sys.modules[calls.module], calls.owner, calls.names)
            assert len(names) == len(calls.names.split("|"))
            for name in names:
                wrap(owner, name, integration.hook, undo)
        yield


def drawn(draw, frame):
    plt.close("all")
    draw(frame)
    return plt.gcf()


@pytest.mark.parametrize("name", PLOTS)
def test_what_is_drawn_at_random_does_not_count_and_the_data_does(name, digest):
    first = digest(fig := drawn(PLOTS[name], data()))
    fig.set_size_inches(4, 3)
    fig.canvas.draw()
    assert digest(fig) == digest(drawn(PLOTS[name], data())) == first
    assert digest(drawn(PLOTS[name], data(1.5))) != first


def test_an_interval_counts_by_its_level_and_by_the_spread_behind_it(digest, explain):
    def bars(values, errorbar="ci"):
        return drawn(lambda y: sns.barplot(y=y, errorbar=errorbar, **FEW), values)

    narrow, wide = [4, 5, 6], [1, 5, 9]
    figures = [bars(narrow), bars(wide), bars(wide, ("ci", 68)), bars(wide, "sd"), bars(wide, "se")]
    assert len(set(map(digest, figures))) == 5
    assert explain(*figures[:2]).none == "what its intervals or jitter are drawn from"


def test_watching_seeds_nothing():
    ends = [drawn(PLOTS["strips"], data()).axes[0].collections[0].get_offsets() for _ in range(2)]
    assert not np.array_equal(*ends)


def test_a_grid_stands_for_its_figure(digest):
    grid = sns.FacetGrid(data(), col="h").map(plt.plot, "y")
    assert digest(grid) == digest(grid.figure)


def test_a_plot_object_is_measured_without_being_drawn(digest, monkeypatch):
    monkeypatch.setattr(so.Plot, "_plot", None)

    def plan(frame, func="mean", colour="red", title="a", by="h", scale="log"):
        bars = so.Plot(frame, **GY).add(so.Bar(color=colour), so.Agg(func), so.Dodge())
        return digest(bars.facet(by).label(title=title).scale(y=so.Continuous(trans=scale)))

    assert plan(data()) == plan(data().assign(unused=1), colour="blue")
    edits = [{}, {"func": "max"}, {"title": "b"}, {"by": "x"}, {"scale": "sqrt"}]
    assert len({plan(data(2)), *(plan(data(), **edit) for edit in edits)}) == 6
    assert plt.get_fignums() == []
