"""Following each change back, through the runs that made its inputs, to its root causes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ubunye_core.compare.causes import hidden_changes, same_files
from ubunye_core.compare.changes import State, dataset_change
from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.edits import Edits, is_within
from ubunye_core.gate.roots import Root, Trace
from ubunye_core.gate.run_pairs import Orphan, Pair
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.wording import Wording

# What is untracked and runs code of which no receipt has a digest.
_RUNS_CODE = re.compile(r"magics|subprocess|os\.(system|popen)|runpy|importlib|\bexec\b")
# A variable that is untracked, such as a connection, rather than a call.
_HOLDS_STATE = re.compile(r"fingerprint|connection|secret|watched")


@dataclass(frozen=True)
class _Made:
    """An output of the head that a later run may read."""

    output: Dataset
    # The base's version of it, and the run that made that.
    before: Dataset | None
    origin: Receipt | None
    differs: bool
    trace: Trace

    def is_parameter(self, old: str | None, new: str) -> bool:
        """Return whether it is the very value that was read, on both sides."""
        was = self.before.parameter_hash if self.before and old else old
        return (was, self.output.parameter_hash) == (old, new)

    def is_input(self, old: Dataset | None, new: Dataset) -> bool:
        sides = [(self.output, new), *([(self.before, old)] if self.before and old else [])]
        if new.location == MEMORY or new.version_of:
            return all(made.data_hash == read.data_hash for made, read in sides)
        return all(a.location != b.location or same_files(a, b) is not False for a, b in sides)


class Tracer:
    """Give it the head's runs in order."""

    def __init__(
        self,
        edits: Edits,
        before: Sequence[Receipt],
        again: Sequence[Receipt],
        orphans: Sequence[Orphan],
    ) -> None:
        self._edits, self._before = edits, before
        self._again = {(run.notebook, run.task): run for run in again}
        self._removed = {orphan.run.run_id: edits.of_body(orphan.run, None) for orphan in orphans}
        # By notebook, the edits to its removed cells, and to the cells that have run so far.
        self._above: dict[str | None, list[Root]] = {}
        for orphan in orphans:
            self._above.setdefault(orphan.notebook, []).extend(
                self._removed[orphan.run.run_id].roots
            )
        # By notebook and name, what the last run to bind a variable left in it.
        self._variables: dict[tuple[str | None, str], list[_Made]] = {}
        self._written: list[_Made] = []
        self._by_content: dict[str, _Made] = {}

    def trace(self, pair: Pair, comparison: Comparison) -> tuple[Trace, Trace]:
        """Return the root causes that reach a run, and note what it made.

        The second trace is for a change of its outputs. If no cause is sure, it has every edit.
        """
        run, edits = pair.after, self._edits
        own = edits.of_body(pair.partner, run)
        direct = Trace((*edits.of_functions(pair), *edits.of_settings(pair, comparison)))
        ambient = Trace(doubtful=(*edits.of_setup(run.notebook), *edits.of_dependencies))
        read = [*self._parameters(pair), *self._inputs(pair)]
        trace = Trace.joined([*read, direct, own, ambient, *self._unrecorded(pair)])
        self._above.setdefault(run.notebook, []).extend(own.roots)
        is_open = not (trace.sure or trace.is_by_chance)
        widened = Trace.joined([trace, self._anything(run)]) if is_open else trace
        self._note_outputs(pair, comparison, trace, widened)
        return trace, widened

    def _anything(self, run: Receipt) -> Trace:
        """Return every edit that could have reached a run, for a change that none explains."""
        return Trace.joined([self._cells_above(run), Trace((), self._edits.of_other_files)])

    def _cells_above(self, run: Receipt) -> Trace:
        return Trace((), (*self._above.get(run.notebook, ()), *self._edits.of_order(run.notebook)))

    def _unrecorded(self, pair: Pair) -> Iterator[Trace]:
        run, was = pair.after, pair.partner
        if any(map(_RUNS_CODE.search, run.untracked)):
            yield self._anything(run)
        elif any(map(_HOLDS_STATE.search, run.untracked.values())):
            yield self._cells_above(run)
        # A secret's digests mean nothing on another machine, so the edits around it stand in.
        for label in hidden_changes(was.private_digests, run.private_digests)[0] if was else ():
            yield Trace((Root("parameter", label, None, None, Wording.plain(f"{label} changed")),))
            yield self._anything(run)

    def _parameters(self, pair: Pair) -> Iterator[Trace]:
        run = pair.after
        for label, new in run.parameters.items():
            was = self._edits.earlier(pair, label)
            old = was.parameters.get(label) if was else None
            if old == new and (was is pair.partner or not self._made(run, label)):
                continue
            if is_ambient(label):
                if label in run.untracked:
                    yield Trace(is_by_chance=was is pair.partner and bool(old))
                elif old:
                    yield self._unexplained(run, self._edits.of_parameter(run, label, old, new))
                continue
            second = was and self._again.get((was.notebook, was.task))
            is_volatile = bool(second and second.parameters.get(label, old) != old)
            root = None if is_volatile else self._edits.of_parameter(run, label, old, new)
            made = self._made(run, label)
            if not made and root and label.startswith("_"):  # such a variable is no output
                yield self._unexplained(run, root)
            elif not made and root:
                # A name that the base did not read is a cause only if its value is an edit too.
                yield Trace((root,)) if old else Trace(doubtful=(root,))
            elif made:
                is_exact = any(one.is_parameter(old, new) for one in made)
                # Part of a value, as in `config["floor"]`, has a digest that its maker lacks.
                is_exact |= not run.is_marked and all(m.output.name != label for m in made)
                differs = bool(old) and was is pair.partner
                yield self._through(pair, label, made, is_exact, root if differs else None)

    def _inputs(self, pair: Pair) -> Iterator[Trace]:
        run = pair.after
        for new in run.inputs:
            was = self._edits.earlier(pair, new.name)
            old = (
                next((read for read in was.inputs if read.name == new.name), None) if was else None
            )
            change = old and dataset_change(old, new)
            is_same = bool(change and (change.same or same_files(*change.sides)))
            if is_same and (was is pair.partner or new.location != MEMORY):
                continue
            is_known = change and (
                change.data is not State.UNKNOWN or same_files(*change.sides) is False
            )
            differs = is_known and not is_same and was is pair.partner
            root = self._edits.of_input(old, new) if old and differs else None
            root = None if self._is_volatile(was, old) else root
            made = self._maker(run, new)
            locations = [one.output.location for one in made]
            edited = [r for r in self._edits.of_files_at(new.location) if r.name not in locations]
            yield Trace(tuple(edited))
            if made:
                is_exact = any(one.is_input(old, new) for one in made)
                yield self._through(pair, new.name, made, is_exact, None if edited else root)
            elif root and new.name.startswith("_"):
                yield self._unexplained(run, root)
            elif root and not (edited or _is_other_query(old, new)):
                yield Trace((root,))
            elif new.location == MEMORY and not is_known:
                yield self._cells_above(run)

    def _is_volatile(self, was: Receipt | None, old: Dataset | None) -> bool:
        second = was and self._again.get((was.notebook, was.task))
        reads = second.inputs if second and old else ()
        return any(
            old and read.name == old.name and read.exact_hash != old.exact_hash for read in reads
        )

    def _through(
        self, pair: Pair, label: str, made: Sequence[_Made], is_exact: bool, root: Root | None
    ) -> Trace:
        """Return the causes of a value that an earlier run made. `root` says that it differs."""
        traces = [one.trace for one in made]
        if root and pair.partner:
            was = self._earlier_maker(pair.partner, label)
            is_same_maker = was is None or any(one.origin is was for one in made)
            if was and not is_same_maker and was.run_id in self._removed:
                traces.append(self._removed[was.run_id])
            elif not (is_exact and any(one.differs for one in made)):
                traces.append(self._unexplained(pair.after, root))
            elif not is_same_maker:
                traces.append(self._cells_above(pair.after))
        return Trace.joined(traces)

    def _unexplained(self, run: Receipt, root: Root) -> Trace:
        """Return the causes of a value that changed between the runs that made it and read it."""
        above = self._anything(run)
        # Beside a marked task there are cells that were not recorded, so only the value tells.
        return above if above.roots and not run.is_marked else Trace((root,))

    def _made(self, run: Receipt, label: str) -> list[_Made]:
        made = self._variables.get((run.notebook, root_of(label)), [])
        return [one for one in made if one.output.name == label] or made

    def _maker(self, run: Receipt, read: Dataset) -> list[_Made]:
        by_content = self._by_content.get(read.data_hash or "")
        if read.location == MEMORY or read.version_of:
            named = self._made(run, read.name) if run.cell or not by_content else []
            return named or ([by_content] if by_content else [])
        places = ((one, one.output.location) for one in self._written)
        return [
            one
            for one, at in places
            if is_within(at, read.location) or is_within(read.location, at)
        ]

    def _earlier_maker(self, reader: Receipt, label: str) -> Receipt | None:
        found = None
        for run in self._before:
            if run is reader:
                break
            names = (root_of(o.name) for o in run.outputs if o.location == MEMORY)
            found = run if run.notebook == reader.notebook and root_of(label) in names else found
        return found

    def _note_outputs(
        self, pair: Pair, comparison: Comparison, trace: Trace, widened: Trace
    ) -> None:
        run, bound = pair.after, dict[tuple[str | None, str], list[_Made]]()
        for output in (output for output in run.outputs if output.location != DISPLAY):
            change = comparison.outputs.get(output.name)
            differs = not (change and change.same) or output.name in comparison.differences
            passed_on = _passed_on(output, comparison, trace, widened) if differs else Trace()
            origin = pair.origins.get(output.name)
            made = _Made(output, change.before if change else None, origin, differs, passed_on)
            if output.location == MEMORY:
                bound.setdefault((run.notebook, root_of(output.name)), []).append(made)
            else:
                self._written.append(made)
            if output.data_hash and not output.kind:
                self._by_content[output.data_hash] = made
        for key, made_now in bound.items():
            # `parts["a"] = ...` leaves the other parts as an earlier run made them.
            names = {one.output.name for one in made_now}
            kept = [] if key[1] in names else self._variables.get(key, [])
            self._variables[key] = [*(m for m in kept if m.output.name not in names), *made_now]


def version_root(comparison: Comparison) -> Root:
    task, old, new = (
        comparison.after.task.short,
        comparison.before.version,
        comparison.after.version,
    )
    return Root("version", task, old, new, Wording.plain(f"task {task}: version {old} → {new}"))


def _passed_on(output: Dataset, comparison: Comparison, trace: Trace, widened: Trace) -> Trace:
    """Return the causes that an output which is not the same carries to those that read it."""
    change, difference = (
        comparison.outputs.get(output.name),
        comparison.differences.get(output.name),
    )
    if output.never_compared:
        return Trace()
    if comparison.version_rose:
        return Trace((version_root(comparison),))
    if difference.weight == "harmless" if difference else change and change.data is State.SAME:
        return trace.doubted()  # such a difference seldom changes what is made from it
    if not difference:
        return trace
    untracked = Trace(
        untracked=tuple(comparison.after.untracked or trace.untracked or [output.name])
    )
    return Trace.joined([widened if difference.weight == "changed" else trace, untracked])


def _is_other_query(old: Dataset | None, new: Dataset) -> bool:
    queries = [
        side.source_version.query_hash for side in (old, new) if side and side.source_version
    ]
    return len(set(filter(None, queries))) > 1
