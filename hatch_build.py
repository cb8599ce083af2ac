"""Building the JupyterLab extension into the package, where there is a Node to build it with.

A source archive carries the result, so a wheel made from that needs no Node.
UBUNYE_LAB=skip leaves the extension out, and UBUNYE_LAB=require fails the build without it.
"""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SOURCES = ("labextension/*.json", "labextension/s[rct]*/*", "ubunye_nb/frontend/*.js")
BUILT, SHARED = "labextension/dist", "share/jupyter/labextensions/ubunye-nb"


class LabExtension(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        wanted = os.environ.get("UBUNYE_LAB")
        if wanted == "skip":
            return
        if problem := self._build():
            if wanted == "require":
                raise RuntimeError(f"The JupyterLab extension was not built: {problem}.")
            self.app.display_warning(f"The JupyterLab extension is left out: {problem}.")
        elif self.target_name == "sdist":
            build_data["force_include"][BUILT] = BUILT
        else:
            build_data["shared_data"][BUILT] = SHARED

    def _build(self) -> str | None:
        """Why it cannot be built, if it cannot."""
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
