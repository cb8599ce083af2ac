"""Time hashing beside ubunye-engine, Polars and DuckDB, on TPC-H lineitem and on flights.

scripts/setup bench && .venv/bin/python benchmarks/hashing.py
"""

import os
import platform
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import psutil
import pyarrow as pa
from tables import flights, lineitem_frame
from timing import medians, seconds
from ubunye.lineage.content_hash import fingerprint as engine_fingerprint

from ubunye_core import fingerprint
from ubunye_core.hashing import loops, rows_x1
from ubunye_core.hashing.result import Method

ROUNDS = 5


def cold(frame: pd.DataFrame, method: Method = "rows-x1") -> Any:
    rows_x1.forget()
    return fingerprint(frame, method=method)


def portable(frame: pd.DataFrame) -> Any:
    with patch.object(loops, "native", None):
        return cold(frame)


def with_duckdb(frame: pd.DataFrame) -> object:
    columns = ", ".join(f'"{name}"' for name in frame)
    duckdb.execute("set enable_progress_bar = false")
    return duckdb.from_df(frame).aggregate(f"sum(hash({columns}))").fetchall()


HASHES: dict[str, Callable[[pd.DataFrame], Any]] = {
    "engine": engine_fingerprint,
    "Polars": lambda frame: pl.from_pandas(frame).hash_rows().sum(),
    "DuckDB": with_duckdb,
    "rows-x1": cold,
    "portable": portable,
    "rows-v1": partial(cold, method="rows-v1"),
}


def frames() -> Iterator[tuple[str, pd.DataFrame]]:
    for table, load in (("lineitem", lineitem_frame), ("flights", flights)):
        frame = load()
        text = [name for name in frame if isinstance(frame[name].iloc[0], str)]
        for label, dtype in (("Arrow strings", "string[pyarrow]"), ("objects", "object")):
            yield f"{table}, {label}", frame.astype(dict.fromkeys(text, dtype))


def speed() -> None:
    print(
        "| Table | Engine | Polars | DuckDB | rows-x1 | Against the faster | Portable | rows-v1 |"
    )
    print("|---" * 8 + "|")
    results: dict[str, Any] = {}

    def run(name: str, frame: pd.DataFrame) -> None:
        results[name] = HASHES[name](frame)

    for label, frame in frames():
        times = medians({name: partial(run, name, frame) for name in HASHES}, ROUNDS)
        for one, other in (("rows-v1", "engine"), ("rows-x1", "portable")):
            if not results[one].data_hash or results[one].data_hash != results[other].data_hash:
                sys.exit(f"{one} and {other} disagree, so the times mean nothing.")
        cells = {name: f"{took:.3f} s" for name, took in times.items()}
        for name in ("rows-x1", "portable", "rows-v1"):
            cells[name] += f", {times['engine'] / times[name]:.1f}x"
        lead = min(times["Polars"], times["DuckDB"]) / times["rows-x1"]
        cells["rows-x1"] += f" | {lead:.2f}x"
        print(f"| {label} | {' | '.join(cells.values())} |")


def cost(shape: str, method: str) -> str:
    """In a process of its own, whose allocators have no spare memory from earlier work."""
    if shape.endswith("columns"):
        frame = pd.DataFrame(np.random.default_rng(7).random((20_000, int(shape.split()[0]))))
    else:
        frame = pd.concat([lineitem_frame()] * int(shape.split()[0]), ignore_index=True)
    work = HASHES[method]
    work(frame.iloc[:2, :2])
    pa.default_memory_pool().release_unused()
    process, done = psutil.Process(), threading.Event()
    seen = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            seen.append(process.memory_info().rss)

    threading.Thread(target=watch).start()
    took = seconds(partial(work, frame))
    done.set()
    size, extra = frame.memory_usage().sum() / 2**20, (max(seen) - seen[0]) / 2**20
    table = f"{len(frame):,} by {frame.shape[1]:,} | {size:,.0f} MB"
    return f"| {table} | {method} | {took:.2f} s | {extra:.0f} MB |"


def growth() -> None:
    print("\n| Rows by columns | Size | Hash | Time | Extra memory |\n|---|---|---|---|---|")
    for shape in ("1 lineitem", "10 lineitem", "500 columns", "5000 columns"):
        # On the widest, rows-v1 takes minutes.
        for method in ("rows-x1", "portable", "rows-v1")[: 2 if "5000" in shape else 3]:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                print(pool.submit(cost, shape, method).result())


if __name__ == "__main__":
    if not loops.native:
        sys.exit("The native kernel was not built. Install a C compiler, and set up again.")
    print(f"Python {platform.python_version()}, pandas {pd.__version__}, {os.cpu_count()} cores\n")
    speed()
    growth()
