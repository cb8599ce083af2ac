"""Measure what a default install adds to pandas, pyarrow and ipykernel, package by package.

scripts/setup bench && .venv/bin/python benchmarks/install_size.py

It makes a fresh environment, and exits 1 if the total is over the limit. A size is the bytes of a
package's installed files. Bytecode, which pip compiles at once and uv on first use, is shown apart.
"""

import subprocess
import sys
import tempfile
from importlib.metadata import Distribution, distributions
from pathlib import Path

from uv import find_uv_bin

ROOT = Path(__file__).parent.parent
BASE = ("pandas", "pyarrow", "ipykernel")
MB, LIMIT_MB = 2**20, 120


def uv(*words: str | Path) -> None:
    subprocess.run([find_uv_bin(), "--quiet", *words], check=True)


def install(environment: Path, *packages: str | Path) -> dict[tuple[str, str], Distribution]:
    """Return all that the environment then has, by name and version."""
    uv("pip", "install", "--compile-bytecode", "--python", environment, *packages)
    folders = [str(folder) for folder in environment.glob("[Ll]ib/**/site-packages")]
    return {(found.name, found.version): found for found in distributions(path=folders)}


def size_mb(package: Distribution) -> float:
    return sum(Path(file.locate()).stat().st_size for file in package.files or ()) / MB


def bytecode_mb(environment: Path) -> float:
    return sum(file.stat().st_size for file in environment.rglob("*.pyc")) / MB


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        environment = Path(folder, "environment")
        uv("venv", environment, "--python", sys.executable)
        base = install(environment, *BASE)
        base_bytecode = bytecode_mb(environment)
        uv("build", ROOT, "--wheel", "--python", sys.executable, "-o", folder)
        everything = install(environment, *Path(folder).glob("*.whl"))
        added = {key: size_mb(package) for key, package in everything.items() if key not in base}
        bytecode = bytecode_mb(environment) - base_bytecode

    large = {key: size for key, size in added.items() if size >= 1}
    total = sum(added.values())
    print("| Package | MB |\n|---|---|")
    for key in sorted(large, key=large.__getitem__, reverse=True):
        print(f"| {' '.join(key)} | {large[key]:.1f} |")
    print(f"| {len(added) - len(large)} smaller ones | {total - sum(large.values()):.1f} |")
    print(f"| **total**, against a limit of {LIMIT_MB} | **{total:.1f}** |")
    print(f"| their bytecode | {bytecode:.1f} |")
    return int(total > LIMIT_MB)


if __name__ == "__main__":
    sys.exit(main())
