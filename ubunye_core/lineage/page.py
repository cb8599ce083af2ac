"""A notebook's code cells, in the order in which Run All would run them."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ubunye_core.lineage.executions.code import CellCode


@dataclass(frozen=True)
class PageCell:
    id: str | None
    source: str


@dataclass(frozen=True)
class Page:
    cells: Sequence[PageCell]
    # When it read like this. A cell that ran later is as it ran.
    as_of: datetime


@dataclass(frozen=True)
class TaskCell:
    """What a page says of a task's last run, to a process that did not run it."""

    is_edited: bool
    above: Sequence["CellCode"]
