"""The policy: what the gate compares and accepts, from `ubunye.toml` or `[tool.ubunye]`."""

import os
import re
import sys
from datetime import date
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import (
    AfterValidator,
    AliasChoices,
    BeforeValidator,
    Field,
    StrictBool,
    ValidationInfo,
)

from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.output_policy import Limit, Many, OutputEntry, OutputPolicy, is_named
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.settings import SettingError, Settings

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_NOT_A_PATH = re.compile(r"previous|latest|[0-9a-fA-F-]+")


def _path(text: object, info: ValidationInfo) -> str:
    """Return a path that is relative to the policy's file as one for the working folder."""
    if not (text and isinstance(text, str | Path)) or "\0" in str(text):
        raise ValueError("should be a path")
    path, here = Path((info.context or {}).get("folder", ""), text), Path.cwd()
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _run_or_path(text: str, info: ValidationInfo) -> str:
    path = _path(text, info)
    return text if _NOT_A_PATH.fullmatch(text) and not os.path.exists(path) else path


def _web_page(path: Path) -> Path:
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError("should end in .html")
    return path


def _assignment(text: str) -> str:
    if "=" not in text or not text.partition("=")[0].isidentifier():
        raise ValueError('should be NAME=VALUE, such as "region=north"')
    return text


def _entries(value: object) -> object:
    if not isinstance(value, list | tuple):
        raise ValueError("should be a list. Give each entry two brackets: [[tool.ubunye.outputs]]")
    return value


_Path = Annotated[str, AfterValidator(_path)]
_File = Annotated[Path, BeforeValidator(_path)]
_Run = Annotated[str, AfterValidator(_run_or_path)]
_Date = Annotated[str, BeforeValidator(lambda v: v.isoformat() if isinstance(v, date) else v)]


class Policy(Settings):
    """The settings of the gate. Each field is the flag of the same name, with `_` for `-`.

    >>> Policy(max_row_change=0.1).max_row_change
    0.1
    """

    model_config = pydantic.ConfigDict(
        alias_generator=lambda name: name.replace("_", "-"), populate_by_name=True, extra="forbid"
    )

    # What is accepted.
    allow_data_change: StrictBool = False
    allow_removed: Many[str] = ()
    max_row_change: Limit | None = None
    fail_on_unusual: StrictBool = False
    max_slowdown: Limit | None = None
    max_seconds: Limit | None = None
    require_replay: StrictBool = False
    max_llm_cost_increase: Limit | None = None
    rtol: Limit = 0
    atol: Limit = 0
    strict: StrictBool = False
    # This one has no flag.
    outputs: Annotated[tuple[OutputEntry, ...], BeforeValidator(_entries)] = ()

    # Which runs are compared.
    task: str | None = None
    package: str | None = None
    usecase: str | None = None
    baseline: _Run = "previous"
    candidate: _Run = "latest"

    # How notebooks are run, if the gate makes both runs itself.
    notebook: Many[_Path] = Field(
        default=(), validation_alias=AliasChoices("notebook", "notebooks")
    )
    base: str | None = None
    all_cells: StrictBool = False
    data: Many[_Path] = ()
    timeout: Limit = 1800
    allow_external_writes: StrictBool = False
    allow_host: Many[str] = ()
    dt: _Date | None = None
    var: Many[Annotated[str, AfterValidator(_assignment)]] = ()
    kernel: str | None = None

    # What is written.
    show_rows: StrictBool = False
    show_values: StrictBool = False
    verbose: StrictBool = False
    summary: _File | None = None
    junit: _File | None = None
    report: Annotated[_File, AfterValidator(_web_page)] | None = None

    _note: str | None = None
    # The store's root, as a path from the policy's file.
    _root: Path = Path()

    @property
    def note(self) -> str | None:
        """A sentence that names the policy's file and the keys that it sets, if it sets any."""
        return self._note

    @property
    def has_tolerance(self) -> bool:
        return bool(self.rtol or self.atol) or any(e.rtol or e.atol for e in self.outputs)

    @property
    def baseline_folder(self) -> Path | None:
        """The folder that `baseline` names, which need not exist yet."""
        path = Path(self.baseline)
        is_run = _NOT_A_PATH.fullmatch(self.baseline) or path.suffix == ".json"
        return None if is_run else path.absolute()

    def for_output(self, run: Receipt, name: str) -> OutputPolicy:
        """Return what holds for this output of the run."""
        tasks = ["/".join(run.task[start:]) for start in range(3)]
        path = (self._root / run.notebook).parts if run.notebook else ()
        notebooks = ["/".join(path[start:]) for start in range(len(path))]
        entries = [
            entry
            for entry in self.outputs
            if is_named(entry.notebook, notebooks) and is_named(entry.task, tasks)
            if is_named(entry.output, [name])
        ]
        columns = tuple(entry for entry in entries if entry.column)
        whole = OutputPolicy(rtol=self.rtol, atol=self.atol, columns=columns)
        return whole.with_settings(entry for entry in entries if not entry.column)

    def may_remove(self, task: TaskName, output: str | None = None) -> bool:
        """Return whether `allow_removed` names this task, or this output of it."""
        tasks = ["/".join(task[start:]) for start in range(3)]
        if output is None:
            return any(name in self.allow_removed for name in tasks)
        return any(
            name_key(allowed.removeprefix(f"{name}.")) == name_key(output)
            for allowed in self.allow_removed
            for name in tasks
            if allowed.startswith(f"{name}.")
        )


