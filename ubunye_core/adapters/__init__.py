"""All that is known about each library. Nothing here imports one until its values are met."""

from ubunye_core.adapters import arrow, llm, numpy, others, pandas, polars, spark

ADAPTERS = (pandas.ADAPTER, arrow.ADAPTER, polars.ADAPTER, spark.ADAPTER)
INTEGRATIONS = (
    *(library.INTEGRATION for library in (pandas, arrow, polars, numpy)),
    *spark.INTEGRATIONS,
    *llm.INTEGRATIONS,
    *others.INTEGRATIONS,
)
