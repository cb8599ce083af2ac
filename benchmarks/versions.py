"""Time a keyed diff beside datacompy, in one run.

scripts/setup bench && .venv/bin/python benchmarks/versions.py
"""

import os
import statistics
import sys
import time
from collections import defaultdict

import pandas as pd
from datacompy import PandasCompare
from tables import lineitem_frame

from ubunye_core import diff

ROUNDS = 3
KEY = ["l_orderkey", "l_linenumber"]


def edited(frame: pd.DataFrame) -> pd.DataFrame:
    """Shuffled, with a thousandth of the rows each changed, removed and added."""
    count = len(frame) // 1000
    new = frame.sample(frac=1, random_state=7, ignore_index=True)[count:].copy()
    new.loc[new.index[:count], "l_tax"] += 1
    return pd.concat([new, frame[:count].assign(l_linenumber=-frame.l_linenumber[:count])])


def time_diffs(old: pd.DataFrame, seconds: dict[str, list[float]]) -> None:
    new = edited(old)
    started = time.perf_counter()
    ours = diff(old, new, key=KEY)
    seconds["diff"].append(time.perf_counter() - started)
    # It changes the frames that it is given.
    old, new = old.copy(), new.copy()
    started = time.perf_counter()
    theirs = PandasCompare(old, new, join_columns=KEY)
    changed = len(theirs.all_mismatch())
    seconds["datacompy"].append(time.perf_counter() - started)
    if ours.counts != (len(theirs.df2_unq_rows), len(theirs.df1_unq_rows), changed):
        sys.exit(f"The two disagree, so the times mean nothing: {ours}")


def main() -> None:
    frame, seconds = lineitem_frame(), defaultdict[str, list[float]](list)
    for _ in range(ROUNDS):
        time_diffs(frame, seconds)
    median = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"pandas {pd.__version__}, {os.cpu_count()} cores, {len(frame):,} rows\n")
    print("| Job | Peer | Ours |\n|---|---|---|")
    ours, peer = median["diff"], median["datacompy"]
    print(f"| diff | datacompy, {peer:.2f} s | {ours:.2f} s, {peer / ours:.1f}x |")


if __name__ == "__main__":
    main()
