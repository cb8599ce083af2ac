"""Walking back from two versions of an output, through all that differs, to the root causes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache, partial

from ubunye_core.compare.changes import DatasetChange, dataset_change
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store import Store
from ubunye_core.why import causes
from ubunye_core.why.changes import Move, move_between
from ubunye_core.why.columns import Wanted, joined
from ubunye_core.why.makers import Made, Makers
from ubunye_core.why.reads import Read, reads_of
from ubunye_core.why.slices import Cell, Slice
from ubunye_core.why.steps import Cause, Step

DEEPEST = 100


@dataclass
class _Leads:
    """What may explain a step."""

    causes: list[Cause] = field(default_factory=list)
    upstream: list[Step] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.causes or self.upstream)

    def __iadd__(self, other: "_Leads") -> "_Leads":
        self.causes += [cause for cause in other.causes if cause not in self.causes]
        self.upstream += [step for step in other.upstream if step not in self.upstream]
        self.untracked += other.untracked
        return self


@dataclass(frozen=True)
class _Search:
    """One attempt to explain a step."""

    before: Receipt
    after: Receipt
    slices: tuple[Slice, Slice]
    # Whether to follow what seldom explains anything: noise, order, and columns that are not used.
    is_thorough: bool


class Walk:
    """It remembers each step, so several results can share one."""

    def __init__(self, store: Store, policy: Policy, makers: Makers, count_rows: bool) -> None:
        self._store, self._makers = store, makers
        self._between = partial(move_between, store, policy, count_rows=count_rows)
        self._source = cache(store.private.source)
        self._moves: dict[object, Move | None] = {}
        self._steps: dict[object, Step] = {}
        # The older version of each output that is being explained, from the result upwards.
        self._trail: list[Made] = []

    def step(self, old: Made, new: Made, wanted: Wanted = None) -> Step | None:
        """Return why an output differs between two runs, or None if it does not."""
        if (move := self._move(old, new)) is None:
            return None
        if (key := (old.key, new.key, wanted)) not in self._steps:
            step = Step(old.run, new.run, move.change, move.words, move.rows)
            self._trail.append(old)
            try:
                self._explain(step, old, new, wanted)
            finally:
                self._trail.pop()
            self._steps[key] = step
        return self._steps[key]

    def _move(self, old: Made, new: Made) -> Move | None:
        if (key := (old.key, new.key)) not in self._moves:
            self._moves[key] = None if old.key == new.key else self._between(old, new)
        return self._moves[key]

    def _explain(self, step: Step, old: Made, new: Made, wanted: Wanted) -> None:
        if len(self._trail) > DEEPEST:
            step.causes = [causes.too_far_back(step.name, DEEPEST)]
        elif old.run.task == new.run.task or not self._explain_other_cell(step, old, new):
            self._explain_by_reads(step, old, new, wanted)

    def _explain_by_reads(self, step: Step, old: Made, new: Made, wanted: Wanted) -> None:
        runs = old.run, new.run
        was, now = (Cell(r, self._source(r.source_hash), self._store.names.reveal) for r in runs)
        shared = was.milestones & now.milestones
        sliced = was.slice(old.output, shared, wanted), now.slice(new.output, shared, wanted)
        reads = reads_of(*runs, self._makers)
        step.code = sliced[0].text, sliced[1].text
        step.tables = list(_kept_tables(_Search(*runs, sliced, False), reads))
        untracked = [label for label in new.run.untracked if sliced[1].reads(label)]
        # Each looks further afield, for a change that the one before has left unexplained.
        searches = [_Search(*runs, sliced, False), _Search(*runs, sliced, True)]
        searches += [] if untracked else [_Search(*runs, (was.whole, now.whole), True)]
        for search in searches:
            leads = self._leads(search, reads, old.output, new.output)
            leads += _Leads(list(causes.code_causes(runs, (was.source, now.source), search.slices)))
            leads += _Leads(list(causes.setting_causes(*runs)))
            if leads:
                step.causes, step.upstream = leads.causes, leads.upstream
                step.untracked = [*untracked, *leads.untracked]
                return
        unmeasured = [read.label for read in reads if read.is_unmeasured]
        step.causes = [causes.unknown_cause(new.run, [*untracked, *unmeasured])]

    def _explain_other_cell(self, step: Step, old: Made, new: Made) -> bool:
        """Explain a variable that more cells, or fewer, have changed. Return False if it is not."""
        olds, news = list(self._earlier_values(old)), list(self._earlier_values(new))
        tasks = [made.run.task for made in olds]
        added = next((n for n, made in enumerate(news) if made.run.task in tasks), None)
        if added is None:
            return False
        removed = tasks.index(news[added].run.task)
        leads = self._follow(olds[removed], news[added], None, is_thorough=False)
        for made in (*olds[:removed], *news[:added]):
            source = self._source(made.run.source_hash)
            step.causes.append(causes.lone_cell(made, source, is_new=made in news))
        step.causes, step.upstream = [*step.causes, *leads.causes], leads.upstream
        return True

    def _earlier_values(self, made: Made) -> Iterator[Made]:
        """Yield an output, and then each earlier value of its variable that it was made from."""
        for _ in range(DEEPEST):
            yield made
            if not (earlier := self._makers.of(made.run, made.output.name)):
                return
            made = earlier[0]

    def _leads(self, search: _Search, reads: Sequence[Read], old: Dataset, new: Dataset) -> _Leads:
        leads = _Leads()
        for was, now in _own_outputs(search):
            wanted = joined(*(code.starts_from.get(now.output.name) for code in search.slices))
            leads += self._follow(was, now, wanted, search.is_thorough)
        reaching = [read for read in reads if any(map(read.reaches, search.slices))]
        # An output that is just what was read owes nothing to the other reads.
        copied = [read for read in reaching if read.is_held_by(old, new)]
        for read in copied or reaching:
            if read.differs and not is_ambient(read.label):
                leads += self._of_read(search, read)
        return leads

    def _of_read(self, search: _Search, read: Read) -> _Leads:
        wanted = joined(*(code.columns.get(read.label) for code in search.slices))
        leads, is_from_maker = _Leads(), False
        for old, new in read.maker_pairs():
            is_same_table = not new.is_indirect and new.output.location == MEMORY
            leads += self._follow(old, new, wanted if is_same_table else None, search.is_thorough)
            is_from_maker |= bool((move := self._move(old, new)) and move.is_known)
        if leads and any(made.is_indirect for made in (*read.old_makers, *read.new_makers)):
            leads.untracked.append(f"the cells that made {read.label}")
        if leads or is_from_maker or read.is_unmeasured:
            return leads
        if read.digests:
            return _Leads([causes.parameter_cause(self._store, read.label, *read.digests)])
        if not (change := read.change):
            return _Leads(list(causes.lone_source(read.old, read.new)))
        was, now = _holder(search.before, change.before), _holder(search.after, change.after)
        move = self._move(was, now) if was and now else None
        move = move or Move.of_receipts(change)
        is_faint = not search.is_thorough and (move.is_harmless or move.spares(wanted))
        return _Leads([] if is_faint else [causes.source_cause(change, move)])

    def _follow(self, old: Made, new: Made, wanted: Wanted, is_thorough: bool) -> _Leads:
        move = self._move(old, new)
        if move is None or (not is_thorough and (move.is_harmless or move.spares(wanted))):
            return _Leads()
        if any(new.key == earlier.key for earlier in self._trail):
            # Going on would compare each run with the one before it, back to the very first.
            return _Leads([causes.rerun_cause(new)])
        step = self.step(old, new, None if is_thorough else wanted)
        # A lazy frame may have no hash. It is on the path only if something reaches it.
        return _Leads(upstream=[step] if step and (move.is_known or step.is_explained) else [])


def _own_outputs(search: _Search) -> Iterator[tuple[Made, Made]]:
    """Yield the outputs of the same two runs that the slices start from."""
    runs = search.before, search.after
    old, new = ({o.name: o for o in run.outputs if o.location == MEMORY} for run in runs)
    # Only the later run's: with both, an edit that swaps two statements would make a loop.
    for name in search.slices[1].starts_from:
        yield Made(search.before, old[name]), Made(search.after, new[name])


def _kept_tables(search: _Search, reads: Sequence[Read]) -> Iterator[DatasetChange]:
    pairs = list(_own_outputs(search))
    pairs += [p for read in reads if read.reaches(search.slices[1]) for p in read.maker_pairs()]
    for was, now in pairs:
        if all(made.output.kept and not made.output.kind for made in (was, now)):
            yield dataset_change(was.output, now.output)


def _holder(run: Receipt, read: Dataset) -> Made | None:
    """Return an output of the run that holds what it read. Inputs themselves are not kept."""
    same = (o for o in run.outputs if o.kept and o.data_hash and o.data_hash == read.data_hash)
    return next((Made(run, output) for output in same), None)
