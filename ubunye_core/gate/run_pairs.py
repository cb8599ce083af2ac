"""Which run of the base is which of the head, and a baseline for each run of the head.

A baseline is put together: it has the base's version of each output, whichever cell made it.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ubunye_core.compare.clocks import spanning
from ubunye_core.compare.comparison import is_bump
from ubunye_core.compare.models import with_metrics
from ubunye_core.compare.pairing import (
    Matching,
    Slot,
    TextLookup,
    comparable_outputs,
    with_new_names,
)
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt

# Two cells are the same one if they share more of their lines and names than this.
_LEAST_LIKENESS = 0.2


@dataclass(frozen=True)
class Known:
    """What a store or a baseline tells of which run is which."""

    # The id of each run's baseline, by that run's id.
    partners: Mapping[str, str] = field(default_factory=dict)
    # The ids of the base's runs whose tasks have not moved to another notebook.
    unmoved: Collection[str] = ()


@dataclass
class Pair:
    after: Receipt
    # The base's run of the same task or cell.
    partner: Receipt | None
    # None for a marked task that is wholly new.
    baseline: Receipt | None
    # The same baseline, from the base's second run.
    again: Receipt | None = None
    # The base's run that each paired output comes from.
    origins: Mapping[str, Receipt] = field(default_factory=dict)


@dataclass
class Orphan:
    """A run of the base that the head has no partner for."""

    run: Receipt
    notebook: str | None
    # Its outputs that the head does not have.
    lost: list[Dataset]
    # The run of the head that has its lines or its outputs.
    heir: Receipt | None


class RunPairs:
    def __init__(
        self,
        before: Sequence[Receipt],
        after: Sequence[Receipt],
        policy: Policy,
        earlier_names: Mapping[str, str],
        text_of: TextLookup,
        known: Known,
    ) -> None:
        self.before, self.after = list(map(with_metrics, before)), list(map(with_metrics, after))
        self._policy = policy
        self._new_names = {old: new for new, old in earlier_names.items()}
        # By position, the head's run for each of the base's.
        self._partners: dict[int, int] = {}
        self._pair_runs(known)
        self._old = self._old_slots()
        self._new = _linked(
            [
                Slot(output, run, number, run.notebook)
                for number, run in enumerate(self.after)
                for output in run.outputs
            ]
        )
        self._matching = Matching(self._old, self._new, text_of)
        self._old_lines, self._new_lines = (self._lines(side) for side in (self.before, self.after))
        self._lost = [slot for slot in self._matching.gone if not self._is_superseded(slot)]

    def notebook_of(self, run: Receipt) -> str | None:
        """Return the name that a run's notebook has now."""
        return self._new_names.get(run.notebook or "", run.notebook)

    def pairs(self, again: Sequence[Receipt] | None) -> Iterator[Pair]:
        partners = {new: self.before[old] for old, new in self._partners.items()}
        second, earlier = self._second_versions(again or ()), self._matching.earlier
        slots, lost = _by_place(self._new), _by_place(self._lost)
        for number, run in enumerate(self.after):
            paired = [(earlier[slot], slot) for slot in slots.get(number, ()) if slot in earlier]
            if (partner := partners.get(number)) is None and run.is_marked and not paired:
                yield Pair(run, None, None)
                continue
            outputs = with_new_names(paired, lost.get(number, ()), run)
            baseline = self._baseline(run, partner, paired).replace(outputs=outputs)
            twins = [(second[old], new) for old, new in paired if old in second]
            repeated = baseline.replace(outputs=with_new_names(twins, (), run))
            baseline = spanning(baseline, [old.run for old, _ in paired])
            repeated = spanning(repeated, [twin.run for twin, _ in twins])
            origins = {new.output.name: old.run for old, new in paired}
            yield Pair(run, partner, baseline, None if again is None else repeated, origins)

    def orphans(self) -> Iterator[Orphan]:
        lost = _by_place(self._lost)
        heirs = {old.place: new.run for new, old in self._matching.earlier.items() if old.is_result}
        for number, run in enumerate(self.before):
            if number not in self._partners:
                host = self._host(run)
                heir = heirs.get(~number) if host is None else self.after[host]
                outputs = [slot.output for slot in lost.get(~number, ())]
                yield Orphan(run, self.notebook_of(run), outputs, heir)

    def is_recut(self, old: Receipt | None, new: Receipt | None) -> bool:
        """Return whether each line of these two runs is somewhere in the other's notebook."""
        gone = old and _sites(old) - self._new_lines.get(self.notebook_of(old), Counter())
        added = new and _sites(new) - self._old_lines.get(new.notebook, Counter())
        return not (gone or added) and not any(run and run.sites is None for run in (old, new))

    def moved_cells(self, notebook: str | None) -> list[int] | None:
        """Return the base's order of a notebook's cells as the head has them, if it differs."""
        cells = {n for n, run in enumerate(self.after) if run.cell and run.notebook == notebook}
        pairs = sorted((new, old) for old, new in self._partners.items() if new in cells)
        ranks = {old: rank for rank, old in enumerate(sorted(old for _, old in pairs))}
        order = [ranks[old] for _, old in pairs]
        return None if order == sorted(order) else order

    # Runs

    def _pair_runs(self, known: Known) -> None:
        def in_notebook(sign: Callable[[Receipt], Hashable]) -> Callable[[Receipt], Hashable]:
            return lambda run: run.cell and (key := sign(run)) and (self.notebook_of(run), key)

        def task_of(run: Receipt) -> Hashable:
            return run.is_marked and run.run_id not in known.unmoved and run.task

        self._pair_known(known.partners)
        self._pair_by(lambda run: run.is_marked and (run.task, self.notebook_of(run)), any_two=True)
        self._pair_by(task_of, any_two=True)
        self._pair_by(in_notebook(lambda run: run.cell and run.cell.id))
        self._pair_by(in_notebook(lambda run: run.code_parts.get(BODY)))
        self._pair_alike()
        self._pair_by_position()

    def _pair_known(self, partners: Mapping[str, str]) -> None:
        places: dict[str | None, list[int]] = {}
        for number, run in enumerate(self.before):
            places.setdefault(run.run_id, []).append(number)
        for number, run in enumerate(self.after):
            if run.is_marked and (free := places.get(partners.get(run.run_id))):
                self._partners[free.pop()] = number

    def _unpaired(self) -> tuple[list[int], list[int]]:
        taken = set(self._partners.values())
        old = [number for number in range(len(self.before)) if number not in self._partners]
        return old, [number for number in range(len(self.after)) if number not in taken]

    def _may_pair(self, old: int, new: int) -> bool:
        """Two marked tasks with different names are linked only by outputs that are the same."""
        was, now = self.before[old], self.after[new]
        return self.notebook_of(was) == now.notebook and not (was.is_marked and now.is_marked)

    def _pair_by(self, sign: Callable[[Receipt], Hashable], any_two: bool = False) -> None:
        old, new = self._unpaired()
        free: dict[Hashable, list[int]] = {}
        for number in new:
            free.setdefault(sign(self.after[number]), []).append(number)
        for number in old:
            alike = free.get(key := sign(self.before[number]))
            if key and alike and (any_two or self._may_pair(number, alike[0])):
                self._partners[number] = alike.pop(0)

    def _pair_alike(self) -> None:
        old, new = self._unpaired()
        were, are = (
            {n: _traits(self.before[n]) for n in old},
            {n: _traits(self.after[n]) for n in new},
        )
        scores = [
            (-len(were[a] & are[b]) / len(were[a] | are[b]), abs(a - b), a, b)
            for a in old
            for b in new
            if were[a] & are[b] and self._may_pair(a, b)
        ]
        for score, _, a, b in sorted(scores):
            if -score > _LEAST_LIKENESS and a in were and b in are:
                self._partners[a] = b
                del were[a], are[b]

    def _pair_by_position(self) -> None:
        old, new = self._unpaired()
        free = set(new)
        for number in old:
            following = self._partners.get(number - 1, -1 if number == 0 else len(self.after)) + 1
            if following in free and self._may_pair(number, following):
                self._partners[number] = following
                free.remove(following)

    def _host(self, run: Receipt) -> int | None:
        """Return the edited run of the head that has taken in every line of one of the base's."""
        lines, partners = _sites(run), {new: old for old, new in self._partners.items()}
        for number, other in enumerate(self.after if lines else ()):
            if other.notebook == self.notebook_of(run):
                had = _sites(self.before[partners[number]]) if number in partners else Counter()
                if not lines - (_sites(other) - had):
                    return number
        return None

    # Outputs

    def _old_slots(self) -> list[Slot]:
        slots = []
        for number, run in enumerate(self.before):
            place = self._partners.get(number, ~number)
            now = self.after[place] if place >= 0 else None
            notebook = now.notebook if now else self.notebook_of(run)
            is_free = self._policy.allow_data_change or bool(now and is_bump(run, now))
            is_let_go = now is None and self._policy.may_remove(run.task)
            for output in () if is_let_go else comparable_outputs(run, now):
                may_go = (is_free and run.is_marked) or self._policy.may_remove(
                    run.task, output.name
                )
                slots.append(Slot(output, run, place, notebook, now is None, may_go))
        return _linked(slots)

    def _is_superseded(self, slot: Slot) -> bool:
        """Return whether an output is gone only because of how the cells are now cut."""
        output, cell, following = slot.output, slot.run.cell, slot.successor
        if slot.is_shown:
            return False
        if following is None or output.name in {*slot.run.appends, *following.run.appends}:
            return False
        if not slot.run.is_marked:
            return True
        homes = [self._host(s.run) if s.is_alone else s.place for s in (slot, following)]
        return cell is not None and homes[0] is not None and homes[0] == homes[1]

    def _baseline(
        self, run: Receipt, partner: Receipt | None, paired: Sequence[tuple[Slot, Slot]]
    ) -> Receipt:
        model = partner or (paired[0][0].run if run.is_marked else run)
        names = run.model_dump(include={"task_path", "usecase", "package", "task_name"})
        baseline = model.replace(
            **names, status="success", model_runs=partner.model_runs if partner else []
        )
        if model is run:
            baseline = baseline.replace(run_id=f"{run.run_id}-new")
        if run.is_marked and model.is_marked:
            return baseline
        # Its lines are those of the base that no other cell has now.
        elsewhere = self._new_lines[run.notebook] - _sites(run)
        lines = self._old_lines.get(run.notebook, Counter()) - elsewhere
        lines &= _sites(run) | (_sites(partner) if partner else Counter())
        # A cell that was split now shows the expression that it ends with.
        were_last = {_ends_with(old) for old in self.before}
        lines.pop("" if _ends_with(run) in were_last else _ends_with(run) or "", None)
        return baseline.replace(sites=" ".join(lines.elements()), version=run.version)

    def _second_versions(self, again: Sequence[Receipt]) -> dict[Slot, Slot]:
        """Return each output of the base as its second run made it."""
        places: dict[Hashable, list[Hashable]] = {}
        for number, run in reversed(list(enumerate(self.before))):
            places.setdefault((run.notebook, run.task), []).append(
                self._partners.get(number, ~number)
            )
        slots = []
        for run in map(with_metrics, again):
            if run.status == "success" and (waiting := places.get((run.notebook, run.task))):
                place = waiting.pop()
                slots += [Slot(output, run, place, self.notebook_of(run)) for output in run.outputs]
        return Matching(_linked(slots), self._old).earlier

    def _lines(self, runs: Sequence[Receipt]) -> dict[str | None, Counter[str]]:
        found: dict[str | None, Counter[str]] = {}
        for run in runs:
            notebook = self.notebook_of(run) if runs is self.before else run.notebook
            found.setdefault(notebook, Counter()).update(_sites(run))
        return found


def _sites(run: Receipt) -> Counter[str]:
    return Counter((run.sites or "").split())


def _ends_with(run: Receipt) -> str | None:
    return run.cell.ends_with if run.cell else None


def _traits(run: Receipt) -> set[Hashable]:
    named = (output.name for output in run.outputs if output.site is None)
    contents = (output.data_hash for output in run.outputs)
    return {*_sites(run), *named, *filter(None, contents)}


def _linked(slots: list[Slot]) -> list[Slot]:
    last: dict[Hashable, Slot] = {}
    for slot in (slot for slot in slots if slot.name):
        if earlier := last.get(key := (slot.notebook, slot.name)):
            earlier.successor = slot
        last[key] = slot
    return slots


def _by_place(slots: Sequence[Slot]) -> dict[Hashable, list[Slot]]:
    found: dict[Hashable, list[Slot]] = {}
    for slot in slots:
        found.setdefault(slot.place, []).append(slot)
    return found
