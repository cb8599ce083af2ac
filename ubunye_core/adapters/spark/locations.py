"""The name and location that a receipt gives to what the body reads or writes with Spark."""

import re

from ubunye_core.adapters.spark.addresses import VIEW, Address, name_parts
from ubunye_core.model.receipt import CatalogName
from ubunye_core.model.redaction import redacted_url
from ubunye_core.runtime.accessed_files import AccessedFiles
from ubunye_core.runtime.datasets import Location

_PLAIN_NAME = re.compile(r'[\w$."`\[\]-]+')


def named_location(address: Address, files: AccessedFiles) -> tuple[str, Location]:
    format = address.format or "table"
    if address.table:
        name = ".".join(name_parts(address.table))
        return name, location_of(address, name)
    if address.paths:
        name, location = files.named(address.paths[0].removeprefix("file://").removeprefix("file:"))
        more = f" and {len(address.paths) - 1} more" if address.paths[1:] else ""
        return name, Location(format, location + more)
    # A query is never named: it can hold values.
    table = address.options.get("dbtable") or address.options.get("table", "")
    url = redacted_url(address.options.get("url", format))
    return table if _PLAIN_NAME.fullmatch(table) else format, Location(format, url)


def location_of(address: Address, path: str) -> Location:
    namespace, name = address.catalog or ("", "")
    is_stored = address.catalog and address.format != VIEW
    catalog = CatalogName(namespace=namespace, name=name) if is_stored else None
    return Location(address.format or "table", path, catalog)
