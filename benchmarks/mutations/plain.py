"""One run without the product, under nbval. It gives both nbval's verdict and the ground truth."""

import hashlib
import io
import json
import os
import tempfile
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from .cells import Notebook, copy_data
from .truth import Output, Things, written

_HERE = Path(__file__).parent
SANITIZER = _HERE / "sanitize.cfg"
_CELL_SECONDS = 300


@dataclass(frozen=True)
class PlainRun:
    # Of each cell, as in a notebook file.
    outputs: list[list[Output]]
    files: Things
    nbval_failed: bool
    error: str | None


class _Watcher:
    """A pytest plugin that keeps the outputs which nbval collects."""

    def __init__(self) -> None:
        self.outputs: list[list[Output]] = []
        self.error: str | None = None

    def pytest_runtest_makereport(self, item: Any, call: pytest.CallInfo[None]) -> None:
        if call.when == "call":
            self.outputs.append(item.test_outputs or [])
        if call.excinfo and str(call.excinfo.value) != "Cell outputs differ":
            names = [output["ename"] for output in item.test_outputs or [] if "ename" in output]
            self.error = f"{names[0] if names else call.excinfo.value} in cell {item.cell_num + 1}"
            item.session.shouldstop = self.error


def plain_run(notebook: Notebook, data: Path, reference: PlainRun | None, cache: Path) -> PlainRun:
    """Run the notebook, unless `cache` has it. nbval expects the outputs of `reference`."""
    expected = reference.outputs if reference else []
    harness = [path.read_text() for path in (_HERE / "data.py", SANITIZER)]
    facts = [notebook.sources, expected, harness, *notebook.modules.items()]
    key = hashlib.sha256(json.dumps(facts, sort_keys=True).encode())
    path = cache / f"{key.hexdigest()[:24]}.json"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_text(json.dumps(asdict(_run(notebook, data, expected))))
        partial.replace(path)
    return PlainRun(**json.loads(path.read_text()))


def _run(version: Notebook, data: Path, expected: Sequence[list[Output]]) -> PlainRun:
    cells = version.sources
    notebook = new_notebook(cells=[new_code_cell(cell) for cell in cells])
    for count, (cell, outputs) in enumerate(zip(notebook.cells, expected, strict=False), 1):
        cell.update(execution_count=count, outputs=nbformat.from_dict(outputs))
    watcher = _Watcher()
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(io.StringIO()) as log:
        folder = Path(scratch)
        copy_data(data, folder)
        version.write_modules(folder)
        nbformat.write(notebook, path := folder / "plain.ipynb")
        flags = [
            *("--disable-plugin-autoload", "-p", "nbval.plugin", "-p", "no:cacheprovider"),
            *("--nbval", "--nbval-current-env", f"--nbval-cell-timeout={_CELL_SECONDS}"),
            *(f"--nbval-sanitize-with={SANITIZER}", f"--rootdir={folder}"),
            *("--assert=plain", "--capture=no", "--tb=line"),
        ]
        code = pytest.main([str(path), *flags], [watcher])
        # Not an error of the notebook's, so it must not be kept as one.
        if not watcher.outputs or (len(watcher.outputs) < len(cells) and not watcher.error):
            raise RuntimeError(f"nbval did not run the notebook:\n{log.getvalue()}")
        for code_file in (path, *folder.glob("*.py"), *folder.glob("__pycache__/*")):
            code_file.unlink()
        return PlainRun(watcher.outputs, written(folder), code != 0, watcher.error)
