"""Where a declared source or target is, and in what format."""

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.settings import SettingError
from ubunye_core.sources.files.options import Options
from ubunye_core.sources.templates import Templates

Format = Literal["csv", "tsv", "parquet", "json", "excel"]
Mode = Literal["overwrite", "append", "error", "errorifexists", "ignore"]

_COMPRESSIONS = ("gz", "bz2", "xz", "zip")
_FORMATS: dict[str, Format] = {
    **dict.fromkeys(("csv", "txt"), "csv"),
    **dict.fromkeys(("tsv", "tab"), "tsv"),
    **dict.fromkeys(("parquet", "pq"), "parquet"),
    **dict.fromkeys(("jsonl", "ndjson", "json"), "json"),
    **dict.fromkeys(("xlsx", "xlsm", "xlsb", "xls", "ods", "excel"), "excel"),
}
_OPTIONS = re.compile(r"#(\w+=[^#]*)$")


@dataclass(frozen=True)
class FileLocation:
    # May hold credentials, so it is never printed.
    path: str = field(repr=False)
    shown: str
    # None leaves it to each file's extension.
    format: Format | None
    options: Options
    mode: Mode = "overwrite"
    # Read and write as the engine does: its int32, its dates, and targets that are folders.
    as_engine: bool = False

    @classmethod
    def from_flag(cls, path: str, shown: str, given: dict[str, str]) -> "FileLocation":
        """Build a location from the results of `split_flag`. Raises UbunyeError."""
        named = given.pop("format", None)
        try:
            options = Options.checked(given)
        except SettingError as error:
            raise UbunyeError(f"In the options of {shown}, {error}") from None
        return cls(path, shown, None if named is None else format_named(named), options)

    def setting(self, hide: Callable[[str], str]) -> str:
        """Return the settings that decide the rows, besides the path itself."""
        return f"{self.format} {self.mode} {self.options.model_dump_json()}"


def split_flag(text: str, templates: Templates) -> tuple[str, str, dict[str, str]]:
    """Split `PATH#option=value&...` into the path, the path without secrets, and the options."""
    written, *fragment = _OPTIONS.split(text)[:2]
    given = dict(item.partition("=")[::2] for item in "".join(fragment).split("&") if item)
    if not (path := templates.render(written)):
        raise UbunyeError("There is no path after the =. Write it as --in orders=orders.csv.")
    options = {key: templates.render(value) for key, value in given.items()}
    return path, templates.render_for_show(written), options


def format_named(name: str) -> Format:
    if found := _FORMATS.get(name.lower()):
        return found
    raise UbunyeError(
        f"{name!r} is not a file format here. Use csv, tsv, parquet, json, excel or delta."
    )


def is_web_address(path: str) -> bool:
    return path.lower().startswith(("http://", "https://"))


def extensions(path: str) -> tuple[str | None, str | None]:
    """Return the format's extension and the compression's: `a.csv.gz` gives csv and gz."""
    bare = path.partition("?")[0] if is_web_address(path) else path
    _, *parts = re.split(r"[/\\]", bare)[-1].lower().split(".")
    compression = parts.pop() if parts and parts[-1] in _COMPRESSIONS else None
    return parts[-1] if parts else None, compression


def format_of(path: str) -> Format | None:
    return _FORMATS.get(extensions(path)[0] or "")


def common_format(shown: str, files: Collection[str]) -> Format:
    """Return the format that all these files share. Raises UbunyeError."""
    formats = set(map(format_of, files))
    if len(formats) == 1 and (only := formats.pop()):
        return only
    kinds = listed(sorted({f".{extensions(file)[0] or ''}" for file in files})) or "none"
    raise UbunyeError(
        f"Cannot tell the format of {shown} from its extensions ({kinds}). "
        "Narrow it with a pattern such as *.csv, or add #format=csv."
    )


def refuse_duplicate_columns(shown: str, names: Collection[str]) -> None:
    """Raise UbunyeError if two names differ only in case, which Spark and Delta ignore."""
    if len({name.lower() for name in names}) < len(names):
        raise UbunyeError(f"Cannot write {shown}: two columns have one name. Rename one.")


def refuse_existing(shown: str, mode: Mode) -> None:
    """Raise UbunyeError if the mode forbids writing to a target that already exists."""
    if mode in ("error", "errorifexists"):
        raise UbunyeError(f"{shown} exists, and its mode is {mode}. Remove it, or change the mode.")
