"""The notebooks, which have no line of ours in them."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

NOTEBOOKS = ("weekly", "study", "simulation")

Cells = Sequence[str]


class Cell(NamedTuple):
    id: str
    source: str


@dataclass(frozen=True)
class Notebook:
    cells: Sequence[Cell]
    # The text of each Python file beside it, by name.
    modules: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, sources: Cells) -> "Notebook":
        return cls([Cell(f"id{index}", source) for index, source in enumerate(sources)])

    @property
    def sources(self) -> list[str]:
        return [cell.source for cell in self.cells]

    def write_modules(self, folder: Path) -> None:
        for name, text in self.modules.items():
            (folder / name).write_text(text)


def read_cells(notebook: str) -> list[str]:
    text = (Path(__file__).with_name("notebooks") / f"{notebook}.py").read_text()
    return [cell.strip() for cell in re.split(r"^# %%\n", text, flags=re.MULTILINE)[1:]]


def copy_data(data: Path, folder: Path) -> None:
    # With new times, as in a fresh clone.
    shutil.copytree(data, folder / "data", copy_function=shutil.copy)
