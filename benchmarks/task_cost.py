"""Time what a task on a large frame costs, in hashes of that frame; and tables of awkward shapes.

scripts/setup bench && .venv/bin/python benchmarks/task_cost.py
"""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import count

import duckdb
import numpy as np
import pandas as pd
import polars as pl
from results import LOAD, Kernel, kernel
from tables import lineitem_frame
from timing import medians, seconds

from ubunye_core import fingerprint
from ubunye_core.hashing import rows_x1

ROUNDS = 7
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


def as_task(running: Kernel, line: str, code: str) -> float:
    """`{}` stands for a new number. In the line, that makes each run the first of its task."""
    return running.time(f"%%ubunye_task {line}\n{code}".replace("{}", str(next(_numbers))))


def added(running: Kernel, line: str, code: str, undo: str = "") -> float:
    """Return how much longer the code takes as a task than as a plain cell."""
    plain = running.time(code.format(next(_numbers)))
    running.run(undo)
    return as_task(running, line, code) - plain


def tasks(running: Kernel) -> None:
    print("| Dates as | One hash | Reads it | Adds a column, not kept | And keeps it |")
    print("|---" * 5 + "|")
    for dates, code in FRAMES.items():
        running.run(code)
        rounds, drop = [], "del df['gross']"
        for _ in range(ROUNDS + 1):
            times = [running.time("forget(); fingerprint(df);") - running.time("pass")]
            times.append(added(running, "reads_{}", READS))
            for line in ("unkept_{} --no-keep", "kept_{}"):
                times.append(added(running, line, ADDS, drop))
                running.run(drop)
            rounds.append(times)
        # The first round keeps the columns that the others share.
        one, *others = map(statistics.median, zip(*rounds[1:], strict=True))
        cells = " | ".join(f"{took:.3f} s, {took / one:.2f}" for took in others)
        print(f"| {dates} | {one:.3f} s | {cells} |")


def cold(frame: pd.DataFrame) -> object:
    rows_x1.forget()
    return fingerprint(frame)


def timed(label: str, work: Callable[[], object], clock: Callable[[], float]) -> None:
    """`clock` gives processor time, which a busy machine changes less."""
    rounds = []
    for _ in range(ROUNDS):
        started = clock()
        rounds.append((seconds(work), clock() - started))
    wall, processor = map(statistics.median, zip(*rounds, strict=True))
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
        timed(label, partial(cold, frame), time.process_time)
    for label, line, code in (
        ("a task makes", "wide_{}", WIDE),
        ("a task reads", "narrow_{}", "total = wide.iloc[0, 0]"),
        ("a rerun changes", "wide", WIDE),
    ):
        work = partial(as_task, running, line, code)
        clock = partial(running.number, "time.process_time()")
        timed(f"{label} 100 rows by 20,000 columns", work, clock)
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
    times = medians(contenders, 3 * ROUNDS)
    lead = min(times["Polars"], times["DuckDB"]) / times["rows-x1"]
    print("", *(f"{name} {took:.3f} s" for name, took in times.items()), f"{lead:.2f}x", sep="\n")


if __name__ == "__main__":
    print(f"pandas {pd.__version__}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}\n")
    with kernel() as started:
        started.run(SETUP)
        started.run(LOAD)
        tasks(started)
        shapes(started)
    peers()
