"""What a refresh does, one action at a time."""

from dataclasses import dataclass
from typing import Literal

from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.page import PageCell
from ubunye_core.model.names import TaskName

# `maybe` is for a dry run, which cannot know whether the cells above will come out the same.
Kind = Literal["rerun", "maybe", "restore", "skip", "stop"]


@dataclass(frozen=True)
class Action:
    # The task's name, or the plain cell's number and first line.
    name: str
    kind: Kind
    why: str
    # For a rerun: the cell, which the caller runs before it asks for the next action.
    cell: PageCell | None = None
    task: TaskName | None = None

    @classmethod
    def of(cls, step: Step, kind: Kind, why: str) -> "Action":
        return cls(step.name, kind, why, step.cell if kind == "rerun" else None, step.code.task)


class StopError(Exception):
    """A rerun would be wrong, or has failed. The message says what to do."""

    def __init__(self, step: Step, why: str) -> None:
        self.action = Action.of(step, "stop", why)
