"""What one side's dependency files ask for."""

import ast
import configparser
import json
import posixpath
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_LISTS = re.compile(r"(.*[-_.])?(requirements|constraints)([-_.].*)?\.(txt|in|lock)")
_TOML_LOCKS = re.compile(r"(uv|poetry|pdm)\.lock|pylock(\.\w+)?\.toml")
_CONDA = re.compile(r"(environment|conda)([-_.]\w+)?\.ya?ml")
# Only their own tools can build from these.
_OPAQUE = ("pixi.lock", "conda-lock.yml")
_PYTHONS = (".python-version", "runtime.txt")
_OTHERS = ("pyproject.toml", "Pipfile", "Pipfile.lock", "setup.cfg", "setup.py")
_SUBFOLDERS = ("requirements", "binder", ".binder")
_INDEX_OPTION = re.compile(
    r"(-i|--index-url|--extra-index-url|-f|--find-links)[ =]*(\S+)|--no-index"
)


class Need(Enum):
    # The notebooks cannot be expected to run without it.
    REQUIRED = "required"
    # Of an extra, a group or a second list. It counts only if it differs between the sides.
    OPTIONAL = "optional"
    # Of a lock or of constraints. It fixes the version, if the package is there at all.
    LIMIT = "limit"
    # Of conda, whose names need not be PyPI's. It is like a limit if it names an installed package.
    CONDA = "conda"


class Wish(NamedTuple):
    requirement: Requirement
    need: Need
    file: str

    @property
    def package(self) -> str:
        return canonicalize_name(self.requirement.name)


@dataclass
class Dependencies:
    wishes: list[Wish] = field(default_factory=list)
    # Where to find packages, as lines of a requirements file.
    indexes: list[str] = field(default_factory=list)
    # For each file, what it says that uv cannot install.
    opaque: dict[str, list[str]] = field(default_factory=dict)
    files: set[str] = field(default_factory=set)

    def asked(self, package: str) -> set[str]:
        """Return what is asked of a package, whichever file asks and however it is spelt."""
        wanted = (wish.requirement for wish in self.wishes if wish.package == package)
        return {
            part for r in wanted for part in ("", r.url or "", *r.extras, *map(str, r.specifier))
        }


def dependency_files(files: Iterable[str], notebooks: Iterable[str]) -> list[str]:
    """Return those in the notebooks' folders and above. Any other is another project's."""
    folders = {folder for name in notebooks for folder in PurePosixPath(name).parents}
    found = []
    for path in map(PurePosixPath, files):
        is_inner = path.parent.name in _SUBFOLDERS and path.parent.parent in folders
        is_known = path.name in (*_OPAQUE, *_PYTHONS, *_OTHERS) or any(
            kind.fullmatch(path.name) for kind in (_LISTS, _TOML_LOCKS, _CONDA)
        )
        is_listed = is_inner and path.parent.name == "requirements" and path.suffix == ".txt"
        if is_listed or (is_known and (is_inner or path.parent in folders)):
            found.append(str(path))
    return sorted(found)


def read_dependencies(tree: Path, files: Iterable[str], top: Path) -> Dependencies:
    """Read the files of `tree`. A path that it lacks is one of `top`."""
    reader = _Reader(tree, top)
    for file in (file for file in files if (tree / file).is_file()):
        try:
            reader.read(file)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, SyntaxError):
            # Then any edit to it counts.
            reader.found.opaque[file] = [(tree / file).read_bytes().hex()]
    return reader.found


