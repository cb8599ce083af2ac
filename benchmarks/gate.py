"""Time a passing gate on the flights demo, in plain runs of the same notebook without us.

scripts/setup bench && .venv/bin/python benchmarks/gate.py [ROUNDS]
"""

import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import nbformat
from timing import seconds

DEMO = Path(__file__).parents[1] / "example_notebooks" / "flights.ipynb"
PROGRAMS = Path(sys.executable).parent
EXECUTE = ["--execute", "--to=notebook", "--stdout", "unmarked.ipynb"]
PLAIN = [PROGRAMS / "jupyter-nbconvert", *EXECUTE]
# JupyterLab brings a package that slows nbconvert's start by seconds, and that the gate skips.
SKIPPING = "import sys; sys.modules['rfc3987_syntax'] = None; import nbconvert.nbconvertapp as app"
LEAN = [sys.executable, "-c", f"{SKIPPING}; app.main()", *EXECUTE]
TARGETS = {"first gate": 2.5, "base cached": 1.4}


def write_notebooks(folder: Path, edit: str) -> None:
    """Write the demo with and without its task lines. Its cells of our commands are left out."""
    for name, ours in (("marked", r"(?!)"), ("unmarked", r"%%ubunye_task|%load_ext|# ubunye:")):
        notebook = nbformat.read(DEMO, 4)
        notebook.cells = [cell for cell in notebook.cells if not cell.source.startswith("%ubunye")]
        for cell in notebook.cells:
            cell.source = re.sub(rf"(?m)^({ours}).*\n?", "", cell.source)
        notebook.cells[0].source += edit
        nbformat.write(notebook, folder / f"{name}.ipynb")


def timed(folder: Path, command: Sequence[str | Path], env: Mapping[str, str]) -> list[float]:
    """Return the seconds on the clock and those of the processors."""
    run = partial(subprocess.run, command, cwd=folder, env={**os.environ, **env})
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    clock = seconds(partial(run, check=True, capture_output=True))
    return [clock, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before]


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary, "project")).mkdir()
        write_notebooks(folder, "")
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "base"]):
            timed(folder, ["git", *words], {})
        write_notebooks(folder, "\n\nA reworded introduction.")

        times: dict[tuple[str, str], list[list[float]]] = {}
        for number in range(rounds):
            times.setdefault(("plain run", ""), []).append(timed(folder, PLAIN, {}))
            times.setdefault(("lean run", ""), []).append(timed(folder, LEAN, {}))
            cache = {"XDG_CACHE_HOME": f"{temporary}/cache-{number}"}
            for name in ("marked", "unmarked"):
                gate = [PROGRAMS / "ubunye-nb", "gate", f"--notebook={name}.ipynb", "--base=HEAD"]
                for case in TARGETS:
                    times.setdefault((name, case), []).append(timed(folder, gate, cache))

    medians = {
        key: [statistics.median(column) for column in zip(*rows, strict=True)]
        for key, rows in times.items()
    }
    (plain_clock, plain_cpu), (lean_clock, _) = medians["plain run", ""], medians["lean run", ""]
    print("| Notebook | Case | Seconds | Plain runs | By processor time | Lean runs | Target |")
    print("|---|---|---|---|---|---|---|")
    for (name, case), (clock, cpu) in medians.items():
        ratios = f"{clock / plain_clock:.2f} | {cpu / plain_cpu:.2f} | {clock / lean_clock:.2f}"
        print(f"| {name} | {case} | {clock:.2f} | {ratios} | {TARGETS.get(case, '')} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
