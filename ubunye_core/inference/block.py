"""The inputs and outputs of a block of code that runs in a namespace, such as a notebook cell."""

import ast
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ubunye_core.inference.collector import DependencyCollector
from ubunye_core.inference.paths import Path, follow, frames_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import Usage, block_usage
from ubunye_core.model.dependencies import BODY, Dependencies, reachable
from ubunye_core.plugins.registry import has_adapter

# By label: a frame, or None for a container of too many, and whether the block surely wrote it.
# If not, the block read it, and only its hash can tell whether it changed.
Candidates = dict[str, tuple[Any, bool]]


class Block:
    """The analysis of a block of code. Make it just before the code runs.

    It keeps no frame alive: pandas would notice, and `del` would stop freeing memory.
    """

    def __init__(self, statements: Sequence[ast.stmt], namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._digest = syntax_digest(statements)
        self._usage = usage = block_usage(statements)

        # In `if x: df = ...` then `use(df)`, the old df is an input only if it is not replaced.
        uncertain = {read.path.name for read in usage.reads if read.uncertain}
        uncertain -= {read.path.name for read in usage.reads if not read.uncertain}
        self._uncertain_ids = {name: id(namespace[name]) for name in uncertain if name in namespace}
        self._collectors: dict[str | None, DependencyCollector] = {}
        for name in (None, *sorted(self._uncertain_ids)):
            self._collectors[name] = DependencyCollector(namespace)
            self._collectors[name].add_block(_reading(usage, name, uncertain))

        self._labels = {name: set(collector.frames) for name, collector in self._collectors.items()}
        self._before = {label: _weak(frame) for label, frame in self._visible_frames()}
        self._inputs: dict[str, Callable[[], Any]] = {}
        for collector in self._collectors.values():
            self._inputs |= {label: _weak(frame) for label, frame in collector.frames.items()}
            collector.frames.clear()

    def inputs(self) -> dict[str, Any]:
        """Return the frames that the block may read. Call it before the block runs."""
        return {label: frame() for label, frame in self._inputs.items()}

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
        """Return whether `name` holds the same frame as before, and the code never binds it."""
        before = self._before.get(name)
        return bool(before and before() is self._namespace.get(name)) and not self.may_write(name)

    def unread_inputs(self) -> set[str]:
        read = set[str]().union(*(self._labels[name] for name in self._confirmed()))
        return set(self._inputs) - read

    def dependencies(self) -> Dependencies:
        found = Dependencies(code={BODY: {self._digest}})
        for name in self._confirmed():
            collector = self._collectors[name]
            collector.add_imports()
            found.add(collector.dependencies)
            found.untracked |= dict.fromkeys(collector.frames, "it was imported while the task ran")
        return found

    def candidates(self) -> Candidates:
        """Return the frames that the block may have written."""
        collectors = [self._collectors[name] for name in self._confirmed()]
        read = {id(frame()) for frame in self._inputs.values()}
        written: dict[str, Any] = {}
        for name in list(self._namespace):
            may_be_bound = name in self._usage.maybe_bound
            if may_be_bound or has_adapter(self._namespace[name]):
                for label, frame in self._frames_at([Path(name)]).items():
                    is_new = label not in self._before or self._before[label]() is not frame
                    # `if x: out = src` binds the very object that it bound last time.
                    is_alias = may_be_bound and id(frame) in read and label not in self._inputs
                    if is_new or is_alias or name in self._usage.bound:
                        written[label] = frame
        written |= self._frames_at(path for each in collectors for path in each.mutated)
        found = {label: (frame, True) for label, frame in written.items()}
        for label, frame in self._frames_at(p for c in collectors for p in c.read_paths).items():
            if frame is not None:
                found.setdefault(label, (frame, label not in self._inputs))
        return {label: found[label] for label in found if not label.startswith("_")}

    def intermediates(self, outputs: set[str]) -> set[str]:
        """Return those of the names that are loop targets, or that lead to another of them."""
        bound, fed_by = outputs & self._usage.maybe_bound, self._usage.feeds.__getitem__
        feeding = {name for name in bound if reachable([name], fed_by) & (outputs - {name})}
        # Frames that only feed each other are all results.
        return (outputs & self._usage.loop_targets) | (feeding if feeding != outputs else set())

    def _confirmed(self) -> list[str | None]:
        """Return the collectors' keys, without the uncertain names that the block has replaced."""
        kept = [
            name
            for name, before in self._uncertain_ids.items()
            if id(self._namespace.get(name)) == before
            and (name not in self._before or self._before[name]() is self._namespace[name])
        ]
        return [None, *sorted(kept)]

    def _visible_frames(self) -> Iterator[tuple[str, Any]]:
        branched = self._usage.maybe_bound - self._usage.bound
        for name, value in list(self._namespace.items()):
            if has_adapter(value) or name in branched:
                yield from (frames_in(name, value) or {}).items()

    def _frames_at(self, paths: Iterable[Path]) -> dict[str, Any]:
        namespace, found = self._namespace, dict[str, Any]()
        ends = (follow(name, namespace[name], steps) for name, steps in paths if name in namespace)
        for label, value in {end.label: end.value for end in ends}.items():
            found |= {label: None} if (frames := frames_in(label, value)) is None else frames
        return found


def _weak(value: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(value)
    except TypeError:  # a plugin's value may allow none, as a named tuple does not
        return lambda: value


def _reading(usage: Usage, name: str | None, uncertain: set[str]) -> Usage:
    """Return `usage` with only the reads of one uncertain name. None keeps the certain reads."""
    reads = [r for r in usage.reads if (r.path.name if r.path.name in uncertain else None) == name]
    return replace(usage, reads={read: usage.reads[read] for read in reads})
