"""Sorting and filtering a Spark frame. Only a count comes to the driver."""

import operator
from functools import reduce
from typing import Any

from ubunye_core.adapters.spark.counting import count_rows
from ubunye_core.adapters.spark.sessions import functions_for
from ubunye_core.compare.browsing import Arranged, Arrangement, Condition


def arranged(frame: Any, how: Arrangement) -> Arranged:
    functions, names = functions_for(frame), list(frame.columns)
    # Names may repeat, or have dots in them.
    rows = frame.toDF(*(f"c{at}" for at in range(len(names))))
    columns = [functions.col(name) for name in rows.columns]
    texts = [functions.lower(column.cast("string")) for column in columns]
    if isinstance(where := how.where, Condition):
        at = names.index(where.column)
        values = columns[at] if where.is_numeric else texts[at]
        values = values.substr(1, where.length) if where.length else values
        # To Spark, NaN is the greatest of numbers.
        is_nan = (
            functions.isnan(values.cast("double")) if where.is_numeric else functions.lit(False)
        )
        rows = rows.where(where.test(values, columns[at].isNull() | is_nan))
    elif where:
        rows = rows.where(reduce(operator.or_, (text.contains(where) for text in texts)))
    total = count_rows(rows) if where else None
    if how.sort_by is not None:
        by = columns[names.index(how.sort_by)]
        rows = rows.orderBy(by.desc_nulls_last() if how.is_descending else by.asc_nulls_last())
    return Arranged(rows.toDF(*names), total)
