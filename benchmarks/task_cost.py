"""Time what a task on a large frame costs, in hashes of that frame; and tables of awkward shapes.

scripts/setup bench && .venv/bin/python benchmarks/task_cost.py
"""

import os
import time
from collections.abc import Callable
from functools import partial
from itertools import count

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from numpy.typing import NDArray
from results import LOAD, Kernel, kernel
from tables import lineitem_frame
from timing import seconds

from ubunye_core import fingerprint
from ubunye_core.hashing import rows_x1

ROUNDS = 9
# A busy machine changes the second much less.
CLOCKS = ("wall", "processor")
Times = NDArray[np.float64]
SETUP = f"""
import sys, time, numpy as np, pandas as pd
sys.path.insert(0, {os.path.dirname(os.path.abspath(__file__))!r})
from tables import lineitem_frame
from ubunye_core import fingerprint
from ubunye_core.hashing.rows_x1 import forget
"""
FRAMES = {
    "objects": "df = lineitem_frame()",
    "datetime64": "df = df.astype({c: 'datetime64[ns]' for c in df if c.endswith('date')})",
}
READS = "total = df.groupby('l_returnflag')['l_quantity'].sum()"
ADDS = "df['gross'] = df['l_extendedprice'] * {}"
WIDE = "wide = pd.DataFrame(np.random.rand(100, 20_000)).add_prefix('g')"
_numbers = count(2)


def spent(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> Times:
    started = clock()
    return np.array([seconds(work), clock() - started])


def cell(running: Kernel, code: str) -> Times:
    """`{}` stands for a new number. In a task's name, that makes each run the first of its task."""
    work = partial(running.run, code.replace("{}", str(next(_numbers))))
    return spent(work, partial(running.number, "time.process_time()"))


def added(running: Kernel, line: str, code: str, undo: str = "") -> Times:
    """Return how much longer the code takes as a task than as a plain cell."""
    times = []
    for text in (code, f"%%ubunye_task {line}\n{code}"):
        times.append(cell(running, text))
        running.run(undo)
    return times[1] - times[0]


def tasks(running: Kernel) -> None:
    print("| Dates as | Clock | One hash | Reads it | Adds a column, not kept | And keeps it |")
    print("|---" * 6 + "|")
    for dates, code in FRAMES.items():
        running.run(code)
        rounds = [
            [
                cell(running, "forget(); fingerprint(df);") - cell(running, "pass"),
                added(running, "reads_{}", READS),
                added(running, "unkept_{} --no-keep", ADDS, "del df['gross']"),
                added(running, "kept_{}", ADDS, "del df['gross']"),
            ]
            for _ in range(ROUNDS + 1)
        ]
        # The first round keeps the columns that the others share.
        for clock, (one, *others) in zip(CLOCKS, np.median(rounds[1:], axis=0).T, strict=True):
            cells = " | ".join(f"{took:.3f} s, {took / one:.2f}" for took in others)
            print(f"| {dates} | {clock} | {one:.3f} s | {cells} |")


def cold(frame: pd.DataFrame) -> object:
    rows_x1.forget()
    return fingerprint(frame)


def timed(label: str, measure: Callable[[], Times]) -> None:
    wall, processor = np.median([measure() for _ in range(ROUNDS)], axis=0)
    print(f"| {label} | {wall:.2f} s | {processor:.2f} s |")


def shapes(running: Kernel) -> None:
    floats = np.random.default_rng(7).random((30_000, 768))
    columns: dict[str, Callable[[], list[object]]] = {
        "30,000 arrays of 768 floats": lambda: list(floats),
        "30,000 lists of 768 floats": floats.tolist,
        "500,000 mixed ints and text": lambda: [n if n % 2 else f"id{n}" for n in range(500_000)],
    }
    print("\n| Work | Time | Processor time |\n|---|---|---|")
    for label, make in columns.items():
        frame = pd.Series(make(), dtype=object).to_frame()
        timed(label, partial(spent, partial(cold, frame)))
    for label, line, code in (
        ("a task makes", "wide_{}", WIDE),
        ("a task reads", "narrow_{}", "total = wide.iloc[0, 0]"),
        ("a rerun changes", "wide", WIDE),
    ):
        task = f"%%ubunye_task {line}\n{code}"
        timed(f"{label} 100 rows by 20,000 columns", partial(cell, running, task))
    size = max(path.stat().st_size for path in running.folder.rglob("wide/*.json"))
    print(f"| its receipt | {size / 1e6:.1f} MB |")


def peers() -> None:
    frame = lineitem_frame()
    frame = frame.astype({name: "datetime64[ns]" for name in frame if str(name).endswith("date")})
    duckdb.execute("set enable_progress_bar = false")
    total = f"sum(hash({', '.join(frame.columns)}))"
    contenders: dict[str, Callable[[], object]] = {
        "Polars": lambda: pl.from_pandas(frame).hash_rows().sum(),
        "DuckDB": lambda: duckdb.from_df(frame).aggregate(total).fetchall(),
        "rows-x1": partial(cold, frame),
    }
    rounds = [list(map(spent, contenders.values())) for _ in range(3 * ROUNDS)]
    print("\n| Clock | Polars | DuckDB | rows-x1 | Against the faster |\n|---|---|---|---|---|")
    for clock, (*others, ours) in zip(CLOCKS, np.median(rounds, axis=0).T, strict=True):
        cells = " | ".join(f"{took:.3f} s" for took in (*others, ours))
        print(f"| {clock} | {cells} | {min(others) / ours:.2f}x |")


if __name__ == "__main__":
    print(f"pandas {pd.__version__}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    with kernel() as started:
        started.run(SETUP)
        started.run(LOAD)
        tasks(started)
        shapes(started)
    peers()
