"""Time a passing gate on the flights demo, in plain runs of the same notebook without us.

scripts/setup bench && .venv/bin/python benchmarks/gate.py [ROUNDS]
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import nbformat
from timing import medians

DEMO = Path(__file__).parents[1] / "example_notebooks" / "flights.ipynb"
PROGRAMS = Path(sys.executable).parent
EXECUTE = ["--execute", "--to=notebook", "--stdout", "unmarked.ipynb"]
PLAIN: list[str | Path] = [PROGRAMS / "jupyter-nbconvert", *EXECUTE]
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


def run(folder: Path, *command: str | Path) -> None:
    env = os.environ | {"XDG_CACHE_HOME": str(folder.with_name("cache"))}
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)


def gate(folder: Path, name: str, is_first: bool) -> None:
    if is_first:
        shutil.rmtree(folder.with_name("cache") / "ubunye-nb", ignore_errors=True)
    run(folder, PROGRAMS / "ubunye-nb", "gate", f"--notebook={name}.ipynb", "--base=HEAD")


def main(rounds: int) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        (folder := Path(temporary, "project")).mkdir()
        write_notebooks(folder, "")
        identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
        for words in (["init"], ["add", "."], [*identity, "commit", "-m", "base"]):
            run(folder, "git", *words)
        write_notebooks(folder, "\n\nA reworded introduction.")

        contenders = {"plain": partial(run, folder, *PLAIN), "lean": partial(run, folder, *LEAN)}
        for name in ("marked", "unmarked"):
            for case in TARGETS:
                contenders[f"{name}, {case}"] = partial(gate, folder, name, case == "first gate")
        times = medians(contenders, rounds)

    print("| Run | Seconds | Plain runs | Lean runs | Target |\n|---|---|---|---|---|")
    for title, taken in times.items():
        ratios = f"{taken / times['plain']:.2f} | {taken / times['lean']:.2f}"
        print(f"| {title} | {taken:.2f} | {ratios} | {TARGETS.get(title.partition(', ')[2], '')} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5)
