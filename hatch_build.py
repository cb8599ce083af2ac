"""Building the two optional parts: the JupyterLab extension with Node, and the C extension.

Each is left out if it cannot be built. UBUNYE_LAB and UBUNYE_NATIVE, as skip or require, say
otherwise. A source archive carries the built extension, so a wheel made from that needs no Node.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from setuptools import Distribution, Extension
from setuptools.errors import CCompilerError, PlatformError

SOURCES = ("labextension/*.json", "labextension/s[rct]*/*", "ubunye_nb/ui/frontend/*.js")
NATIVE = "ubunye_core/hashing/_native"
# Buffers joined the limited API in Python 3.11, so 3.10 needs a wheel of its own.
IS_ABI3 = sys.version_info >= (3, 11)
OWN_SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")
SUFFIX = (".pyd" if sys.platform == "win32" else ".abi3.so") if IS_ABI3 else OWN_SUFFIX
BUILT, SHARED = "labextension/dist", "share/jupyter/labextensions/ubunye-nb"


class OptionalParts(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        is_archive = self.target_name == "sdist"
        if self._built("UBUNYE_LAB", "The JupyterLab extension", self._build_extension):
            section, target = ("force_include", BUILT) if is_archive else ("shared_data", SHARED)
            build_data[section][BUILT] = target
        if not is_archive and self._built("UBUNYE_NATIVE", "The C extension", self._compile):
            build_data |= {"pure_python": False, "infer_tag": True}
            build_data["artifacts"].append(f"/{NATIVE}{SUFFIX}")
            if IS_ABI3:
                platform = self.build_config.builder.get_best_matching_tag().rpartition("-")[2]
                build_data["tag"] = f"cp311-abi3-{platform}"

    def _built(self, variable: str, part: str, build: Callable[[], str | None]) -> bool:
        """Return whether a part was built. `build` returns the reason if it could not be."""
        if (wanted := os.environ.get(variable)) == "skip":
            return False
        if (problem := build()) and wanted == "require":
            raise RuntimeError(f"{part} was not built: {problem}.")
        if problem:
            self.app.display_warning(f"{part} is left out: {problem}.")
        return problem is None

    def _compile(self) -> str | None:
        extension = Extension(
            NATIVE.replace("/", "."),
            [f"{NATIVE}.c"],
            py_limited_api=IS_ABI3,
            define_macros=[("Py_LIMITED_API", "0x030B0000")] if IS_ABI3 else [],
            extra_compile_args=["/std:c11"] if sys.platform == "win32" else ["-O3"],
        )
        command = Distribution({"ext_modules": [extension]}).get_command_obj("build_ext")
        with TemporaryDirectory() as folder:
            command.build_lib = command.build_temp = folder
            command.ensure_finalized()
            try:
                command.run()
            except (CCompilerError, PlatformError) as error:
                return f"it needs a working C compiler ({str(error).rstrip('.')})"
            # Python may prefer an older build, and a running kernel may have that one loaded.
            for suffix in (OWN_SUFFIX, SUFFIX):
                Path(self.root, NATIVE + suffix).unlink(missing_ok=True)
            shutil.copy(command.get_outputs()[0], Path(self.root, NATIVE + SUFFIX))
        return None

    def _build_extension(self) -> str | None:
        root = Path(self.root)
        found = (path for pattern in SOURCES for path in root.glob(pattern))
        sources = sorted(found, key=lambda path: path.parts)  # Windows would ignore case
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
