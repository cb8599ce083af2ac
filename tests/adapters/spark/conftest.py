import os
import sys
from pathlib import Path

import pytest
from support.kernel import Kernel
from support.spark import free_port, start_spark

ENGINES = ["classic", "connect"]
os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a JVM go to one worker."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker("spark")
            for fixture in {"sessions", "spark_kernels"}.intersection(item.fixturenames):
                item.add_marker(pytest.mark.xdist_group(fixture))


@pytest.fixture(scope="session")
def sessions():
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    port = free_port()
    classic = start_spark(port)
    connect = ConnectSession(f"sc://127.0.0.1:{port}")
    yield {"classic": classic, "connect": connect}
    connect.stop()
    classic.stop()


@pytest.fixture(params=ENGINES)
def spark(sessions, request):
    """A session in this process. Its settings are put back afterwards."""
    session = sessions[request.param]
    keys = ("spark.sql.ansi.enabled", "spark.sql.session.timeZone")
    before = {key: session.conf.get(key) for key in keys}
    yield session
    for key, value in before.items():
        session.conf.set(key, value)


@pytest.fixture(scope="session")
def spark_kernels(tmp_path_factory):
    """One kernel holds the JVM, with Delta, and the others are its Connect clients."""
    home, port = tmp_path_factory.mktemp("home"), free_port()
    (home / "project").mkdir()
    environment = os.environ | {"HOME": str(home), "PYTHONPATH": str(Path(__file__).parents[2])}
    kernels = {engine: Kernel(home / "project", environment) for engine in [*ENGINES, "serverless"]}
    kernels["classic"].ok(
        f"import support.spark; support.spark.start_spark({port}, with_delta=True)"
    )
    kernels["serverless"].ok("import support.serverless as s; s.refuse_as_serverless()")
    yield kernels, port
    for kernel in kernels.values():
        kernel.stop()


@pytest.fixture
def classic(spark_kernels):
    """A kernel with a classic `spark`, `F`, `src` and its twin `people` on Spark, and no tables."""
    return _fresh(spark_kernels, "classic")


@pytest.fixture(params=ENGINES)
def nb(spark_kernels, request):
    """The same, on each kind of session."""
    return _fresh(spark_kernels, request.param)


@pytest.fixture
def serverless(spark_kernels):
    """The same, on Connect with the refusals and the default format of Databricks serverless."""
    kernel = _fresh(spark_kernels, "serverless")
    kernel.ok("spark.conf.set('spark.sql.sources.default', 'delta')")
    return kernel


def _fresh(spark_kernels, engine):
    kernels, port = spark_kernels
    kernels["classic"].ok(
        "from pyspark.sql import SparkSession, functions as F\nspark = SparkSession.active()\n"
        "for t in spark.sql('show tables').collect():\n"
        "    spark.sql(f\"drop {'view' if t.isTemporary else 'table'} {t.tableName}\")\n"
        "spark.catalog.clearCache()\n"
        "spark._jvm.org.apache.spark.sql.delta.DeltaLog.clearCache()"
    )
    kernel = kernels[engine]
    kernel.reset()
    session = (
        "active()" if engine == "classic" else f"builder.remote('sc://127.0.0.1:{port}').create()"
    )
    kernel.ok(
        f"import os; [os.environ.pop(k) for k in list(os.environ) if k.startswith('UBUNYE_')]\n"
        "__spec__ = None  # pyspark looks for it, and %reset has removed it\n"
        "from pyspark.sql import SparkSession, functions as F\n"
        "from ubunye_core import expect, fingerprint\n"
        f"spark = SparkSession.{session}\n"
        "people = spark.createDataFrame(src)"
    )
    return kernel
