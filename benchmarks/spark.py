"""Time hashing on Spark beside a plain scan and ubunye-engine, and watch the driver's memory.

scripts/setup bench && .venv/bin/python benchmarks/spark.py
"""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import psutil
from pyspark.sql import DataFrame, SparkSession
from tables import flights, lineitem_file
from timing import medians
from ubunye.lineage.content_hash import fingerprint as engine_fingerprint

from ubunye_core import fingerprint

ROUNDS = 5
CORES = os.cpu_count() or 1


def scan(frame: DataFrame) -> None:
    frame.write.format("noop").mode("append").save()


CONTENDERS: dict[str, Callable[[DataFrame], Any]] = {
    "scan": scan,
    "engine": engine_fingerprint,
    "rows-x1": fingerprint,
    "rows-v1": partial(fingerprint, method="rows-v1"),
}


def session(master: str) -> SparkSession:
    settings: dict[str, Any] = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    spark.sparkContext.setLogLevel("ERROR")
    return spark


def median_seconds(frame: DataFrame) -> dict[str, float]:
    # This round also warms the JVM.
    results = {name: contender(frame) for name, contender in CONTENDERS.items()}
    theirs = results["engine"].data_hash
    if not results["rows-x1"].data_hash or results["rows-v1"].data_hash != theirs:
        sys.exit("The digests are wrong, so the times mean nothing.")
    return medians({name: partial(run, frame) for name, run in CONTENDERS.items()}, ROUNDS)


def speed() -> None:
    spark = session(f"local[{CORES}]")
    print(f"Spark {spark.version}, {CORES} cores\n")
    print("| Table | Scan | Engine | rows-x1 | Times a scan | rows-v1 |\n" + "|---" * 6 + "|")
    decimals = spark.read.parquet(str(lineitem_file()))
    with tempfile.TemporaryDirectory() as folder:
        money = {n: decimals[n].cast("double") for n, kind in decimals.dtypes if "decimal" in kind}
        decimals.withColumns(money).write.parquet(f"{folder}/lineitem")
        flights().to_parquet(f"{folder}/flights")
        tables = {name: spark.read.parquet(f"{folder}/{name}") for name in ("lineitem", "flights")}
        for label, frame in (tables | {"lineitem, decimals": decimals}).items():
            plain, engine, x1, v1 = median_seconds(frame).values()
            print(
                f"| {label} | {plain:.2f} s | {engine:.2f} s | {x1:.2f} s, {engine / x1:.1f}x "
                f"| {x1 / plain:.2f} | {v1:.2f} s, {engine / v1:.1f}x |"
            )
    spark.stop()


def peak_megabytes(spark: Any, work: Callable[[], object]) -> tuple[float, float]:
    """Of this process, and of the live objects in the driver's JVM, while `work` runs."""
    memory = spark._jvm.java.lang.management.ManagementFactory.getMemoryMXBean()
    worker = threading.Thread(target=work)
    worker.start()
    python = heap = 0
    while worker.is_alive():
        memory.gc()
        heap = max(heap, memory.getHeapMemoryUsage().getUsed())
        python = max(python, psutil.Process().memory_info().rss)
        worker.join(0.5)
    return python / 2**20, heap / 2**20


def driver_memory() -> None:
    """With executors in processes of their own, so that the JVM measured is only the driver."""
    spark = session(f"local-cluster[{CORES},1,1024]")
    print("\n| Rows | Python | Driver's heap |\n|---|---|---|")
    for copies in (1, 10):
        with tempfile.TemporaryDirectory() as folder:
            for copy in range(copies):
                shutil.copy(lineitem_file(), f"{folder}/{copy}.parquet")
            frame = spark.read.parquet(folder)
            rows = frame.count()
            python, heap = peak_megabytes(spark, partial(fingerprint, frame))
        print(f"| {rows:,} | {python:.0f} MB | {heap:.0f} MB |")
    spark.stop()


if __name__ == "__main__":
    # A local cluster cannot find this out for itself when Spark came from pip.
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    speed()
    driver_memory()
