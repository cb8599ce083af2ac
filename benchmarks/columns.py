"""Measure what versions of a table take on disk, and how long they take to keep and to read.

.venv/bin/python benchmarks/columns.py
"""

import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import joblib  # type: ignore[import-untyped]
import numpy as np
import pandas as pd
from tables import lineitem_frame
from timing import medians, seconds

from ubunye_core import read_table, task
from ubunye_core.store import Store
from ubunye_core.store.snapshots.folders import bytes_under
from ubunye_core.store.snapshots.reading import read_snapshot

ROUNDS = 9
RANDOM = np.random.default_rng(7)


@contextmanager
def new_store() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as root:
        os.environ["UBUNYE_DIR"] = root
        yield Path(root)


def floats(rows: int, columns: int) -> pd.DataFrame:
    """Random, so that compression plays no part."""
    return pd.DataFrame({f"c{n}": RANDOM.random(rows) for n in range(columns)})


def keep(frame: pd.DataFrame, name: str = "bench") -> float:
    """Return the seconds that keeping took, besides the hash."""
    with task(name) as run:
        run.output("out", frame)
    if reason := run.receipt.outputs[0].not_kept:
        raise SystemExit(f"It was not kept: {reason}")
    return sum(timing.seconds for timing in run.receipt.timings if timing.step == "Keep")


def disk() -> None:
    with new_store() as root:
        keep(frame := floats(1_000_000, 12))
        copy = frame.memory_usage().sum()
        for n in range(5):
            keep(frame := frame.assign(**{f"new{n}": RANDOM.random(len(frame))}), f"add{n}")
        print(f"five tasks each add a column to 12: {bytes_under(root) / copy:.2f} copies")
    with new_store() as root:
        keep(frame := floats(2_083_333, 12))
        for _ in range(15):
            keep(frame := frame.assign(c0=frame.c0 + 1))
        print(f"15 edits of one column of 200 MB: {bytes_under(root) / 1e6:,.0f} MB")


def keeping(name: str, frame: pd.DataFrame) -> None:
    rounds = []
    for _ in range(3):
        with new_store() as root:
            whole, size = keep(frame), bytes_under(root)
            column = pd.DataFrame({"new": RANDOM.random(len(frame))})
            wider = keep(pd.concat([frame, column], axis="columns"))
            peer = seconds(partial(frame.to_parquet, root / "peer.parquet"))
            rounds.append((peer, whole, keep(frame), wider, keep(column + 1)))
    peer, whole, again, wider, alone = map(statistics.median, zip(*rounds, strict=True))
    print(
        f"keeping {name}: to_parquet {peer:.2f} s; ours {whole:.3f} s and {size / 1e6:,.0f} MB; "
        f"again {again:.3f} s; with one more column {wider:.3f} s; that column alone {alone:.3f} s"
    )


def reading(name: str, frame: pd.DataFrame) -> None:
    with new_store() as root:
        with task("bench") as run:
            run.output("out", frame)
        peer = joblib.Memory(root / "joblib", verbose=0).cache(lambda name: frame)
        peer(name)
        pd.testing.assert_frame_equal(read_table("out"), frame)
        ours = partial(read_snapshot, Store(), "out", run.receipt.outputs[0])
        found = medians({"peer": partial(peer, name), "ours": ours}, ROUNDS)
    print(
        f"reading {name}: joblib.Memory {found['peer']:.3f} s, "
        f"ours {found['ours']:.3f} s, {found['peer'] / found['ours']:.2f}x"
    )


def lineitem_with_datetimes() -> pd.DataFrame:
    frame = lineitem_frame()
    dates = [name for name in frame if str(name).endswith("date")]
    return frame.astype(dict.fromkeys(dates, "datetime64[s]"))


def main() -> None:
    print(f"pandas {pd.__version__}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    disk()
    frames: dict[str, Callable[[], pd.DataFrame]] = {
        "500 MB of floats in 16 columns": partial(floats, 3_906_250, 16),
        "lineitem, dates as datetime64": lineitem_with_datetimes,
        "lineitem, dates as objects": lineitem_frame,
        "100 rows by 20,000 columns": lambda: pd.DataFrame(RANDOM.random((100, 20_000))),
    }
    for name, make in frames.items():
        keeping(name, frame := make())
        reading(name, frame)


if __name__ == "__main__":
    main()
