"""How two versions of a figure differ, in a few words."""

from collections import Counter
from typing import Any

import numpy as np

from ubunye_core.adapters.figures.chance import SOURCE
from ubunye_core.adapters.figures.plotted import COLOUR, Plotted, Series
from ubunye_core.model.errors import counted
from ubunye_core.model.redaction import redacted
from ubunye_core.model.wording import Wording

_LONGEST_QUOTE = 60


def explain(old: Plotted, new: Plotted) -> Wording | None:
    parts = [Wording.plain(words) for words in _data(old.series, new.series)]
    if old.labels != new.labels:
        words = "title or labels"
        parts.append(Wording(words, words, words + _example(old.labels, new.labels)))
    # Limits follow the data so often that they are news only by themselves.
    if old.axes != new.axes and not parts:
        words = "axes or settings"
        parts.append(Wording(words, words, words + _example(old.axes, new.axes)))
    return Wording(*map(", ".join, zip(*parts, strict=True))) if parts else None


def _data(old: list[Series], new: list[Series]) -> list[str]:
    # Each bar has an interval of its own, and the reader would not call those series.
    before, after = ([s for s in side if s.kind != "interval"] for side in (old, new))
    if len(before) != len(after):
        return [f"{len(before):,} → {len(after):,} series"]
    if [s.content() for s in old] == [s.content() for s in new]:
        return []
    pairs = list(zip(before, after, strict=True))
    if any(a.kind != b.kind for a, b in pairs):
        return ["another kind of plot"]
    was, now = (sum(series.points for series in side) for side in (before, after))
    if was != now:
        return [f"{was:,} → {counted(now, 'point')}"]
    if moved := sum(_moved(a, b) for a, b in pairs):
        return [f"{min(moved, now):,} of {counted(now, 'point')}"]
    if any(not _same(a.columns.get(COLOUR), b.columns.get(COLOUR)) for a, b in pairs):
        return ["which items share a colour"]
    if [s.settings.get(SOURCE) for s in old] != [s.settings.get(SOURCE) for s in new]:
        return ["what its intervals or jitter are drawn from"]
    return ["how its series are drawn"]


def _same(old: Any, new: Any) -> bool:
    return old is new or (old is not None and new is not None and np.array_equal(old, new))


def _moved(old: Series, new: Series) -> int:
    """Return how many of the new points the old series lacks, whatever their colours."""
    names = sorted((old.columns.keys() | new.columns.keys()) - {COLOUR})
    if not all(name in old.columns and name in new.columns for name in names):
        return new.points
    if not (old.is_ordered or new.is_ordered):
        before, after = (Counter(_rows(side, names)) for side in (old, new))
        return (after - before).total()
    differs = np.zeros(max(old.points, new.points), bool)
    for name in names:
        a, b = (np.asarray(side.columns[name]) for side in (old, new))
        shared = min(len(a), len(b))
        differs[shared : max(len(a), len(b))] = True
        if a.shape[1:] != b.shape[1:] or (a.dtype.kind == "U") != (b.dtype.kind == "U"):
            return new.points
        a, b = a[:shared], b[:shared]
        unequal = (a != b) & ((a == a) | (b == b))
        differs[:shared] |= unequal.any(axis=tuple(range(1, unequal.ndim)))
    return int(differs.sum())


def _rows(series: Series, names: list[str]) -> Any:
    # As text, since NaN is not equal to itself.
    columns = (map(str, np.asarray(series.columns[name]).tolist()) for name in names)
    return zip(*columns, strict=False)


def _example(old: dict[str, Any], new: dict[str, Any]) -> str:
    """Quote the first text or number that differs."""
    key = next(key for key in (*new, *old) if old.get(key) != new.get(key))
    if "colours" in key:
        return ""
    before, after = (_leaves(side.get(key)) for side in (old, new))
    pairs = zip([*before, None], [*after, None], strict=False)
    found = next(((a, b) for a, b in pairs if a != b), None)
    return f" ({_quoted(found[0])} → {_quoted(found[1])})" if found else ""


def _leaves(value: Any) -> list[Any]:
    return (
        list(value.values())
        if isinstance(value, dict)
        else (value if isinstance(value, list) else [value])
    )


def _quoted(value: Any) -> str:
    text = "none" if value in (None, "") else redacted(repr(value))
    return text if len(text) <= _LONGEST_QUOTE else text[: _LONGEST_QUOTE - 1] + "…"
