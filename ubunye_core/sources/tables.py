"""A declared source or target that is a table: Delta, one in Spark's catalog, or a database's."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, TypeVar, get_args

from ubunye_core.model.errors import UbunyeError, did_you_mean
from ubunye_core.model.locations import URL, is_delta_folder
from ubunye_core.model.redaction import is_secret
from ubunye_core.sources.files.locations import FileLocation, Mode, extensions, split_flag
from ubunye_core.sources.templates import Templates

TableFormat = Literal["delta", "hive", "jdbc"]

_FLAG_OPTIONS = ("versionAsOf", "timestampAsOf", "overwriteSchema", "mergeSchema")


@dataclass(frozen=True)
class TableLocation:
    format: TableFormat
    shown: str
    # The path of a Delta table that no catalog names. It may hold credentials, as options may.
    path: str | None = field(default=None, repr=False)
    table: str | None = None
    sql: str | None = field(default=None, repr=False)
    # The keys are Spark's names, in lower case.
    options: Mapping[str, str] = field(default_factory=dict, repr=False)
    mode: Mode = "overwrite"
    partition_by: tuple[str, ...] = ()
    # The format of a new table in the catalog.
    file_format: str | None = None

    def setting(self, hide: Callable[[str], str]) -> str:
        """Return the settings that decide the rows, besides the location itself."""
        options = {
            key: hide(value)
            for key, value in sorted(self.options.items())
            if key not in ("url", "user") and not is_secret(key, value)
        }
        return f"{self.format} {self.mode} {options} {hide(self.sql or '')}"


DeclaredLocation = FileLocation | TableLocation
_P = TypeVar("_P", bound=DeclaredLocation)


def location_from_flag(text: str, templates: Templates) -> DeclaredLocation:
    """Parse `LOCATION` or `LOCATION#option=value&option=value`. Raises UbunyeError."""
    path, shown, given = split_flag(text, templates)
    named = given.get("format", "").lower()
    if path.startswith("jdbc:"):
        return _database(path, shown, given)
    if not named and (is_delta_folder(path) or extensions(path)[0] == "delta"):
        named = "delta"
    if named not in ("delta", "hive"):
        return FileLocation.from_flag(path, shown, given)

    given.pop("format", None)
    mode, partition_by = _mode(given), tuple(filter(None, given.pop("partitionBy", "").split(",")))
    if wrong := [key for key in given if key not in _FLAG_OPTIONS]:
        known = ("mode", "partitionBy", *_FLAG_OPTIONS)
        hint = did_you_mean(wrong[0], known) or f" The options are {', '.join(known)}."
        raise UbunyeError(f"In the options of {shown}, there is no {wrong[0]}.{hint}")
    options = spark_options(given)
    if named == "hive":
        return TableLocation("hive", shown, None, path, None, options, mode, partition_by)
    return TableLocation("delta", shown, path, None, None, options, mode, partition_by)


def anchored(location: _P) -> _P:
    """Make the path absolute: Spark's working folder is not Python's, and `%cd` moves Python's."""
    if not location.path or URL.match(location.path):
        return location
    # A last slash asks for a folder.
    ending = "/" if location.path.endswith("/") else ""
    return replace(location, path=os.path.abspath(os.path.expanduser(location.path)) + ending)


def _database(url: str, shown: str, given: dict[str, str]) -> TableLocation:
    if not (table := given.pop("table", None)):
        raise UbunyeError(f"{shown} needs a table. Add it after the URL, as in #table=orders.")
    # Overwriting drops a table with its keys and grants, so it is never the default.
    mode = _mode(given, "error")
    options = spark_options(given | {"url": url, "dbtable": table})
    return TableLocation("jdbc", f"{shown}#{table}", options=options, mode=mode)


def _mode(given: dict[str, str], default: Mode = "overwrite") -> Mode:
    wanted = given.pop("mode", default).lower()
    modes: tuple[Mode, ...] = get_args(Mode)
    if wanted not in modes:
        raise UbunyeError(f"There is no mode {wanted!r}. Use overwrite, append, error or ignore.")
    return wanted


def spark_options(given: Mapping[str, object]) -> dict[str, str]:
    """Return options as a table's readers and writers take them: as text, by lower-case key."""
    return {
        key.lower(): str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in given.items()
        if value is not None
    }
