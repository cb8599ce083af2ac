"""What Databricks serverless refuses, on a real Spark Connect client.

The list follows Databricks' pages "Serverless compute limitations" and "Set Spark configuration
properties". Connect itself has no sparkContext and no RDDs.
"""

import sys

from pyspark.errors.exceptions.connect import AnalysisException
from pyspark.sql.connect.catalog import Catalog
from pyspark.sql.connect.conf import RuntimeConf
from pyspark.sql.connect.dataframe import DataFrame
from pyspark.sql.connect.plan import CreateView

READABLE = {
    "spark.databricks.execution.timeout",
    "spark.sql.ansi.enabled",
    "spark.sql.files.maxPartitionBytes",
    "spark.sql.legacy.timeParserPolicy",
    "spark.sql.session.timeZone",
    "spark.sql.shuffle.partitions",
}
REFUSED = {
    DataFrame: "cache persist unpersist checkpoint localCheckpoint",
    Catalog: "cacheTable uncacheTable clearCache refreshTable refreshByPath",
}


def refuse_as_serverless():
    """It lasts as long as the process."""
    get, command = RuntimeConf.get, CreateView.command

    def get_if_readable(self, key, *default, **named):
        is_sparks_own = sys._getframe(1).f_globals["__name__"].startswith("pyspark.")
        if key not in READABLE and not is_sparks_own:
            raise AnalysisException(f"[CONFIG_NOT_AVAILABLE] Configuration {key} is not available.")
        return get(self, key, *default, **named)

    def refuse(*arguments, **named):
        raise AnalysisException("[NOT_SUPPORTED_WITH_SERVERLESS] It is not supported.")

    def command_unless_global(self, session):
        return refuse() if self._is_global else command(self, session)

    RuntimeConf.get, RuntimeConf.getAll = get_if_readable, property(refuse)
    CreateView.command = command_unless_global
    for owner, names in REFUSED.items():
        for name in names.split():
            setattr(owner, name, refuse)
