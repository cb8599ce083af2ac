"""Time a keyed diff beside datacompy, and keeping a version beside `to_parquet`, in one run.

scripts/setup bench && .venv/bin/python benchmarks/versions.py
"""

import os
import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import pandas as pd
from datacompy import PandasCompare
from tables import lineitem_frame

from ubunye_core import diff, task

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


def time_keeping(frame: pd.DataFrame, seconds: dict[str, list[float]]) -> int:
    """Returns how many files of rows an identical rerun wrote."""
    with tempfile.TemporaryDirectory() as root:
        os.environ["UBUNYE_DIR"] = root
        started = time.perf_counter()
        frame.to_parquet(Path(root, "peer.parquet"))
        seconds["to_parquet"].append(time.perf_counter() - started)
        written = []
        for step in ("keep", "keep again"):
            with task("bench") as run:
                run.output("lineitem", frame)
            if reason := run.receipt.outputs[0].not_kept:
                sys.exit(f"It was not kept: {reason}")
            seconds[step] += [t.seconds for t in run.receipt.timings if t.step == "Keep"]
            written.append(
                {(path, path.stat().st_mtime_ns) for path in Path(root).rglob("*.arrow")}
            )
    return len(written[1] - written[0])


def main() -> None:
    frame, seconds = lineitem_frame(), defaultdict[str, list[float]](list)
    rewritten = 0
    for _ in range(ROUNDS):
        time_diffs(frame, seconds)
        rewritten += time_keeping(frame, seconds)
    median = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"pandas {pd.__version__}, {os.cpu_count()} cores, {len(frame):,} rows\n")
    print("| Job | Peer | Ours |\n|---|---|---|")
    for job, peer in (("diff", "datacompy"), ("keep", "to_parquet"), ("keep again", "to_parquet")):
        ratio = median[peer] / median[job]
        print(f"| {job} | {peer}, {median[peer]:.2f} s | {median[job]:.2f} s, {ratio:.1f}x |")
    print(f"\nFiles of rows that identical reruns wrote: {rewritten}")


if __name__ == "__main__":
    main()
