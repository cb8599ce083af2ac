"""Reading the engine's config.yaml into a plan."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, Literal, get_args

from pydantic import Field, field_validator, model_validator

from ubunye_core.engine.config_file import ConfigFile, with_strings
from ubunye_core.expectations.rules import Expectations
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.settings import SettingError, Settings
from ubunye_core.runtime.plan import Plan
from ubunye_core.sources.files.locations import FileLocation, Mode, format_named
from ubunye_core.sources.files.options import Options
from ubunye_core.sources.tables import DeclaredLocation, TableFormat, TableLocation, spark_options
from ubunye_core.sources.templates import Templates

_LOCATION_KEYS = {
    "delta": ([{"path"}, {"table"}, {"tbl_name"}], "either path, or db_name and tbl_name"),
    "hive": ([{"table"}, {"tbl_name"}, {"sql"}], "either db_name and tbl_name, or sql"),
    "jdbc": ([{"url", "table"}, {"url", "sql"}], "url, and either table or sql"),
}


class _Files(Settings):
    # The engine's word for files at any path.
    format: Literal["s3", TableFormat]
    path: str = Field(min_length=1)
    file_format: str = "parquet"
    options: Options = Field(default_factory=Options)
    mode: Mode = "append"

    @field_validator("file_format")
    @classmethod
    def _known(cls, name: str) -> str:
        try:
            return format_named(name)
        except UbunyeError as error:
            raise ValueError(str(error)) from None

    def location(self, shown: str) -> FileLocation:
        # Spark's defaults, which the engine keeps.
        unset = {"header", "infer"} - self.options.model_fields_set
        options = self.options.model_copy(update=dict.fromkeys(unset, False))
        format = format_named(self.file_format)
        return FileLocation(self.path, shown, format, options, self.mode, as_engine=True)


class _Table(Settings):
    format: TableFormat
    path: str | None = None
    db_name: str | None = None
    tbl_name: str | None = None
    table: str | None = None
    sql: str | None = None
    url: str | None = None
    user: str | None = None
    password: str | None = None
    driver: str | None = None
    version_as_of: int | None = Field(default=None, ge=0)
    timestamp_as_of: str | None = None
    file_format: str | None = None
    options: dict[str, str | bool] = Field(default_factory=dict)
    mode: Mode = "append"
    partition_by: list[str] = Field(default_factory=list, alias="partitionBy")

    @model_validator(mode="after")
    def _names_one_location(self) -> "_Table":
        given = {key for key in ("path", "tbl_name", "table", "sql", "url") if getattr(self, key)}
        allowed, needed = _LOCATION_KEYS[self.format]
        if given not in allowed:
            raise ValueError(f"format {self.format} takes {needed}")
        return self

    def location(self, show: Callable[[str], str]) -> TableLocation:
        table = self.table or ".".join(filter(None, (self.db_name, self.tbl_name))) or None
        options = {"versionAsOf": self.version_as_of, "timestampAsOf": self.timestamp_as_of}
        # A query is never shown: it can hold values.
        shown, sql = show("path") if self.path else table or "a query", self.sql
        if self.url:
            login = {"url": self.url, "user": self.user, "password": self.password}
            options |= login | {"driver": self.driver, "dbtable": table, "query": sql}
            shown, table, sql = f"{show('url')}#{shown}", None, None
        given = spark_options(self.options | {k: v for k, v in options.items() if v is not None})
        parts = tuple(self.partition_by)
        return TableLocation(
            self.format, shown, self.path, table, sql, given, self.mode, parts, self.file_format
        )


class _Task(Settings):
    # Each is checked by itself, once its format is known.
    inputs: dict[str, Any] = Field(default_factory=dict)
    outputs: dict[str, Any] = Field(default_factory=dict)
    expectations: dict[str, Expectations] = Field(default_factory=dict)
    # The cell is the transform.
    transform: Any = None


class _Config(Settings):
    model: Literal["etl", "ml"] = Field(default="etl", alias="MODEL")
    version: str | None = Field(default=None, alias="VERSION")
    task: _Task = Field(alias="CONFIG")


# These configure a cluster and a scheduler, and a notebook has neither.
_ENGINE_ONLY = ("ENGINE", "ORCHESTRATION")


def read_config(path: Path, templates: Templates) -> Plan:
    """Return the file's plan. Raises UbunyeError, with the line of what is wrong."""
    file = ConfigFile(path)
    templates = Templates({"task_dir": path.resolve().parent.as_posix(), **templates.variables})
    written = {key: value for key, value in file.data.items() if key not in _ENGINE_ONLY}
    if "VERSION" in written:
        written["VERSION"] = file.as_typed("VERSION")
    try:
        config = _Config.checked(with_strings(written, templates.render))
        sources, targets = (
            {
                name: _location(side, name, entry, partial(_shown, templates, written, side, name))
                for name, entry in getattr(config.task, side).items()
            }
            for side in ("inputs", "outputs")
        )
    except SettingError as error:
        raise file.error(error) from None
    expectations = config.task.expectations
    return Plan(sources, targets, expectations, version=config.version, model=config.model)


def _location(side: str, name: str, entry: Any, show: Callable[[str], str]) -> DeclaredLocation:
    """Return the location of one input or output. Raises SettingError."""
    try:
        if not name.isidentifier():
            problem = "the name becomes a variable, so use letters, digits and underscores."
            raise SettingError((), problem)
        keys = entry if isinstance(entry, dict) else {}
        if (keys.get("format"), str(keys.get("file_format")).lower()) == ("s3", "delta"):
            keys = keys | {"format": "delta"}
        if keys.get("format") not in get_args(TableFormat):
            return _Files.checked(entry).location(show("path"))
        if side == "outputs" and "sql" in keys:
            raise SettingError(("sql",), "an output is a table. Name it.")
        return _Table.checked(keys).location(show)
    except SettingError as error:
        raise SettingError(("CONFIG", side, name, *error.key_path), error.problem) from None


def _shown(templates: Templates, written: Any, side: str, name: str, key: str) -> str:
    return templates.render_for_show(str(written["CONFIG"][side][name][key]))
