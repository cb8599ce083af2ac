"""Walking back from two versions of an output, through all that differs, to the root causes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

from ubunye_core.compare.causes import same_files
from ubunye_core.compare.changes import DatasetChange, State, dataset_change
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store
from ubunye_core.why import causes
from ubunye_core.why.changes import Move, move_between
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

    def __bool__(self) -> bool:
        return bool(self.causes or self.upstream)

    def __iadd__(self, other: "_Leads") -> "_Leads":
        self.causes += [cause for cause in other.causes if cause not in self.causes]
        self.upstream += [step for step in other.upstream if step not in self.upstream]
        return self


class Walk:
    """It remembers each step, so several results can share one."""

    def __init__(self, store: Store, policy: Policy, makers: Makers, count_rows: bool) -> None:
        self._store, self._makers = store, makers
        self._between = partial(move_between, store, policy, count_rows=count_rows)
        self._source = cache(store.private.source)
        self._moves: dict[object, Move | None] = {}
        self._steps: dict[object, Step] = {}
        # The outputs that are being explained, from the result upwards.
        self._trail: list[Made] = []

    def step(self, old: Made, new: Made) -> Step | None:
        """Return why an output differs between two runs, or None if it does not."""
        if (key := (old.key, new.key)) not in self._steps:
            if (move := self._move(old, new)) is None:
                return None
            step = Step(old.run, new.run, move.change, move.words, move.rows)
            self._trail.append(old)
            try:
                self._explain(step, old, new)
            finally:
                self._trail.pop()
            self._steps[key] = step
        return self._steps[key]

    def _move(self, old: Made, new: Made) -> Move | None:
        if (key := (old.key, new.key)) not in self._moves:
            self._moves[key] = None if old.key == new.key else self._between(old, new)
        return self._moves[key]

    def _explain(self, step: Step, old: Made, new: Made) -> None:
        if len(self._trail) > DEEPEST:
            text = f"more than {DEEPEST} steps back. Ask why of {step.name} to go on"
            step.causes = [causes.plain_cause("unknown", step.name, text)]
            return
        was, now = (Cell(made.run, self._source(made.run.source_hash)) for made in (old, new))
        shared = was.milestones & now.milestones
        sliced = was.slice(old.output, shared), now.slice(new.output, shared)
        reads = reads_of(old.run, new.run, self._makers)
        step.code = sliced[0].text, sliced[1].text
        step.tables = list(self._tables(old, new, reads, sliced))
        step.untracked = [label for label in new.run.untracked if sliced[1].reads(label)]
        # Each attempt looks further afield, for a change that the one before left unexplained.
        for slices, is_thorough in (
            (sliced, False),
            (sliced, True),
            ((was.whole, now.whole), True),
        ):
            leads = self._leads(old, new, reads, slices, is_thorough)
            runs, sources = (old.run, new.run), (was.source, now.source)
            leads += _Leads(list(causes.code_causes(runs, sources, slices)))
            leads += _Leads(list(causes.setting_causes(*runs)))
            if leads:
                step.causes, step.upstream = leads.causes, leads.upstream
                return
            if step.untracked and is_thorough:
                break
        unmeasured = [read.label for read in reads if read.is_unmeasured]
        step.causes = [causes.unknown_cause(new.run, [*step.untracked, *unmeasured])]
        step.untracked = ()

    def _leads(
        self,
        old: Made,
        new: Made,
        reads: Sequence[Read],
        slices: tuple[Slice, Slice],
        is_thorough: bool,
    ) -> _Leads:
        leads = _Leads()
        for was, now in _own_outputs(old.run, new.run, slices):
            leads += self._follow(was, now, is_thorough)
        reaching = [read for read in reads if any(map(read.reaches, slices))]
        # An output that is just what was read has no other cause.
        copied = [read for read in reaching if read.is_held_by(old.output, new.output)]
        for read in copied or reaching:
            leads += self._of_read(read, old.run, new.run, is_thorough)
        return leads

    def _follow(self, old: Made, new: Made, is_thorough: bool) -> _Leads:
        move = self._move(old, new)
        step = self.step(old, new) if move and (is_thorough or not move.is_harmless) else None
        if step is None or (not step.change.changed and not step.is_explained):
            return _Leads()  # a lazy frame has no hash, and nothing suggests that it moved
        return _Leads(upstream=[step])

    def _of_read(self, read: Read, before: Receipt, after: Receipt, is_thorough: bool) -> _Leads:
        if not read.differs or is_ambient(read.label):
            return _Leads()
        leads, is_noise = _Leads(), False
        for old, new in read.maker_pairs():
            move = self._move(old, new)
            leads += self._of_makers(old, new, is_thorough)
            is_noise |= bool(move and move.is_harmless)
        if leads or is_noise or read.is_unmeasured or (read.is_faint and not is_thorough):
            return leads
        return _Leads(list(self._root(read, before, after)))

    def _of_makers(self, old: Made, new: Made, is_thorough: bool) -> _Leads:
        move = self._move(old, new)
        if move is None or (move.is_harmless and not is_thorough):
            return _Leads()
        if any(new.key == earlier.key for earlier in self._trail):
            # Going on would compare each run with the one before it, back to the very first.
            text = (
                f"{causes.place_of(new.run)} ran again, on the {new.output.name} that it had made"
            )
            return _Leads([causes.plain_cause("rerun", new.output.name, text)])
        if old.run.task != new.run.task and (step := self._across_cells(old, new, move)):
            return _Leads(upstream=[step])
        return self._follow(old, new, True)

    def _across_cells(self, old: Made, new: Made, move: Move) -> Step | None:
        """Return the step of a variable that one more cell, or one fewer, has changed."""
        if (key := (old.key, new.key)) in self._steps:
            return self._steps[key]
        olds, news = list(self._chain(old)), list(self._chain(new))
        meetings = (
            (a, b)
            for a, x in enumerate(olds)
            for b, y in enumerate(news)
            if x.run.task == y.run.task
        )
        if (meeting := next(meetings, None)) is None:
            return None
        step = Step(old.run, new.run, move.change, move.words, move.rows)
        step.causes += [self._lone_cell(made, is_new=False) for made in olds[: meeting[0]]]
        step.causes += [self._lone_cell(made, is_new=True) for made in news[: meeting[1]]]
        earlier = self._of_makers(olds[meeting[0]], news[meeting[1]], False)
        step.causes += earlier.causes
        step.upstream = earlier.upstream
        self._steps[key] = step
        return step

    def _chain(self, made: Made) -> Iterator[Made]:
        """Yield an output, and then each earlier value of its variable that it was made from."""
        for _ in range(DEEPEST):
            yield made
            if not (earlier := self._makers.of(made.run, made.output.name)):
                return
            made = earlier[0]

    def _lone_cell(self, made: Made, is_new: bool) -> Cause:
        place, source = causes.place_of(made.run), self._source(made.run.source_hash)
        text = f"{place} {'now' if is_new else 'no longer'} changes {made.output.name}"
        body = source.body if source else ""
        code = ("", body) if is_new else (body, "")
        return Cause("code", place, Wording.plain(text), code if body else None)

    def _root(self, read: Read, before: Receipt, after: Receipt) -> Iterator[Cause]:
        if read.digests:
            yield causes.parameter_cause(self._store, read.label, *read.digests)
        elif read.change:
            yield self._source_cause(read.change, before, after)
        elif (dataset := read.new or read.old) and dataset.location != MEMORY:
            verb = "is now read" if read.new else "is no longer read"
            yield causes.plain_cause("source", dataset.name, f"{dataset.name} {verb}")

    def _source_cause(self, change: DatasetChange, before: Receipt, after: Receipt) -> Cause:
        old, new = change.sides
        name = new.name if old.name == new.name else f"{old.name} → {new.name}"
        if new.location == MEMORY:
            name += ", made where nothing was recorded"
        was, now = _holder(before, old), _holder(after, new)
        move = self._move(was, now) if was and now else None
        what = move.words.none if move else change.describe()
        if same_files(old, new) is False and change.data is State.UNKNOWN:
            what = "its bytes differ"
        cause = causes.plain_cause("source", new.name, f"{name}: {what}")
        return replace(cause, rows=move.rows if move else None)

    def _tables(
        self, old: Made, new: Made, reads: Sequence[Read], slices: tuple[Slice, Slice]
    ) -> Iterator[DatasetChange]:
        pairs = list(_own_outputs(old.run, new.run, slices))
        pairs += [p for read in reads if read.reaches(slices[1]) for p in read.maker_pairs()]
        for was, now in pairs:
            if all(made.output.kept and not made.output.kind for made in (was, now)):
                yield dataset_change(was.output, now.output)


def _own_outputs(
    before: Receipt, after: Receipt, slices: tuple[Slice, Slice]
) -> Iterator[tuple[Made, Made]]:
    """Yield the outputs of the same two runs that the slices start from."""
    old, new = ({o.name: o for o in run.outputs if o.location == MEMORY} for run in (before, after))
    # Only the later run's: with both, an edit that swaps two statements would make a loop.
    for name in (name for name in slices[1].starts_from if name in old):
        yield Made(before, old[name]), Made(after, new[name])


def _holder(run: Receipt, read: Dataset) -> Made | None:
    """Return an output of the run that holds what it read. Inputs themselves are not kept."""
    same = (o for o in run.outputs if o.kept and o.data_hash and o.data_hash == read.data_hash)
    return next((Made(run, output) for output in same), None)
