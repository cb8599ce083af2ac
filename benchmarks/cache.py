"""Time a cache hit on a frame of 500 MB, beside joblib.Memory. Each is a cell in a real kernel.

scripts/setup bench && .venv/bin/python benchmarks/cache.py
"""

from functools import partial

from results import LOAD, kernel
from timing import medians

ROUNDS = 5
SETUP = """
import joblib, numpy as np, pandas as pd

def make(rows):
    rng = np.random.default_rng(0)
    numbers = {f"x{n}": rng.random(rows) for n in range(8)}
    counts = {f"n{n}": rng.integers(0, 1000, rows) for n in range(3)}
    return pd.DataFrame(numbers | counts | {"word": rng.choice(["fig", "kiwi", "lime"], rows)})

remembered = joblib.Memory("joblib", verbose=0).cache(make)
"""
ROWS = 5_000_000
CELLS = {
    "ubunye-nb": f"# ubunye: task make --cache\nframe = make({ROWS})",
    "joblib.Memory": f"frame = remembered({ROWS})",
}


if __name__ == "__main__":
    with kernel() as ours, kernel() as theirs:
        ours.run(LOAD)
        sides = dict(zip(CELLS, (ours, theirs), strict=True))
        for name, one in sides.items():
            one.run(SETUP)
            one.run(CELLS[name])
        size = ours.number("int(frame.memory_usage(deep=True).sum())") / 1e6
        took = medians({name: partial(sides[name].run, CELLS[name]) for name in sides}, ROUNDS)
        receipts = (ours.folder / ".ubunye/lineage").glob("*/*/make/*.json")
        assert sum('"cached"' in path.read_text() for path in receipts) >= ROUNDS
    print(f"A hit on {size:.0f} MB:", *(f"{name} {s:.2f} s;" for name, s in took.items()))
    print(f"ours takes {took['ubunye-nb'] / took['joblib.Memory']:.2f} times as long.")