class _Reader:
    def __init__(self, tree: Path, top: Path) -> None:
        self._tree, self._top, self.found = tree, top, Dependencies()
        self._included: set[tuple[str, Need]] = set()

    def read(self, file: str) -> None:
        name, text = posixpath.basename(file), self._text(file)
        if name in _PYTHONS:
            wanted = re.search(r"\d+\.\d+", text)
            if wanted and wanted[0] != "{}.{}".format(*sys.version_info):
                self.found.opaque[file] = [wanted[0]]
        elif name in _OPAQUE:
            self.found.opaque[file] = re.sub(r"(?m)^\s*#.*", "", text).split()
        elif name == "pyproject.toml":
            self._pyproject(file, tomllib.loads(text))
        elif _TOML_LOCKS.fullmatch(name):
            lock = tomllib.loads(text)
            self._lock(file, lock.get("package") or lock.get("packages", []))
        elif name == "Pipfile":
            self._unless_locked(file, "Pipfile.lock", tomllib.loads(text).get("packages"))
        elif name == "Pipfile.lock":
            pins = json.loads(text).get("default", {}).items()
            self._lock(file, [pin | {"name": package} for package, pin in pins])
        elif name in ("setup.cfg", "setup.py"):
            self._lines(file, _install_requires(name, text), Need.REQUIRED)
        elif _CONDA.fullmatch(name):
            self._conda(file, text)
        else:
            is_main = re.fullmatch(r"(requirements|base|common|main)\.(txt|in|lock)", name)
            other = Need.LIMIT if "constraints" in name else Need.OPTIONAL
            self._list(file, Need.REQUIRED if is_main else other)

    def _text(self, file: str) -> str:
        self.found.files.add(file)
        content = (self._tree / file).read_bytes()
        # PowerShell's `pip freeze >` writes UTF-16.
        return content.decode("utf-16" if content.startswith(b"\xff\xfe") else "utf-8-sig")

    def _list(self, file: str, need: Need) -> None:
        if (file, need) not in self._included:
            self._included.add((file, need))
            self._lines(file, re.sub(r"\\\r?\n", " ", self._text(file)).splitlines(), need)

    def _lines(self, file: str, lines: Iterable[object], need: Need) -> None:
        folder = posixpath.dirname(file)
        for given in lines:
            line = re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", str(given)).strip()
            if included := re.fullmatch(r"(-r|--requirement|-c|--constraint)[ =]*(\S+)", line):
                path = posixpath.normpath(posixpath.join(folder, included[2]))
                self._list(path, Need.LIMIT if "-c" in included[1] else need)
            elif option := _INDEX_OPTION.fullmatch(line):
                place = option[2] and self._url(folder, option[2])
                self.found.indexes.append(f"{option[1]} {place}" if place else line)
            elif line:
                self._requirement(file, re.sub(r"^(-e|--editable)[ =]*", "", line), need)

    def _requirement(self, file: str, line: str, need: Need) -> None:
        folder = posixpath.dirname(file)
        if wheel := re.fullmatch(r"(\S*/)?(\w+)-\S+\.whl", line):
            line = f"{wheel[2]} @ {self._url(folder, line)}"
        elif egg := re.fullmatch(r"(\S+)#egg=([\w.-]+)", line):
            line = f"{egg[2]} @ {egg[1]}"
        try:
            requirement = Requirement(line)
        except InvalidRequirement:
            # A folder is the project's own code, which each side has anyway.
            if not line.startswith((".", "-", "file:")):
                self.found.opaque.setdefault(file, []).append(line)
            return
        if not requirement.marker or requirement.marker.evaluate():
            requirement.marker = None
            self.found.wishes.append(Wish(requirement, need, file))

    def _url(self, folder: str, place: str) -> str:
        if "://" in place or place.startswith("$"):
            return place
        # The working tree's comes first, so that an unchanged path has one URL on both sides.
        paths = [tree / folder / place for tree in (self._top, self._tree)]
        return next(filter(Path.exists, paths), paths[0]).resolve().as_uri()

    def _pyproject(self, file: str, keys: dict[str, Any]) -> None:
        project, tools = keys.get("project", {}), keys.get("tool", {})
        uv, poetry = tools.get("uv", {}), tools.get("poetry", {})
        sources = uv.get("sources", {})
        own = {canonicalize_name(name) for name in (*sources, project.get("name", ""))}

        def add(lines: Iterable[object], need: Need) -> None:
            names = ((line, re.match(r"[\w.-]+", line)) for line in lines if isinstance(line, str))
            self._lines(
                file, (t for t, n in names if n and canonicalize_name(n[0]) not in own), need
            )

        add(project.get("dependencies", ()), Need.REQUIRED)
        groups = project.get("optional-dependencies", {}), keys.get("dependency-groups", {})
        for lines in (*groups[0].values(), *groups[1].values(), uv.get("dev-dependencies", ())):
            add(lines, Need.OPTIONAL)
        add(uv.get("constraint-dependencies", ()), Need.LIMIT)
        self._unless_locked(file, "uv.lock", sources, uv.get("override-dependencies"))
        self._unless_locked(file, "poetry.lock", poetry.get("dependencies"), poetry.get("group"))
        self._unless_locked(file, "pixi.lock", tools.get("pixi", {}).get("dependencies"))

    def _unless_locked(self, file: str, lock: str, *tables: object) -> None:
        if any(tables) and not (self._tree / file).with_name(lock).is_file():
            text = json.dumps(tables, sort_keys=True, default=str)
            self.found.opaque.setdefault(file, []).append(text)

    def _lock(self, file: str, packages: Iterable[dict[str, Any]]) -> None:
        for package in packages:
            source = package.get("source", {})
            markers = package.get("resolution-markers") or [
                package.get("markers") or package.get("marker")
            ]
            if {"editable", "virtual", "directory"} & {*source, *package, source.get("type")}:
                continue
            if not any(not isinstance(marker, str) or _holds(marker) for marker in markers):
                continue
            name, version = package["name"], package.get("version", "").removeprefix("==")
            origin = source.get("git") or source.get("resolved_reference") or package.get("vcs")
            if origin or not version:
                pinned = origin or package.get("ref") or package.get("archive")
                self.found.opaque.setdefault(file, []).append(f"{name} {pinned}")
            else:
                self._requirement(file, f"{name}=={version}", Need.LIMIT)

    def _conda(self, file: str, text: str) -> None:
        import yaml

        try:
            entries = (yaml.safe_load(text) or {}).get("dependencies") or ()
        except yaml.YAMLError:
            raise ValueError from None
        for entry in entries:
            if isinstance(entry, dict):
                self._lines(file, entry.get("pip") or (), Need.REQUIRED)
            else:
                # To conda, `=2.2` is any 2.2.x, and a second `=` starts the name of a build.
                line = re.sub(r"^.*::", "", str(entry))
                line = re.sub(r"^([\w.-]+) *[= ] *(\d[\w.]*?)\.?\*?(=.*)?$", r"\1==\2.*", line)
                self._requirement(file, line, Need.CONDA)


def _holds(marker: str) -> bool:
    with suppress(ValueError, LookupError):
        return Marker(marker).evaluate()
    return True


def _install_requires(name: str, text: str) -> Iterator[str]:
    if name == "setup.cfg":
        parser = configparser.ConfigParser(interpolation=None)
        with suppress(configparser.Error):
            parser.read_string(text)
            yield from parser.get("options", "install_requires", fallback="").splitlines()
        return
    nodes = list(ast.walk(ast.parse(text)))
    values = {ast.unparse(n.targets[0]): n.value for n in nodes if isinstance(n, ast.Assign)}
    for node in nodes:
        if isinstance(node, ast.keyword) and node.arg == "install_requires":
            # If it is computed, it comes from a list that is read too.
            with suppress(ValueError):
                yield from ast.literal_eval(values.get(ast.unparse(node.value), node.value))
