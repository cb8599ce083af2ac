"""The adapters and integrations. A library is imported only when one of its values is met."""

from ubunye_core.adapters import (
    arrays,
    arrow,
    duckdb,
    figures,
    files,
    llm,
    numpy,
    others,
    pandas,
    polars,
    spark,
    sql,
    text,
    values,
)
from ubunye_core.adapters.polars import lazy as lazy_polars
from ubunye_core.adapters.spark import calls as spark_calls

ADAPTERS = (
    *(library.ADAPTER for library in (pandas, arrow, polars, spark)),
    *lazy_polars.ADAPTERS,
    *duckdb.ADAPTERS,
)
# Asked after those of plugins. In a container, these values are part of the container.
GENERAL_ADAPTERS = tuple(
    adapter for kind in (text, files, figures, arrays, values) for adapter in kind.ADAPTERS
)
INTEGRATIONS = (
    *(library.INTEGRATION for library in (pandas, arrow, polars, numpy)),
    *spark_calls.INTEGRATIONS,
    *llm.INTEGRATIONS,
    *duckdb.INTEGRATIONS,
    *sql.INTEGRATIONS,
    *files.INTEGRATIONS,
    *figures.INTEGRATIONS,
    *others.INTEGRATIONS,
)
