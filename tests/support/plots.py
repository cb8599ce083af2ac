"""Figures of every sort. Each differs, in one thing that a reader would see, between v=2 and v=3."""

import datetime as dt

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib import collections, offsetbox, patches, ticker, transforms
from mpl_toolkits.axes_grid1 import host_subplot

X, Y = np.meshgrid(np.linspace(-1, 1, 5), np.linspace(-1, 1, 4))
DAYS = [dt.date(2024, 1, day) for day in (1, 2, 3)]

# Statements, with a panel `ax` in a figure `fig`.
FLAT = {
    "line": "ax.plot([1, v, np.nan, 4])",
    "line order": "ax.plot(*np.array([[1, 1], [v, v], [5 - v, 5 - v]]).T)",
    "line set later": "ax.plot([1, 2])[0].set_ydata([1, v])",
    "dates": "ax.plot(DAYS, [1, v, 5]); ax.axvline(DAYS[1]); ax.text(DAYS[0], 1, 'a'); fig.autofmt_xdate()",
    "steps": "ax.step([1, 2], [1, 2], where='pre' if v == 2 else 'post')",
    "level": "ax.axhline(v); ax.axvspan(0, 1)",
    "level or upright": "(ax.axhline if v == 2 else ax.axvline)(1)",
    "endless line": "ax.axline((0, 0), slope=v)",
    "bars": "ax.bar_label(ax.bar(['a', 'b'], [1, v], yerr=0.1))",
    "bar names": "ax.barh(['a', f'b{v}'], [1, 2])",
    "bar colours": "ax.bar([0, 1, 2], 1, color=['red' if n < v - 1 else 'grey' for n in range(3)])",
    "histogram": "ax.hist([1, 2, 2, 5], bins=v); ax.hist([1, 2], histtype='step')",
    "stairs": "ax.stairs([1, v])",
    "scatter": "ax.scatter([1, 2], [v, 1])",
    "sizes": "ax.scatter([1, 2], [2, 1], s=[1, v])",
    "mapped": "fig.colorbar(ax.scatter([1, 2, 3], [2, 1, 0], c=[1, v, 4]), label='kg')",
    "dot colours": "ax.scatter([1, 2, 3], [1, 2, 3], c=['r', 'r' if v == 2 else 'b', 'b'])",
    "image": "plt.colorbar(ax.imshow(X * v))",
    "photo": "ax.imshow(np.full((2, 2, 3), v, np.uint8))",
    "colour limit": "ax.imshow(X, vmax=v)",
    "bar of colours": "fig.colorbar(ax.matshow(X)).set_label(v)",
    "mesh": "ax.pcolormesh(X * v, Y, X)",
    "pcolor": "ax.pcolor(X * v)",
    "hexbin": "ax.hexbin([0, 1, v, 4], [0, 1, 1, 4], gridsize=5)",
    "triangles": "ax.tripcolor([0, 1, 0], [0, 0, 1], [1, v, 4], shading='gouraud')",
    "contours": "ax.contourf(X, Y, X**2 + v * Y, levels=[0, 1, 2]); ax.contour(X, Y, X, levels=[0.1])",
    "fill": "ax.fill_between([0, 1], [1, v]); ax.stackplot([0, 1], [1, 2], [3, 4])",
    "error bars": "ax.errorbar([0, 1], [1, 1], yerr=[1, v], capsize=3)",
    "boxes": "ax.boxplot([[1, v, 4, 5, 40], [1, 2]], patch_artist=True)",
    "violins": "ax.violinplot([[1, v, 4, 5]])",
    "pie": "ax.pie([1, v], labels=['a', 'b'], autopct='%d', shadow=True); ax.axis('equal')",
    "stems": "ax.stem([1, v]); ax.eventplot([1, 2]); ax.hlines(1, 0, 1)",
    "arrows": "ax.quiverkey(ax.quiver(X, Y, X * v, Y), 0, 1, 1, 'a'); ax.barbs(X, Y, X, Y)",
    "stream": "ax.streamplot(X, Y, X + v, Y, density=0.2)",
    "lazy colours": "ax.add_collection(collections.PatchCollection([patches.Circle((n, 0)) for n in range(3)], array=[1, v, 4]))",
    "moved patch": "ax.add_patch(patches.Ellipse((0, 0), 1, 2, transform=transforms.Affine2D().scale(v) + ax.transData))",
    "text": "ax.text(0.1, 0.9, f'r = {v}', transform=ax.transAxes, wrap=True)",
    "annotation": "ax.annotate('peak', (v, 1), (5, 5), textcoords='offset points', arrowprops={'arrowstyle': '->'})",
    "boxed text": "ax.add_artist(offsetbox.AnchoredText(str(v), 'upper left'))",
    "title": "ax.set_title(v, loc='left')",
    "figure title": "fig.suptitle(v); fig.text(0, 0, 'source')",
    "axis label": "ax.set_ylabel(v)",
    "legend": "ax.plot([1], label=f'n={v}'); ax.legend()",
    "figure legend": "fig.legend(handles=[patches.Patch(label=str(v))])",
    "tick labels": "ax.set_xticks([0, 1], ['a', str(v)])",
    "format": "ax.yaxis.set_major_formatter(ticker.PercentFormatter(v))",
    "format function": "ax.yaxis.set_major_formatter(eval(f'lambda y, _: y * {v}', {'__name__': '__main__'}))",
    "tick places": "ax.set_xticks([0, v])",
    "limits": "ax.plot([4, 9]); ax.set_ylim(v)",
    "scale": "ax.plot([4, 9]); ax.set_yscale('log' if v == 2 else 'linear')",
    "reversed": "ax.barh([0, 1], [4, 9]); v == 2 and ax.invert_yaxis()",
    "hidden": "ax.plot([1, 2])[0].set_visible(v == 2)",
    "table": "ax.table([['a', v]], colLabels=['x', 'y'])",
    "twin": "ax.plot([1, 2]); ax.twinx().plot([1, v]); ax.secondary_xaxis('top').set_xlabel('a')",
    "inset": "inset = ax.inset_axes((0.5, 0.5, 0.4, 0.4)); inset.plot([1, v]); ax.indicate_inset_zoom(inset)",
    "host": "host_subplot(111, figure=fig).twinx().plot([1, v])",
    "subfigure": "fig.subfigures(1, 2)[1].subplots().plot([1, v])",
    "polar": "fig.add_subplot(projection='polar').plot([0, 1], [1, v])",
    "pandas": "pd.Series([1, v, 4], pd.date_range('2024', periods=3)).plot(ax=ax)",
    "pandas bars": "pd.DataFrame({'a': [1, v], 'b': 1}, ['x', 'y']).plot.bar(ax=ax, stacked=True)",
}
SOLID = {
    "3D line": "ax.plot([0, 1], [0, 1], [0, v]); ax.text(0, 0, 0, 'a')",
    "3D scatter": "ax.scatter([0, 1, 2], [2, 1, 0], [0, v, 1], s=[5, 9, 7], c=['r', 'b', 'r'])",
    "3D mapped": "ax.scatter([0, 1, 2], [2, 1, 0], [0, 2, 1], c=[1, v, 4])",
    "3D surface": "ax.plot_surface(X, Y, X * v, cmap='viridis')",
    "3D wires": "ax.plot_wireframe(X, Y, X * v); ax.contour(X, Y, X, levels=[0.1]); ax.contourf(X, Y, Y, levels=[0, 1])",
    "3D bars": "ax.bar3d(0, 0, 0, 1, 1, v); ax.bar([1], [2])",
    "3D label": "ax.set_zlabel(v); ax.set_zlim(0, 4)",
}
PLOTS = FLAT | SOLID
_NAMES = {"collections": collections, "offsetbox": offsetbox, "patches": patches, "pd": pd}
_NAMES |= {"ticker": ticker, "transforms": transforms, "np": np, "plt": plt}
_NAMES |= {"host_subplot": host_subplot}


def plot(name, v=2):
    fig, ax = plt.subplots(subplot_kw={"projection": "3d" if name in SOLID else None})
    exec(PLOTS[name], {**_NAMES, "X": X, "Y": Y, "DAYS": DAYS, "fig": fig, "ax": ax, "v": v})
    return fig
