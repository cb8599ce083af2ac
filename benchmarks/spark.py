"""Time hashing and a small task on Spark beside their peers, and watch the driver's memory.

scripts/setup bench && .venv/bin/python benchmarks/spark.py
"""

import os
import shutil
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import redirect_stdout
from functools import partial
from io import StringIO
from typing import Any

import psutil
from IPython.core.interactiveshell import InteractiveShell
from pyspark.sql import DataFrame, SparkSession
from tables import flights, lineitem_file
from timing import medians
from ubunye.lineage.content_hash import fingerprint as engine_fingerprint

from ubunye_core import fingerprint

ROUNDS = 5
CORES = os.cpu_count() or 1
GROUP_BY = """
totals = sales.groupBy("shop").agg((F.sum("amount") + bonus).alias("amount"))
totals.write.mode("overwrite").parquet(f"{folder}/totals")
"""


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


def small_task() -> None:
    """Each run changes the result, so that there is a version to keep and a change to weigh."""
    spark, shell = session(f"local[{CORES}]"), InteractiveShell.instance()
    jobs_so_far = spark._jsc.sc().dagScheduler().numTotalJobs
    jobs = {}

    def run(name: str, cell: str) -> None:
        shell.user_ns["bonus"] += 1
        before = jobs_so_far()
        with redirect_stdout(StringIO()):
            shell.run_cell(cell).raise_error()
        jobs[name] = jobs_so_far() - before

    cells = {"plain": GROUP_BY, "task": f"%%ubunye_task totals\n{GROUP_BY}"}
    contenders = {name: partial(run, name, cell) for name, cell in cells.items()}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UBUNYE_DIR"] = folder
        rows = spark.range(10_000).selectExpr("id", "string(id % 10) shop", "id * 0.5D amount")
        rows.write.parquet(f"{folder}/sales")
        shell.push({"sales": spark.read.parquet(f"{folder}/sales"), "folder": folder, "bonus": 0})
        shell.run_cell("%load_ext ubunye_nb\nfrom pyspark.sql import functions as F")
        medians(contenders, ROUNDS)  # which warms the JVM
        plain, task = medians(contenders, 3 * ROUNDS).values()
    print("\n| A small group-by and write | Jobs | Seconds |\n|---|---|---|")
    print(f"| plain | {jobs['plain']} | {plain:.2f} |")
    print(f"| as a task | {jobs['task']} | {task:.2f}, {task / plain:.1f} times plain |")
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
    small_task()
    driver_memory()
