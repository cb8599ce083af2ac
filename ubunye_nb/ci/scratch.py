"""The folder in which both sides run, one after the other, under the guard."""

import json
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

import ubunye_core
from ubunye_core.model import locations
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.limits import CELL_CACHE_MB, TABLES_URI
from ubunye_core.model.llm_settings import PRICES, STORE
from ubunye_core.plugins.registry import integrations
from ubunye_core.runtime import patching, stand_ins
from ubunye_core.store import Store
from ubunye_core.store.root import STORE_FOLDER
from ubunye_core.store.signing import key_id
from ubunye_nb.ci import guard, sandbox
from ubunye_nb.ci.guard.home import link_entry, link_home
from ubunye_nb.ci.guard.settings import ROOT_VARIABLE, SETTINGS_VARIABLE, SHARED_MEMORY, Settings
from ubunye_nb.ci.repository import without_git_variables

# Each names a cache or a settings folder, of which a run gets its own, as it does a home.
_HOME_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "IPYTHONDIR"),
    *("MPLCONFIGDIR", "HF_HOME", "HF_HUB_CACHE", "HF_DATASETS_CACHE", "TORCH_HOME"),
    *("NUMBA_CACHE_DIR", "UV_CACHE_DIR", "PIP_CACHE_DIR"),
)
# Links need a privilege on Windows, so a run there shares the user's home. It gets copies of
# these folders, which even a notebook that writes nothing may write to.
_WINDOWS_FOLDERS = {"IPYTHONDIR": "~/.ipython", "MPLCONFIGDIR": "~/.matplotlib"}


@dataclass(frozen=True)
class Scratch:
    """Both sides use the same folder, so that a path in a table or a parameter does not differ."""

    folder: Path
    original: Path
    # The store's root, from the top of the repository.
    root: str
    refuses_writes: bool
    allowed_hosts: Sequence[str] = ()
    is_sandboxed: bool = False

    @property
    def tree(self) -> Path:
        return self.folder / "tree" / self.original.name

    @property
    def temporary(self) -> Path:
        return self.folder / "tmp"

    @property
    def launcher(self) -> list[str]:
        """Return the prefix for a command that is to run here."""
        return sandbox.launcher() if self.is_sandboxed else []

    @cached_property
    def settings(self) -> Settings:
        return Settings(
            original=str(self.original),
            copy=str(self.tree),
            scratch=str(self.folder),
            tools=[str(Path(ubunye_core.__file__).parent), str(Path(__file__).parents[1])],
            refuses_writes=self.refuses_writes,
            is_sandboxed=self.is_sandboxed,
            allowed_hosts=list(self.allowed_hosts),
            shared_memory=os.listdir(SHARED_MEMORY) if os.path.isdir(SHARED_MEMORY) else [],
            native_calls=_native_calls(),
        )

    @property
    def _has_own_home(self) -> bool:
        return self.refuses_writes and os.name == "posix"

    def store(self) -> Store:
        return Store(self.tree / self.root, f"{STORE_FOLDER}/lineage", "filesystem")

    def environment(self) -> dict[str, str]:
        env = without_git_variables()
        env.pop(TABLES_URI, None)
        env[CELL_CACHE_MB] = "inf"  # the base's snapshots must last until they are compared
        for name in env.keys() & {STORE, PRICES}:
            path = Path(env[name])
            if path.is_absolute() and path.resolve().is_relative_to(self.original):
                env[name] = str(self.tree / path.resolve().relative_to(self.original))
        env.pop(ROOT_VARIABLE, None)
        env[stand_ins.FOLDER_VARIABLE] = self.settings.stand_ins if self.refuses_writes else ""
        paths = [str(self.folder / "startup"), *filter(None, [env.get("PYTHONPATH")])]
        # An environment in the working tree would gain compiled files, as would a folder for them.
        tools = [sys.prefix, *self.settings.tools]
        is_inside = any(Path(tool).resolve().is_relative_to(self.original) for tool in tools)
        if is_inside or env.get("PYTHONPYCACHEPREFIX"):
            env["PYTHONDONTWRITEBYTECODE"] = "1"
        if self._has_own_home:
            env |= self._home_environment()
        elif self.refuses_writes:
            env |= {name: os.path.join(self.settings.home, name) for name in _WINDOWS_FOLDERS}
        return env | {
            SETTINGS_VARIABLE: json.dumps(self.settings._asdict()),
            "PYTHONPATH": os.pathsep.join(paths),
            **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), str(self.temporary)),
        }

    def _home_environment(self) -> dict[str, str]:
        home = self.settings.home
        # Java takes neither of its folders from the environment.
        java = f'"-Duser.home={home}" "-Djava.io.tmpdir={self.temporary}" -XX:-UsePerfData'
        return {
            "HOME": home,
            "JAVA_TOOL_OPTIONS": f"{os.environ.get('JAVA_TOOL_OPTIONS', '')} {java}".strip(),
            # A library's usage report is a POST, and would be refused.
            "DO_NOT_TRACK": "1",
            **{name: f"{home}/.{name}" for name in _HOME_VARIABLES if os.environ.get(name)},
        }

    def renew_home(self) -> None:
        """Give the next side its own home, and nothing that the last one cached or diverted."""
        self._discard(Path(self.settings.stand_ins))
        self._discard(Path(self.settings.home))
        if self._has_own_home:
            self._link_home()
        elif self.refuses_writes:
            self._copy_windows_folders()

    def _copy_windows_folders(self) -> None:
        key_id()  # makes the user's signing key, which the run could not
        for name, default in _WINDOWS_FOLDERS.items():
            (copy := Path(self.settings.home, name)).mkdir(parents=True)
            if (real := Path(os.environ.get(name) or default).expanduser()).is_dir():
                history = shutil.ignore_patterns("history.sqlite*")
                shutil.copytree(real, copy, ignore=history, dirs_exist_ok=True)

    def _link_home(self) -> None:
        link_home(os.path.expanduser("~"), self.settings.home)
        for name in _HOME_VARIABLES:
            if os.path.isdir(real := os.path.expanduser(os.environ.get(name, ""))):
                link_entry(os.path.abspath(real), f"{self.settings.home}/.{name}")

    def _discard(self, folder: Path) -> None:
        if folder.exists():
            with TemporaryDirectory(dir=self.folder) as bin:  # it can delete read-only folders too
                folder.rename(Path(bin, folder.name))

    @contextmanager
    def next_side(self) -> Iterator[None]:
        """Delete the copy for the block to refill, but keep the snapshots and code for diffs."""
        private, aside = self.tree / self.root / STORE_FOLDER / "private", self.folder / "private"
        if private.exists():
            private.rename(aside)
        self._discard(self.tree)
        self.renew_home()
        yield
        if aside.exists():
            private.parent.mkdir(parents=True, exist_ok=True)
            aside.rename(private)