def load_policy(root: Path) -> Policy:
    """Return the policy of the store at `root`, or the default one. Raises UbunyeError."""
    for folder in _folders_to_search(root):
        own, shared = (os.path.relpath(folder / f"{n}.toml", root) for n in ("ubunye", "pyproject"))
        keys, tools = read_toml(root, own), (read_toml(root, shared) or {}).get("tool")
        table = tools.get("ubunye") if isinstance(tools, dict) else None
        if keys is not None and table is not None:
            raise UbunyeError(f"{own} and [tool.ubunye] in {shared} both hold a policy. Keep one.")
        if keys is not None:
            return _checked(keys, own, folder, root)
        if table is not None:
            return _checked(table, f"[tool.ubunye] in {shared}", folder, root)
    # This skips building the validator, which most projects never need.
    return Policy.model_construct()


def _folders_to_search(root: Path) -> list[Path]:
    """Return the root and, if it is in a repository, the folders up to the top of that."""
    folders, home = [root, *root.parents], Path(os.path.expanduser("~")).resolve()
    for depth, folder in enumerate(folders):
        # A dotfiles repository in the home folder is not the project's.
        if folder == home:
            break
        if os.path.exists(folder / ".git"):
            return folders[: depth + 1]
    return [root]


def read_toml(root: Path, name: str) -> dict[str, Any] | None:
    """Return a TOML file's keys, or None if there is no such file."""
    if not os.path.lexists(path := root / name):
        return None
    try:
        return _parse(text := path.read_text("utf-8-sig"))
    except OSError as error:
        problem = error.strerror
    except UnicodeDecodeError:
        problem = "it is not UTF-8"
    except (ValueError, RecursionError) as error:
        problem = str(error).replace("end of document", f"line {len(text.splitlines())}")
    raise UbunyeError(f"{name} cannot be read: {problem}. Correct it.")


# Every card asks for the policy, and a pyproject.toml can be long.
_parse = lru_cache(maxsize=8)(tomllib.loads)


def _checked(keys: Any, source: str, folder: Path, root: Path) -> Policy:
    try:
        policy = Policy.checked(keys, folder=folder)
    except SettingError as error:
        raise UbunyeError(f"{source}: {error}") from None
    policy._note = f"{source} sets {', '.join(keys)}." if keys else None
    policy._root = root.relative_to(folder)
    return policy
