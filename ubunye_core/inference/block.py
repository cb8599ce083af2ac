"""The inputs and outputs of a block of code that runs in a namespace, such as a notebook cell."""

import ast
import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ubunye_core.inference.collector import DependencyCollector
from ubunye_core.inference.paths import Path, follow, frames_in, values_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import Usage, block_usage
from ubunye_core.model.dependencies import BODY, Dependencies, reachable
from ubunye_core.model.names import root_of
from ubunye_core.plugins.registry import has_adapter, is_handle

# By label: a value, and whether the block surely wrote it. If not, the block read it, and only its
# hash can tell whether it changed.
Candidates = dict[str, tuple[Any, bool]]


class Block:
    """The analysis of a block of code. Make it just before the code runs.

    After `release` it keeps no frame alive: pandas would notice, and `del` would free no memory.
    """

    def __init__(self, statements: Sequence[ast.stmt], namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._digest = syntax_digest(statements)
        self._usage = usage = block_usage(statements)

        # In `if x: df = ...` then `use(df)`, the old df is an input only if it is not replaced.
        uncertain = {read.path.name for read in usage.reads if read.uncertain}
        uncertain -= {read.path.name for read in usage.reads if not read.uncertain}
        self._uncertain = uncertain & namespace.keys()
        self._collectors: dict[str | None, DependencyCollector] = {}
        for name in (None, *sorted(self._uncertain)):
            self._collectors[name] = DependencyCollector(namespace)
            self._collectors[name].add_block(_reading(usage, name, uncertain))

        self._labels = {name: set(collector.inputs) for name, collector in self._collectors.items()}
        self._inputs: dict[str, Any] = {}
        for collector in self._collectors.values():
            self._inputs |= collector.inputs
            collector.inputs.clear()
        self._read = [_identity(value) for value in self._inputs.values()]
        self._before = {label: _identity(value) for label, value in self._visible()}

    def inputs(self) -> dict[str, Any]:
        """Return the frames, arrays and objects that it may read. Call it before the block runs."""
        return dict(self._inputs)

    def release(self) -> None:
        self._inputs = dict.fromkeys(self._inputs)

    def possible_dependencies(self) -> Dependencies:
        """Return all that it may depend on. Call it before the block runs."""
        found = Dependencies(code={BODY: {self._digest}})
        for collector in self._collectors.values():
            found.add(collector.dependencies)
        return found

    def may_write(self, name: str) -> bool:
        mutated = {path.name for found in self._collectors.values() for path in found.mutated}
        return name in self._usage.maybe_bound | mutated

    # The rest is for after the block has run.

    def left_alone(self, name: str) -> bool:
        """Return whether `name` holds the same value as before, and the code never binds it."""
        return self._is_as_before(name, self._namespace.get(name)) and not self.may_write(name)

    def unread_inputs(self) -> set[str]:
        read = set[str]().union(*(self._labels[name] for name in self._confirmed()))
        return set(self._inputs) - read

    def dependencies(self) -> Dependencies:
        found = Dependencies(code={BODY: {self._digest}})
        for name in self._confirmed():
            collector = self._collectors[name]
            collector.add_imports()
            found.add(collector.dependencies)
            found.untracked |= dict.fromkeys(collector.inputs, "it was imported while the task ran")
        return found

    def candidates(self) -> Candidates:
        """Return the values that the block may have written."""
        collectors = [self._collectors[name] for name in self._confirmed()]
        written = {
            label: value
            for name, whole in list(self._namespace.items())
            if name[:1] != "_" and self._may_be_bound(name, whole)
            for label, value in values_in(name, whole).items()
            if self._is_written(name, label, value)
        }
        for label, value in self._ends(p for each in collectors for p in each.mutated).items():
            written |= values_in(label, value)
        found = {label: (value, True) for label, value in written.items()}
        edited = set(map(root_of, written))
        for label, value in self._ends(p for c in collectors for p in c.read_paths).items():
            for name, frame in (frames_in(label, value) or {}).items():
                found.setdefault(name, (frame, name not in self._inputs))
            if root_of(label) not in edited and not is_handle(value):
                found.setdefault(label, (value, False))
        return {label: found[label] for label in found if not label.startswith("_")}

    def intermediates(self, outputs: set[str], tables: Collection[str]) -> set[str]:
        """Return those of the names that are loop targets or constants, or lead to another."""
        usage, feeds = self._usage, self._usage.feeds.__getitem__
        scratch = outputs & (usage.loop_targets | usage.constants)

        def leads_on(name: str) -> bool:
            ends = (reachable([name], feeds) & outputs) - scratch - {name}
            # A table that is only counted or summed up is a result as well.
            return bool(ends.intersection(tables) if name in tables else ends)

        return scratch | set(filter(leads_on, outputs & usage.maybe_bound))

    def _may_be_bound(self, name: str, value: object) -> bool:
        usage = self._usage
        if has_adapter(value) or name in usage.maybe_bound:
            return has_adapter(value) or name not in usage.imported
        # A magic or `exec` may have bound it.
        return "*" not in usage.imported and not self._is_as_before(name, value)

    def _is_written(self, name: str, label: str, value: object) -> bool:
        # A branch that sets a number to what it was cannot be told from one that did not run.
        if name in self._usage.bound or not has_adapter(value):
            return True
        # `if x: out = src` binds the very object that it bound last time.
        is_alias = name in self._usage.maybe_bound and any(same(value) for same in self._read)
        return not self._is_as_before(label, value) or (is_alias and label not in self._inputs)

    def _is_as_before(self, label: str, value: object) -> bool:
        return label in self._before and self._before[label](value)

    def _confirmed(self) -> list[str | None]:
        """Return the collectors' keys, without the uncertain names that the block has replaced."""
        kept = (n for n in self._uncertain if self._is_as_before(n, self._namespace.get(n)))
        return [None, *sorted(kept)]

    def _visible(self) -> Iterator[tuple[str, Any]]:
        branched = self._usage.maybe_bound - self._usage.bound
        for name, value in list(self._namespace.items()):
            if name[:1] != "_" or name in self._uncertain:
                yield name, value
            if name in branched:
                yield from (frames_in(name, value) or {}).items()

    def _ends(self, paths: Iterable[Path]) -> dict[str, Any]:
        namespace = self._namespace
        ends = (follow(name, namespace[name], steps) for name, steps in paths if name in namespace)
        return {end.label: end.value for end in ends}


def _identity(value: Any) -> Callable[[object], bool]:
    """Return a test for this very object, which keeps nothing large alive."""
    if type(value) in (int, float):  # their ids are soon used again
        return lambda other: other is value
    try:
        reference = weakref.ref(value)
    except TypeError:
        known = (id(value), type(value))
        return lambda other: (id(other), type(other)) == known
    return lambda other: other is not None and reference() is other


def _reading(usage: Usage, name: str | None, uncertain: set[str]) -> Usage:
    """Return `usage` with only the reads of one uncertain name. None keeps the certain reads."""
    reads = [r for r in usage.reads if (r.path.name if r.path.name in uncertain else None) == name]
    return replace(usage, reads={read: usage.reads[read] for read in reads})
