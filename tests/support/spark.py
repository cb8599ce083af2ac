"""Real Spark sessions, small enough for tests. One JVM serves classic and Connect alike."""

import socket
import sys

import pyspark
from delta import configure_spark_with_delta_pip
from pyspark.sql import SparkSession

from ubunye_core.adapters.spark.diff import from_arrow as frame_of  # noqa: F401

IS_SPARK_4 = not pyspark.__version__.startswith("3.")
SETTINGS = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    # The quick compiler alone: these JVMs run many small queries, and share two cores.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=256m",
    "spark.driver.memory": "2g",
    "spark.pyspark.python": sys.executable,
    "spark.sql.ansi.enabled": "true",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
_DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "spark.databricks.delta.snapshotPartitions": "1",
}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_spark(connect_port, with_delta=False):
    connect = {
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
    }
    builder = SparkSession.builder.master("local[2]").config(map=SETTINGS | connect)
    # Only Spark 4 comes with Connect's server.
    packages = [] if IS_SPARK_4 else [f"org.apache.spark:spark-connect_2.12:{pyspark.__version__}"]
    if with_delta:
        builder = configure_spark_with_delta_pip(builder.config(map=_DELTA), packages)
    elif packages:
        builder = builder.config("spark.jars.packages", ",".join(packages))
    return builder.getOrCreate()
