"""Columns before and after, and what their distribution must say on any backend."""

import datetime as dt

import pyarrow as pa

from ubunye_core.compare.distributions import distribution

DAY = dt.datetime(2026, 1, 1, tzinfo=dt.timezone.utc)
# Type, before, after; then the scale, the bins that hold a row, and the rows outside them.
CASES = {
    "numbers": (
        "float64",
        [0.0, 0.1, None],
        [0.0, 20.0, float("inf")],
        "number",
        [(2, 1), (0, 1)],
        (1, 1),
    ),
    "extremes": ("float64", [-1e308], [1e308], "category", [(0, 1), (1, 0)], None),
    "close ids": ("int64", [2**55 + 1], [2**55 + 2], "category", [(0, 1), (1, 0)], None),
    "times": ("timestamp", [DAY], [DAY, DAY + dt.timedelta(9)], "time", [(1, 1), (0, 1)], None),
    "text": (
        "string",
        ["a", "a", None],
        ["a", "null", "null"],
        "category",
        [(0, 2), (2, 1), (1, 0)],
        None,
    ),
    "one edit among many": (
        "string",
        [f"n{n:03}" for n in range(500)] * 2 + ["zed"],
        [f"n{n:03}" for n in range(500)] * 2 + ["zoe"],
        "category",
        [(0, 1), (1, 0), *[(2, 2)] * 8],
        (984, 984),
    ),
    "nothing left": ("string", ["a"], [], "category", [(1, 0)], None),
}


def check(name, as_frame):
    kind, before, after, *expected = CASES[name]
    arrow = pa.timestamp("us", "UTC") if kind == "timestamp" else kind
    frames = (as_frame(pa.table({"a.b": pa.array(values, arrow)})) for values in (before, after))
    found = distribution(*frames, "a.b", (kind, kind))
    filled = [(one.before, one.after) for one in found.bins if one.before or one.after]
    outside = found.outside and (found.outside.before, found.outside.after)
    assert [found.scale, filled, outside] == expected
    return found
