"""The adapters and integrations. A library is imported only when one of its values is met."""

from ubunye_core.adapters import arrow, llm, numpy, others, pandas, polars, spark
from ubunye_core.adapters.spark import calls as spark_calls

ADAPTERS = (pandas.ADAPTER, arrow.ADAPTER, polars.ADAPTER, spark.ADAPTER)
INTEGRATIONS = (
    *(library.INTEGRATION for library in (pandas, arrow, polars, numpy)),
    *spark_calls.INTEGRATIONS,
    *llm.INTEGRATIONS,
    *others.INTEGRATIONS,
)
