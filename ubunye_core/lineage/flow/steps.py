"""The cells that Run All would run, in its order, each with its last execution."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field

from ubunye_core.lineage.executions.code import CellCode, Parser
from ubunye_core.lineage.executions.execution import Execution
from ubunye_core.lineage.executions.log import ExecutionLog
from ubunye_core.lineage.page import Page, PageCell
from ubunye_core.model.names import TaskName
from ubunye_core.model.redaction import redacted

_LONGEST_QUOTE = 40
_IS_PREAMBLE = re.compile(r"$|#|%%").match


@dataclass(eq=False)
class Step:
    # The same for this cell after other cells have run.
    key: Hashable
    cell: PageCell
    # As it reads now.
    code: CellCode
    # Otherwise only the order in which cells first ran suggests where it stands.
    is_on_page: bool = False
    # Oldest first.
    executions: list[Execution] = field(default_factory=list)
    # What it may write when it next runs, if its last execution does not say.
    forecast: set[str] = field(default_factory=set)

    @property
    def last(self) -> Execution | None:
        return self.executions[-1] if self.executions else None

    @property
    def is_task(self) -> bool:
        return bool(self.code.task or (self.last and self.last.run))

    @property
    def tasks(self) -> set[TaskName]:
        """Its own task, and those that it calls."""
        runs = [self.last.run, *self.last.inner_runs] if self.last else []
        return set(filter(None, [self.code.task, *(run.task for run in runs if run)]))

    @property
    def is_edited(self) -> bool:
        return bool(self.last and self.last.code.digest != self.code.digest)

    @property
    def is_pending(self) -> bool:
        return self.last is None or self.last.failed or self.is_edited

    @property
    def name(self) -> str:
        if self.code.task:
            return self.code.task.short
        if self.last and self.last.run:
            return self.last.run.title
        if not self.code.source:
            return "code outside any cell"
        lines = [line.strip() for line in self.code.source.strip().splitlines()] or [""]
        first = redacted(next((line for line in lines if not _IS_PREAMBLE(line)), lines[0]))
        first = first if len(first) <= _LONGEST_QUOTE else f"{first[: _LONGEST_QUOTE - 1]}…"
        count = next(
            (e.count for e in reversed(self.executions) if e.count and not e.by_refresh), None
        )
        return f"cell [{count}] ({first})" if count else f"the cell ({first})"


def steps_of(log: ExecutionLog, page: Page | None, parse: Parser) -> list[Step]:
    """Return the page's cells, and the other cells in the order in which they first ran."""
    cells = [cell for cell in page.cells if cell.source.strip()] if page else []
    placed = [Step(c.id or at, c, parse(c.source), is_on_page=True) for at, c in enumerate(cells)]
    finder, others, early = _Finder(placed), dict[Hashable, Step](), list[Step]()
    for execution in (execution for execution in log.executions if not execution.restored):
        step = finder.find(execution)
        if step is None:
            key = _key(execution, others)
            if key not in others:
                others[key] = Step(key, PageCell(execution.cell_id, ""), execution.code)
                early += [others[key]] if execution.is_recalled else []
            step = others[key]
        step.executions.append(execution)
    if not any(step.executions for step in placed):
        page, placed = None, []  # it is some other notebook
    for step in (*placed, *others.values()):
        if step.last and not (step.is_on_page and page and step.last.began <= page.as_of):
            step.code = step.last.code
            step.cell = PageCell(step.cell.id or step.last.cell_id, step.code.source)

    def is_deleted(step: Step) -> bool:
        return bool(page and step.code.source and step.last and step.last.began <= page.as_of)

    later = [step for step in others.values() if step not in early and not is_deleted(step)]
    # They cannot have read from the cells that the user has yet to come to.
    ran = [at for at, step in enumerate(placed, 1) if step.last and not step.code.is_command]
    reached = max(ran, default=0)
    return [*early, *placed[:reached], *later, *placed[reached:]]


def _key(execution: Execution, known: dict[Hashable, Step]) -> Hashable:
    """Return what tells a cell that is on no page from the others."""
    run = execution.run
    if task := execution.code.task or (run.task if run and not execution.cell_id else None):
        # A cell that has just been made a task is still that cell.
        named = (key for key, step in known.items() if step.last and _task_of(step.last) == task)
        own = execution.cell_id if execution.cell_id in known else None
        return own or next(named, execution.cell_id or task)
    return execution.cell_id or (execution.code.digest if execution.code.source else execution)


def _task_of(execution: Execution) -> object:
    return execution.code.task or (execution.run and execution.run.task)


class _Finder:
    """Finds the page's cell for an execution: by its id, or else by its code or its task."""

    def __init__(self, steps: list[Step]) -> None:
        self._by_id = {step.cell.id: step for step in steps if step.cell.id}
        self._alike: defaultdict[object, list[Step]] = defaultdict(list)
        self._places, self._reached = {step: at for at, step in enumerate(steps)}, -1
        for step in steps:
            for key in filter(None, (step.code.digest, step.code.task)):
                self._alike[key].append(step)

    def find(self, execution: Execution) -> Step | None:
        step = self._by_id.get(execution.cell_id or "")
        if step is None and execution.code.source:
            alike = self._alike.get(execution.code.digest) or self._alike.get(execution.code.task)
            # A cell that has its own id is not this one.
            free = [s for s in alike or () if not (execution.cell_id and s.cell.id)]
            below = (step for step in free if self._places[step] > self._reached)
            step = next(below, free[0] if free else None)
        if step:
            self._reached = self._places[step]
        return step
