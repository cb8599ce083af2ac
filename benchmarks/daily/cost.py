"""Time what profiles add to a task, and the check that a card makes.

scripts/setup bench && cd benchmarks && ../.venv/bin/python -m daily.cost [--spark]
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any
from unittest import mock

import pandas as pd

import ubunye_core
from ubunye_core.daily.over_time import courses
from ubunye_core.gate.review import is_unusual
from ubunye_core.model.receipt import Receipt
from ubunye_core.runtime.profiling import Profiler
from ubunye_core.store import Store
from ubunye_core.store.versions import Tables

from .feeds import flights, from_package

_ROUNDS = 5
_numbers = count()


def _record(value: Any, name: str, dt: str = "2026-03-01") -> Receipt:
    with ubunye_core.task(name, dt=dt) as run:
        run.output("out", value)
    return run.receipt


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.process_time) -> float:
    started = clock()
    work()
    return clock() - started


def _added(label: str, make: Callable[[int], Any], clock: Callable[[], float]) -> None:
    """Time a task with new data, and within it the making and saving of its profile."""
    spent: list[float] = []

    def timed(method: Callable[..., None]) -> Callable[..., None]:
        return lambda *given: spent.append(_seconds(partial(method, *given), clock))

    rounds = []
    with mock.patch.multiple(Profiler, add=timed(Profiler.add), save=timed(Profiler.save)):
        for _ in range(_ROUNDS):
            spent.clear()
            whole = _seconds(partial(_record, make(n := next(_numbers)), f"t{n}"), clock)
            rounds.append((whole - sum(spent), sum(spent)))
    rest, added = map(statistics.median, zip(*rounds, strict=True))
    print(f"| {label} | {rest * 1000:,.0f} ms | {added * 1000:,.1f} ms | {added / rest:.0%} |")


def _on_spark(year: pd.DataFrame, folder: str) -> None:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.master("local[2]").getOrCreate()
    year.drop(columns="time_hour").to_parquet(path := f"{folder}/flights.parquet")
    rows = spark.read.parquet(path)
    for label, frame in (("a month", rows.where("month = 1")), ("the year", rows)):
        make: Callable[[int], Any] = partial(lambda f, n: f.selectExpr("*", f"{n} as n"), frame)
        _added(f"Spark, {label} (wall clock)", make, time.perf_counter)
    spark.stop()


def main(folder: str) -> None:
    days = flights().days
    year, one = from_package("flights.csv.zip"), next(iter(days.values()))
    print("| A task that makes | Without its profile | The profile | Added |\n|---|---|---|---|")
    if "--spark" in sys.argv:
        return _on_spark(year, folder)
    _added("a number", float, time.process_time)
    _added("a day of flights", lambda n: one.assign(flight=one.flight + n), time.process_time)
    _added("the year", lambda n: year.assign(flight=year.flight + n), time.process_time)

    last = [_record(table, "flights", str(day)) for day, table in days.items()][-1]
    store = Store()
    version = Tables.in_store(store).one("flights.out")
    check = partial(is_unusual, store, store.history_of(last), last)
    for label, work in (
        ("check", check),
        ("chart's data", partial(courses, store, version, "distance")),
    ):
        took = statistics.median(_seconds(work) for _ in range(3))
        print(f"\nAfter 365 days, the {label} takes {took * 1000:,.0f} ms of processor time.")
    return None


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["UBUNYE_DIR"] = scratch
        main(scratch)
