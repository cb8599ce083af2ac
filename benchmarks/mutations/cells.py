"""The notebooks' cells, plain or with the task line on each."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

NOTEBOOKS = ("weekly", "study", "simulation")
LOAD = "%load_ext ubunye_nb"

Cells = Sequence[str]


def read_cells(notebook: str) -> list[str]:
    text = (Path(__file__).with_name("notebooks") / f"{notebook}.py").read_text()
    return [cell.strip() for cell in re.split(r"^# %%\n", text, flags=re.MULTILINE)[1:]]


def task_name(index: int) -> str:
    return f"cell_{index + 1:02}"


def marked(cells: Cells) -> list[str]:
    return [f"%%ubunye_task {task_name(index)}\n{cell}" for index, cell in enumerate(cells)]


def copy_data(data: Path, folder: Path) -> None:
    # With new times, as in a fresh clone.
    shutil.copytree(data, folder / "data", copy_function=shutil.copy)
