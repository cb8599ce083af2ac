"""Running the chosen notebooks on both sides, with the base from the cache where that is safe."""

import os
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from ubunye_core.gate.base_and_head import Side
from ubunye_core.model.locations import URL
from ubunye_nb.ci.base_cache import BaseCache, CachedBase
from ubunye_nb.ci.choice import Choice, Chooser
from ubunye_nb.ci.guard.trace import stamp
from ubunye_nb.ci.path_patterns import covers
from ubunye_nb.ci.side import Attempt, SideRunner, data_advice, unjudged


class WriterAdded(Exception):
    """A run read a file that another notebook writes. That is now chosen too, so start again."""


@dataclass
class BothSides:
    chooser: Chooser
    choice: Choice
    base: SideRunner
    head: SideRunner
    cache: BaseCache | None
    _kept: list[Side] = field(default_factory=list)
    _before: Attempt | None = None

    def cached_base(self) -> CachedBase | None:
        return self.cache.load() if self.cache else None

    def run_base(self) -> CachedBase:
        """Run the base, and cache it if that is safe. Raises WriterAdded."""
        trees = self.base.executor.trees
        # Taken first, so that a file which changes during the run does not pass for the old one.
        stamps = {name: stamp(self.chooser.head.tree / name) for name in trees.lacking}
        last = self._before = self._settled(self.base, self.choice.before, (), ())
        # Native code may have read a file unseen before it wrote to it, as DuckDB does.
        reads = [p for name in last.order for p in self.base.project.use(name).reads if p != "*"]
        changed = last.written.intersection(stamps) - last.hidden
        used = last.read | {name for name in changed if covers(reads, name)}
        read = {str(self.chooser.head.tree / name): stamps[name] for name in used}
        outside = {path for seen in last.observations for path in seen.outside or ()}
        outside |= _outside_inputs(last)
        read |= {path: stamp(path) for path in (*outside, *map(str, trees.linked))}
        outputs = changed - last.read
        found = CachedBase.of(last.outcomes, last.hidden, outputs, read)
        if self.cache and self._is_repeatable(last):
            self.cache.save(found)
        self._keep(last.outcomes)
        return found

    @property
    def before(self) -> Side:
        assert self._before
        return self._before.outcomes

    def run_head(self, base: CachedBase) -> Side:
        """Raises WriterAdded."""
        last = self._settled(self.head, self.choice.after, base.made, base.outputs)
        for file, script in self.chooser.edited_scripts(last.read, self.choice).items():
            problem = (
                f"it reads {file}, which git lacks and the changed {script} writes. Name that "
                f"script with --notebook too. {data_advice([file], last.read)}"
            )
            last = unjudged(last, [file], problem)
        return self._keep(last.outcomes)

    def again(self, names: Collection[str]) -> Side:
        """Run the base once more, with these notebooks and the earlier ones that wrote a file."""
        assert self._before
        order = self._before.order
        end = max((at + 1 for at, name in enumerate(order) if name in names), default=0)
        pairs = zip(order[:end], self._before.observations, strict=False)
        needed = [name for name, seen in pairs if name in names or seen.written]
        second = self.base.attempt(needed, self._before.hidden).outcomes
        # A report draws the store's latest runs, which must be the working tree's.
        shutil.rmtree(self.base.executor.scratch.store().lineage, ignore_errors=True)
        self.save(*self._kept)
        return second

    def save(self, *sides: Side) -> None:
        store = self.base.executor.scratch.store()
        for receipt in (run for side in sides for outcome in side for run in outcome.receipts):
            store.receipts.save(receipt)

    def _keep(self, side: Side) -> Side:
        """Put the earlier sides' receipts back in the store, as each refill empties it."""
        self.save(*self._kept, side)
        self._kept.append(side)
        return side

    def _settled(
        self,
        side: SideRunner,
        names: Iterable[str],
        made: Collection[str],
        outputs: Collection[str],
    ) -> Attempt:
        last = side.run(list(names), made, outputs)
        for name, seen in zip(last.order, last.observations, strict=True):
            if self.chooser.add_writers(side.project, name, seen.read, self.choice):
                if side.may_repeat:
                    raise WriterAdded
                problem = "it reads a file that another notebook writes. Name that notebook too."
                return unjudged(last, seen.read, problem)
        return last

    def _is_repeatable(self, last: Attempt) -> bool:
        """Return whether all that the run read is known, so that a change to it would show."""
        return not (
            any(outcome.error or outcome.invalid for outcome in last.outcomes)
            or any(seen.outside is None for seen in last.observations)
            or any(self.base.project.use(name).reads_outside for name in last.order)
            # A folder's stamp says nothing of its files, and a URL has none.
            or not all(map(os.path.isfile, _outside_inputs(last)))
        )


def _outside_inputs(attempt: Attempt) -> set[str]:
    runs = (run for outcome in attempt.outcomes for run in outcome.receipts)
    places = (dataset.location for run in runs for dataset in run.inputs)
    return {place for place in places if URL.match(place) or os.path.isabs(place)}
