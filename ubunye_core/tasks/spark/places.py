"""What a receipt calls a place that the body reads or writes with Spark."""

import re

from ubunye_core.recording.datasets import Place
from ubunye_core.redaction import redacted_url
from ubunye_core.spark.addresses import Address, name_parts
from ubunye_core.tasks.touched import Touched

_PLAIN_NAME = re.compile(r'[\w$."`\[\]-]+')


def named_place(address: Address, touched: Touched) -> tuple[str, Place]:
    format = address.format or "table"
    if address.table:
        name = ".".join(name_parts(address.table))
        return name, Place.of_address(address, name)
    if address.paths:
        name, location = touched.named(
            address.paths[0].removeprefix("file://").removeprefix("file:")
        )
        more = f" and {len(address.paths) - 1} more" if address.paths[1:] else ""
        return name, Place(format, location + more)
    # A query is never named: it can hold values.
    table = address.options.get("dbtable") or address.options.get("table", "")
    url = redacted_url(address.options.get("url", format))
    return table if _PLAIN_NAME.fullmatch(table) else format, Place(format, url)