@contextmanager
def scratch_for(
    original: Path, root: str, refuses_writes: bool, allowed_hosts: Sequence[str] = ()
) -> Iterator[Scratch]:
    if Path(gettempdir()).resolve().is_relative_to(original):
        problem = "The folder for temporary files is in the repository."
        raise UbunyeError(f"{problem} Set TMPDIR to another.")
    with TemporaryDirectory(prefix="ubunye-", ignore_cleanup_errors=True) as name:
        scratch = Scratch(Path(name).resolve(), original, root, refuses_writes, allowed_hosts)
        _copy_guard(scratch.folder / "startup")
        for folder in (scratch.temporary, scratch.tree.parent, Path(scratch.settings.permits)):
            folder.mkdir()
        Path(scratch.settings.journal).touch()
        if refuses_writes and sandbox.is_available(scratch.environment(), scratch.temporary):
            scratch = replace(scratch, is_sandboxed=True)
        scratch.renew_home()
        yield scratch


def _copy_guard(startup: Path) -> None:
    """Copy the guard and three modules of the core, as the kernel's Python may not have them."""
    (package := startup / "ubunye_guard").mkdir(parents=True)
    shared = (Path(str(module.__file__)) for module in (locations, patching, stand_ins))
    for file in (*Path(guard.__file__).parent.glob("*.py"), *shared):
        code = re.sub(rb"from ubunye_core\.\w+\.", b"from .", file.read_bytes())
        (package / file.name).write_bytes(code)
    (startup / "sitecustomize.py").write_text(guard.SITECUSTOMIZE)


def _native_calls() -> dict[str, list[tuple[str, str, str, bool]]]:
    found: dict[str, list[tuple[str, str, str, bool]]] = {}
    for calls in (c for integration in integrations() for c in integration.calls if c.is_native):
        declared = calls.access, calls.owner, calls.names, calls.is_recorded
        found.setdefault(calls.module, []).append(declared)
    return found
