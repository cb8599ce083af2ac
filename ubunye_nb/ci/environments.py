"""Giving each side the packages that its own dependency files ask for.

A side's environment is this one, with the packages that must differ installed by uv in a folder
ahead of it. So ubunye-nb is there however it was installed, and the rest is the same on both sides.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.redaction import redacted
from ubunye_core.progress import working
from ubunye_nb.ci.dependencies import Dependencies, Need, Wish

_OURS = "ubunye-nb"
_BY_HAND = (
    "Run the base in its own environment, export its receipts with `ubunye-nb lineage export`, "
    "and gate with --baseline."
)
# uv has its own names for pip's settings. Without them it would ask PyPI for a private package.
_PIP_VARIABLES = {"PIP_INDEX_URL": "UV_DEFAULT_INDEX", "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL"}


@dataclass(frozen=True)
class Environments:
    # The folder of packages that goes ahead of this environment, if the side needs one.
    base: Path | None = None
    head: Path | None = None
    notes: Sequence[str] = ()


def build_environments(
    old: Dependencies, new: Dependencies, ref: str, folder: Path, top: Path, kernel: str | None
) -> Environments:
    """Build them in `folder`, if the sides ask for different packages. Raises UbunyeError."""
    for file in sorted({*old.opaque, *new.opaque}):
        if sorted(old.opaque.get(file, ())) != sorted(new.opaque.get(file, ())):
            problem = f"{file} differs from {ref}, in a way that uv cannot build."
            raise UbunyeError(f"{problem} {_BY_HAND}")
    wishes = [wish for wish in (*old.wishes, *new.wishes) if wish.package != _OURS]
    changed = {w.package: w for w in wishes if old.asked(w.package) != new.asked(w.package)}
    if not changed:
        return Environments()
    if kernel:
        raise UbunyeError(
            f"{next(iter(changed.values())).file} differs from {ref}, and the gate cannot change "
            "the packages of another kernel. Run ubunye-nb in that environment, without --kernel."
        )
    # The first on the path is the one that is imported.
    present = reversed([found for found in metadata.distributions() if found.name])
    installed = {str(canonicalize_name(found.name)): found for found in present}
    for name, wish in changed.items():
        if (
            wish.need is Need.CONDA
            and name not in installed
            and old.asked(name)
            and new.asked(name)
        ):
            problem = f"{wish.file} asks for another {name} than at {ref}, which only conda has."
            raise UbunyeError(f"{problem} {_BY_HAND}")

    current: dict[str, str] = {name: found.version for name, found in installed.items()}
    head = _Builder(new, changed, installed, "the working tree", folder / "head", top)
    now = current | head.build(current)
    base = _Builder(old, changed, installed, ref, folder / "base", top)
    then = current | base.build(now | current)
    moved = [
        f"{name} {then.get(name, 'absent')} → {now.get(name, 'absent')}"
        for name in sorted({*then, *now}, key=lambda name: (name not in changed, name))
        if then.get(name) != now.get(name)
    ]
    notes = [f"Each side ran with its own packages: {listed(moved)}."] if moved else []
    if same := [f"{name} {now[name]}" for name in sorted(changed) if name in now and not moved]:
        notes.append(f"Both sides ran with {listed(same)}, which the files of both allow.")
    return Environments(base.packages, head.packages, notes)


@dataclass
class _Builder:
    asked: Dependencies
    changed: Collection[str]
    installed: Mapping[str, metadata.Distribution]
    side: str
    folder: Path
    top: Path
    packages: Path | None = field(default=None, init=False)

    def build(self, preferred: Mapping[str, str]) -> dict[str, str]:
        """Install what this environment lacks, and return those packages' versions."""
        wishes = [
            wish
            for wish in self.asked.wishes
            if wish.package != _OURS and not self._is_left(wish)
            if wish.need is not Need.OPTIONAL or wish.package in self.changed
        ]
        wanted = {str(wish.requirement) for wish in wishes if not self._is_met(wish)}
        if not wanted:
            return {}
        with working(f"install the packages of {self.side}"):
            self.folder.mkdir(parents=True)
            limits = [w.requirement for w in wishes if not w.requirement.url]
            limits += self._needs(_OURS)
            used = self._closure([_OURS, *(wish.package for wish in wishes)]) - {_OURS}
            while True:
                lines = self._resolved(wanted, limits, preferred)
                # A package that stays may not work with one that moved, and must then move too.
                if not (broken := {n for n in used - {*lines} if self._conflicts(n, lines)}):
                    break
                wanted |= broken
            return self._install({n: line for n, line in lines.items() if not self._has(n, line)})

    def _is_left(self, wish: Wish) -> bool:
        """Return whether it is an unchanged URL, whose installed copy serves both sides."""
        is_kept = wish.package in self.installed and wish.package not in self.changed
        return bool(wish.requirement.url) and is_kept

    def _is_met(self, wish: Wish) -> bool:
        if (found := self.installed.get(wish.package)) is None:
            return wish.need in (Need.LIMIT, Need.CONDA)
        requirement = wish.requirement
        extras = [r for extra in requirement.extras for r in self._needs(wish.package, extra)]
        return (
            not requirement.url
            and requirement.specifier.contains(found.version, prereleases=True)
            and all(canonicalize_name(extra.name) in self.installed for extra in extras)
        )

    def _has(self, name: str, line: str) -> bool:
        pin = Requirement(line)
        return (
            name in self.installed and not pin.url and self.installed[name].version in pin.specifier
        )

    def _needs(self, name: str, extra: str = "") -> list[Requirement]:
        lines = (self.installed[name].requires or ()) if name in self.installed else ()
        needs = map(Requirement, lines)
        return [r for r in needs if not r.marker or r.marker.evaluate({"extra": extra})]

    def _closure(self, names: list[str]) -> set[str]:
        for name in names:
            needs = (canonicalize_name(need.name) for need in self._needs(name))
            names += [need for need in needs if need not in names]
        return set(names)

    def _conflicts(self, name: str, lines: Mapping[str, str]) -> bool:
        pins = ((need, lines.get(canonicalize_name(need.name), "")) for need in self._needs(name))
        return any(
            not need.specifier.contains(pin.partition("==")[2], prereleases=True)
            for need, pin in pins
            if "==" in pin and not self._has(canonicalize_name(need.name), pin)
        )

    def _resolved(
        self, wanted: Iterable[str], limits: Iterable[Requirement], preferred: Mapping[str, str]
    ) -> dict[str, str]:
        """Return a pin for each package that is wanted, and for each that those need."""
        given = self._file("wanted.txt", [*self.asked.indexes, *sorted(wanted)])
        bounds = self._file("limits.txt", (f"{r.name}{r.specifier}" for r in limits))
        # uv keeps the versions that its output file has, where it can.
        pins = self._file("pins.txt", (f"{name}=={version}" for name, version in preferred.items()))
        self._uv("compile", given, "-c", bounds, "-o", pins, "--no-header", "--no-annotate")
        lines = filter(None, Path(pins).read_text("utf-8").splitlines())
        return {canonicalize_name(Requirement(line).name): line for line in lines}

    def _install(self, lines: Mapping[str, str]) -> dict[str, str]:
        # The recorder knows a library from the user's code by this name.
        self.packages = self.folder / "site-packages"
        given = self._file("install.txt", [*self.asked.indexes, *lines.values()])
        self._uv("install", "--no-deps", "--link-mode=copy", "--target", self.packages, "-r", given)
        found = metadata.distributions(path=[str(self.packages)])
        return {canonicalize_name(package.name): package.version for package in found}

    def _file(self, name: str, lines: Iterable[str]) -> str:
        (path := self.folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return str(path)

    def _uv(self, *words: str | Path) -> None:
        path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", "")])
        if not (uv := shutil.which("uv", path=path)):
            problem = f"{self.side} asks for other packages than are installed, and that needs uv."
            raise UbunyeError(f"{problem} Run `pip install uv`.")
        env = {ours: os.environ[pip] for pip, ours in _PIP_VARIABLES.items() if pip in os.environ}
        done = subprocess.run(
            [uv, "pip", *words, "--quiet", "--color=never", "--python", sys.executable],
            cwd=self.top,
            env=env | dict(os.environ),
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        if done.returncode:
            said = re.sub(r"[^!-~]+", " ", done.stderr.decode(errors="replace")).strip(" .")
            raise UbunyeError(
                f"The packages of {self.side} could not be installed. uv says: "
                f"{redacted(said)[:400]}. Mend that. Or: {_BY_HAND}"
            )
