"""A task's identity, `usecase/package/task`, and the patterns that pick tasks out."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from ubunye_core.model.errors import UbunyeError

DEFAULT_USECASE = "notebooks"
DEFAULT_PACKAGE = "default"
# That of the tasks which record unmarked cells.
UNMARKED_USECASE = "cells"

_LONGEST_PART_BYTES = 200
_NOTEBOOK_SUFFIX = re.compile(r"\.(ipynb|py|md|qmd|rmd)$", re.IGNORECASE)
_FORBIDDEN = re.compile(r'[<>:"/\\|?*\x00-\x1f\x7f\ud800-\udfff]')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³]) *(\..*)?", re.IGNORECASE)


class TaskName(NamedTuple):
    usecase: str
    package: str
    task: str

    @classmethod
    def parse(cls, text: str) -> "TaskName":
        """Parse `task`, `package/task` or `usecase/package/task`. Raises UbunyeError."""
        return TaskPattern.parse(text).with_defaults()

    def __str__(self) -> str:
        return "/".join(self)

    @property
    def short(self) -> str:
        """Return the shortest form that parses back to this name."""
        if self.usecase != DEFAULT_USECASE:
            return str(self)
        return self.task if self.package == DEFAULT_PACKAGE else f"{self.package}/{self.task}"


@dataclass(frozen=True)
class TaskPattern:
    """A task name in which a part that is None matches anything."""

    usecase: str | None = None
    package: str | None = None
    task: str | None = None
    # Chooses among tasks of one name. "" is for the runs whose notebook is not known.
    notebook: str | None = None

    @classmethod
    def qualified(
        cls, text: str | None, usecase: str | None = None, package: str | None = None
    ) -> "TaskPattern":
        """Parse `TASK` or `NOTEBOOK:TASK`. Raises UbunyeError."""
        if text is None or ":" not in text:
            return cls.parse(text, usecase, package)
        notebook, _, task = text.rpartition(":")
        return replace(cls.parse(task, usecase, package), notebook=notebook)

    @classmethod
    def parse(
        cls, task: str | None, usecase: str | None = None, package: str | None = None
    ) -> "TaskPattern":
        parts: list[str | None] = [None] if task is None else [*task.split("/")]
        if len(parts) > 3:
            raise UbunyeError(
                f"The task name {task!r} has too many parts. "
                "Use task, package/task or usecase/package/task."
            )
        merged = []
        for named, flag in zip([None, None, *parts][-3:], (usecase, package, None), strict=True):
            if named is not None and flag is not None and named != flag:
                raise UbunyeError(f"The task name {task!r} contradicts {flag!r}. Give only one.")
            part = flag if named is None else named
            merged.append(None if part is None else _checked(part))
        return cls(*merged)

    def with_defaults(self) -> TaskName:
        usecase, package = self.usecase or DEFAULT_USECASE, self.package or DEFAULT_PACKAGE
        return TaskName(usecase, package, self.task or "")

    def matches(self, name: TaskName) -> bool:
        wanted = (self.usecase, self.package, self.task)
        return all(part in (None, actual) for part, actual in zip(wanted, name, strict=True))

    def matches_in(self, name: TaskName, notebook: str | None) -> bool:
        is_there = self.notebook is None or notebook_stem(self.notebook) == notebook_stem(notebook)
        return is_there and self.matches(name)

    def __str__(self) -> str:
        parts = (self.usecase, self.package, self.task)
        name = "/".join(part or "*" for part in parts).removeprefix("*/").removeprefix("*/")
        return name if self.notebook is None else f"{self.notebook}:{name}"


def notebook_stem(notebook: str | None) -> str:
    """Return what a notebook's path has in common with the text file that jupytext pairs it to."""
    return _NOTEBOOK_SUFFIX.sub("", notebook or "")


def folded(text: str) -> str:
    """Return a name as a file system that ignores case and Unicode form compares it."""
    return unicodedata.normalize("NFC", text).casefold()


def root_of(label: str) -> str:
    """Return the variable in a label such as `parts["a"]`."""
    return re.split(r"[.\[#]", label)[0]


def shortened(run_id: str) -> str:
    return run_id[:8]


def with_repeats(names: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Yield each name with the number of times that it has occurred so far, from 1."""
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name, seen[name]


def _checked(part: str) -> str:
    if forbidden := _FORBIDDEN.search(part):
        problem = f"it has the character {forbidden[0]!r}"
    elif not part:
        problem = "it is empty"
    elif ".." in part or part != part.strip(". "):
        problem = "it has '..', or a dot or a space at one end"
    elif _WINDOWS_DEVICE.fullmatch(part):
        problem = "Windows reserves it"
    elif len(part.encode()) > _LONGEST_PART_BYTES:
        problem = f"it is longer than {_LONGEST_PART_BYTES} bytes"
    else:
        return unicodedata.normalize("NFC", part)
    raise UbunyeError(
        f"{part[:40]!r} cannot be part of a task name: {problem}. "
        "Choose a name that would do for a folder, such as daily_sales."
    )
