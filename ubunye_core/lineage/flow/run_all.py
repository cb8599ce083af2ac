"""Going through the cells in order, to find the value that Run All would give each of them."""

from dataclasses import dataclass, field

from ubunye_core.lineage.executions.execution import Execution
from ubunye_core.lineage.executions.ties import Ties
from ubunye_core.lineage.executions.values import Value, Values
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.model.dependencies import reachable


@dataclass(eq=False)
class Slot:
    """What a name would hold at one point of Run All."""

    # The cell that would have written it.
    step: Step
    # What that cell last left in it. None if it has yet to write it.
    value: Value | None
    # The cells whose being stale would change it.
    sources: list[Step]
    # It shares its object with another name, which only running the cell can bring about.
    is_tied: bool = False
    readers: list[Step] = field(default_factory=list)


@dataclass(eq=False)
class Visit:
    """One cell, as Run All would come to it."""

    # The execution whose results stand for the cell's.
    execution: Execution | None
    # The names that it read, or would read now. None is for one that no cell above writes.
    needs: dict[str, Slot | None]
    # The names that it changes and that share an object, with those that they share it with.
    tied: set[str]
    # Those of them that were other objects when it ran.
    untied: set[str]
    # The slots that it takes over.
    replaced: dict[str, Slot] = field(default_factory=dict)


class RunAll:
    def __init__(self, steps: list[Step], values: Values) -> None:
        self.steps, self.values = steps, values
        self.visits: dict[Step, Visit] = {}
        # What it would leave in each name, but for the cells that have never run.
        self.left: dict[str, Slot] = {}
        self._slots: dict[str, Slot] = {}
        self._ties = Ties()
        for step in steps:
            self.visits[step] = visit = self._visit(step)
            self._write(step, visit)

    def _visit(self, step: Step) -> Visit:
        last = step.last
        if last and last in self.values.repeats and not self._read_the_slots(last):
            last = self.values.repeats[last]
        changing = step.code.changes | step.code.may_change | (step.forecast & step.code.reads)
        reads = set[str]()
        if last:
            changing |= (last.changed | last.suspected | last.spared) - last.indirect
            reads = last.reads - last.indirect
        tied = self._ties.of(changing)
        untied = set[str]()
        if last:
            changed = (last.changed | last.suspected | last.code.changes) - last.indirect
            untied = self._ties.of(changed) - last.indirect - last.writes - last.spared
        if step.code.is_command:
            reads = set()
        else:
            # A function reads its variables when it is called, and may have been edited too.
            reads |= reachable(step.code.reads, self._deferred) & self._slots.keys() | tied
        needs = {name: self._slots.get(name) for name in sorted(reads)}
        for slot in filter(None, needs.values()):
            slot.readers.append(step)
        return Visit(last, needs, tied | {n for n in changing if self._ties.of([n])}, untied)

    def _read_the_slots(self, execution: Execution) -> bool:
        pairs = ((self._slots.get(n), read) for n, read in self.values.given[execution].items())
        return all(s.value and s.value.signature == read.signature for s, read in pairs if s)

    def _deferred(self, name: str) -> set[str]:
        slot = self._slots.get(name)
        return slot.step.code.deferred.get(name, set()) if slot else set()

    def _write(self, step: Step, visit: Visit) -> None:
        last, code = visit.execution, step.code
        made = dict(self.values.made[last]) if last else {}
        if last:
            # What it changed through another name, Run All changes only if they share there too.
            made = {n: v for n, v in made.items() if n not in last.indirect or n in visit.tied}
        pending = (step.forecast | visit.tied) - made.keys() if step.is_pending else set()
        for name in (*made, *pending):
            earlier = self._slots.get(name)
            constant = code.constants.get(name)
            is_repeated = constant and earlier and earlier.step.code.constants.get(name) == constant
            if name in pending and is_repeated:
                continue  # such as a second `import pandas as pd`
            is_settled = bool(last and constant and last.code.constants.get(name) == constant)
            sources = [] if is_settled and name in made else [step]
            self._slots[name] = Slot(step, made.get(name), sources)
            self.left |= {name: self._slots[name]} if last else {}
            visit.replaced |= {name: earlier} if earlier else {}
        if last:
            self._ties.update(last.bound & made.keys(), last.shared)
            for name in made:
                self._slots[name].is_tied = bool(self._ties.of([name]))
            for name in (last.spared - made.keys() - pending) & self._slots.keys():
                slot = self._slots[name]
                self._slots[name] = Slot(slot.step, slot.value, [*slot.sources, step], slot.is_tied)
                self._slots[name].readers = slot.readers
