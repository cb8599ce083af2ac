"""Building the two optional parts: the JupyterLab extension with Node, and the C extension.

Each is left out if it cannot be built. UBUNYE_LAB and UBUNYE_NATIVE, as skip or require, say
otherwise. A source archive carries the built extension, so a wheel made from that needs no Node.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sysconfig
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = ("labextension/*.json", "labextension/s[rct]*/*", "ubunye_nb/ui/frontend/*.js")
NATIVE = "ubunye_core/hashing/_native"
BUILT, SHARED = "labextension/dist", "share/jupyter/labextensions/ubunye-nb"


class OptionalParts(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        is_archive = self.target_name == "sdist"
        if self._built("UBUNYE_LAB", "The JupyterLab extension", self._build_extension):
            section, target = ("force_include", BUILT) if is_archive else ("shared_data", SHARED)
            build_data[section][BUILT] = target
        library = NATIVE + sysconfig.get_config_var("EXT_SUFFIX")
        compile_library = partial(self._compile, library)
        if not is_archive and self._built("UBUNYE_NATIVE", "The C extension", compile_library):
            build_data |= {"pure_python": False, "infer_tag": True}
            build_data["artifacts"].append(f"/{library}")

    def _built(self, variable: str, part: str, build: Callable[[], str | None]) -> bool:
        """Return whether a part was built. `build` returns the reason if it could not be."""
        if (wanted := os.environ.get(variable)) == "skip":
            return False
        if (problem := build()) and wanted == "require":
            raise RuntimeError(f"{part} was not built: {problem}.")
        if problem:
            self.app.display_warning(f"{part} is left out: {problem}.")
        return problem is None

    def _compile(self, library: str) -> str | None:
        linker = shlex.split(sysconfig.get_config_var("LDSHARED") or "")
        compiler = shlex.split(os.environ.get("CC", "")) or linker[:1]
        if not (linker and shutil.which(compiler[0])):
            return "it needs a C compiler"
        flags = [*linker[1:], "-O3", "-fPIC", "-I", sysconfig.get_path("include")]
        # A running kernel may have the old one loaded.
        Path(self.root, library).unlink(missing_ok=True)
        failed = subprocess.call([*compiler, *flags, f"{NATIVE}.c", "-o", library], cwd=self.root)
        return "it did not compile" if failed else None

    def _build_extension(self) -> str | None:
        root = Path(self.root)
        sources = sorted(path for pattern in SOURCES for path in root.glob(pattern))
        digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
        stamp = root / BUILT / "sources.sha256"
        if stamp.is_file() and stamp.read_text() == digest:
            return None
        if not (npm := shutil.which("npm")):
            return "it needs Node.js 20 or later"
        folder = root / "labextension"
        installed = folder / "node_modules" / ".package-lock.json"
        lock_time = (folder / "package-lock.json").stat().st_mtime
        is_current = installed.exists() and installed.stat().st_mtime >= lock_time
        steps = [["ci", "--include=dev", "--no-audit", "--no-fund"]] * (not is_current)
        for words in (*steps, ["run", "build"]):
            if subprocess.call([npm, *words], cwd=folder):
                return f"`npm {' '.join(words[:2])}` failed"
        stamp.write_text(digest)
        return None
