"""The engine's config.yaml, as a plan."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from ubunye_core.errors import UbunyeError
from ubunye_core.tasks.config_file import ConfigFile, with_strings
from ubunye_core.tasks.expectations.rules import Expectations
from ubunye_core.tasks.files.options import Options
from ubunye_core.tasks.files.places import FilePlace, Mode, format_named
from ubunye_core.tasks.plan import Plan
from ubunye_core.tasks.settings import SettingError, Settings
from ubunye_core.tasks.templates import Templates


class _Files(Settings):
    # The engine's word for files at any path.
    format: Literal["s3"]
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

    def place(self, shown: str) -> FilePlace:
        # Spark's defaults, which the engine keeps.
        unset = {"header", "infer"} - self.options.model_fields_set
        options = self.options.model_copy(update=dict.fromkeys(unset, False))
        return FilePlace(self.path, shown, format_named(self.file_format), options, self.mode, True)


class _Task(Settings):
    inputs: dict[str, _Files] = Field(default_factory=dict)
    outputs: dict[str, _Files] = Field(default_factory=dict)
    expectations: dict[str, Expectations] = Field(default_factory=dict)
    # The cell is the transform.
    transform: Any = None


class _Config(Settings):
    model: Literal["etl", "ml"] = Field(default="etl", alias="MODEL")
    version: str | None = Field(default=None, alias="VERSION")
    task: _Task = Field(alias="CONFIG")


# These configure a cluster and a scheduler, and a notebook has neither.
_ENGINE_ONLY = ("ENGINE", "ORCHESTRATION")
_SIDES = ("inputs", "outputs")


def read_config(path: Path, templates: Templates) -> Plan:
    """Raises UbunyeError, with the line of what is wrong."""
    file = ConfigFile(path)
    templates = Templates({"task_dir": path.resolve().parent.as_posix(), **templates.variables})
    written = {key: value for key, value in file.data.items() if key not in _ENGINE_ONLY}
    if "VERSION" in written:
        written["VERSION"] = file.as_typed("VERSION")
    try:
        _refuse_other_connectors(written)
        config = _Config.checked(with_strings(written, templates.render))
    except SettingError as error:
        raise file.error(error) from None

    sources, targets = (
        {
            name: files.place(templates.render_for_show(str(written["CONFIG"][side][name]["path"])))
            for name, files in getattr(config.task, side).items()
        }
        for side in _SIDES
    )
    return Plan(sources, targets, config.task.expectations, config.version, config.model)


def _refuse_other_connectors(written: dict[Any, Any]) -> None:
    """Before their keys are checked: `db_name` is not a typing mistake."""
    task = written.get("CONFIG")
    for side in _SIDES:
        entries = task.get(side) if isinstance(task, dict) else None
        for name, entry in entries.items() if isinstance(entries, dict) else ():
            if not isinstance(name, str) or not name.isidentifier():
                problem = "the name becomes a variable, so use letters, digits and underscores."
                raise SettingError(("CONFIG", side, str(name)), problem)
            if isinstance(entry, dict) and entry.get("format") in ("delta", "hive", "jdbc"):
                problem = (
                    "only files (format: s3) can be declared. Use this one in the cell itself."
                )
                raise SettingError(("CONFIG", side, name, "format"), problem)
