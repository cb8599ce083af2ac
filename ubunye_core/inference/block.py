"""The inputs and outputs of a block of code that runs in a namespace, such as a notebook cell."""

import ast
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ubunye_core.inference.collector import DependencyCollector
from ubunye_core.inference.paths import Path, follow, frames_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import Usage, block_usage
from ubunye_core.model.dependencies import BODY, Dependencies
from ubunye_core.plugins.registry import has_adapter


@dataclass(frozen=True)
class Candidate:
    """A frame that the block may have written. `frame` is None for a container over the limit."""

    label: str
    name: str
    frame: Any
    # If False, the block read this frame, and only its hash can tell whether it changed it.
    written: bool


class Block:
    """Make it just before the code runs. It keeps no frame alive: pandas would notice, and `del`
    would stop freeing memory."""

    def __init__(self, statements: Sequence[ast.stmt], namespace: Mapping[str, Any]) -> None:
        self._namespace = namespace
        self._digest = syntax_digest(statements)
        self._usage = usage = block_usage(statements)

        # In `if x: df = ...` then `use(df)`, the old df is an input only if it is not replaced.
        doubted = {read.path.name for read in usage.reads if read.uncertain}
        doubted -= {read.path.name for read in usage.reads if not read.uncertain}
        self._doubted_ids = {name: id(namespace[name]) for name in doubted if name in namespace}
        self._collectors: dict[str | None, DependencyCollector] = {}
        for name in (None, *sorted(self._doubted_ids)):
            self._collectors[name] = DependencyCollector(namespace)
            self._collectors[name].add_block(_reading(usage, name, doubted))

        self._labels = {name: set(collector.frames) for name, collector in self._collectors.items()}
        self._before = {label: weakref.ref(frame) for label, frame in self._visible_frames()}
        self._inputs: dict[str, Callable[[], Any]] = {}
        for collector in self._collectors.values():
            self._inputs |= {label: weakref.ref(frame) for label, frame in collector.frames.items()}
            collector.frames.clear()

    def inputs(self) -> dict[str, Any]:
        """The frames that the block may read. Ask before it runs."""
        return {label: frame() for label, frame in self._inputs.items()}

    def possible_dependencies(self) -> Dependencies:
        """Return all that it may depend on. Ask before it runs."""
        found = Dependencies(code={BODY: {self._digest}})
        for collector in self._collectors.values():
            found.add(collector.dependencies)
        return found

    def may_write(self, name: str) -> bool:
        mutated = {
            path.name for collector in self._collectors.values() for path in collector.mutated
        }
        return name in self._usage.maybe_bound | mutated

    # The rest is for after the block has run.

    def left_alone(self, name: str) -> bool:
        """Whether `name` still holds the frame that it held before, and the code never binds it."""
        before = self._before.get(name)
        return bool(before and before() is self._namespace.get(name)) and not self.may_write(name)

    def unread_inputs(self) -> set[str]:
        read = set[str]().union(*(self._labels[name] for name in self._standing()))
        return set(self._inputs) - read

    def dependencies(self) -> Dependencies:
        found = Dependencies(code={BODY: {self._digest}})
        for name in self._standing():
            collector = self._collectors[name]
            collector.add_imports()
            found.add(collector.dependencies)
            found.untracked |= dict.fromkeys(collector.frames, "it was imported while the task ran")
        return found

    def candidates(self) -> list[Candidate]:
        collectors = [self._collectors[name] for name in self._standing()]
        read = {id(frame()) for frame in self._inputs.values()}
        found: dict[str, Candidate] = {}
        for name in list(self._namespace):
            if name in self._usage.bound:
                found |= self._at([Path(name)], written=True)
            elif name in self._usage.maybe_bound or has_adapter(self._namespace[name]):
                for label, candidate in self._at([Path(name)], written=True).items():
                    # `if x: out = src` binds the very object that it bound last time.
                    is_alias = id(candidate.frame) in read and label not in self._inputs
                    if self._is_new(candidate) or (is_alias and name in self._usage.maybe_bound):
                        found[label] = candidate
        for collector in collectors:
            found |= self._at(collector.mutated, written=True)
        for collector in collectors:
            for label, candidate in self._at(collector.read_paths, written=False).items():
                if candidate.frame is not None:
                    found.setdefault(label, replace(candidate, written=label not in self._inputs))
        return [candidate for candidate in found.values() if not candidate.name.startswith("_")]

    def intermediates(self, outputs: set[str]) -> set[str]:
        """Of these names, the loop targets and those that only lead to another of them."""
        feeding = set()
        for name in outputs & self._usage.maybe_bound:
            reached, pending = {name}, [name]
            while pending:
                following = self._usage.feeds[pending.pop()] - reached
                reached |= following
                pending += following
            if (reached - {name}) & outputs:
                feeding.add(name)
        # Frames that only feed each other are all results.
        return (outputs & self._usage.loop_targets) | (feeding if feeding != outputs else set())

    def _standing(self) -> list[str | None]:
        kept = [
            name
            for name, before in self._doubted_ids.items()
            if id(self._namespace.get(name)) == before
            and (name not in self._before or self._before[name]() is self._namespace[name])
        ]
        return [None, *sorted(kept)]

    def _is_new(self, candidate: Candidate) -> bool:
        before = self._before.get(candidate.label)
        return before is None or before() is not candidate.frame

    def _visible_frames(self) -> Iterator[tuple[str, Any]]:
        branched = self._usage.maybe_bound - self._usage.bound
        for name, value in list(self._namespace.items()):
            if has_adapter(value) or name in branched:
                yield from (frames_in(name, value) or {}).items()

    def _at(self, paths: Iterable[Path], written: bool) -> dict[str, Candidate]:
        found = {}
        places = {
            (location := follow(name, self._namespace[name], steps)).label: (name, location.value)
            for name, steps in paths
            if name in self._namespace
        }
        for at, (name, value) in places.items():
            frames = frames_in(at, value)
            for label, frame in ({at: None} if frames is None else frames).items():
                found[label] = Candidate(label, name, frame, written)
        return found


def _reading(usage: Usage, name: str | None, doubted: set[str]) -> Usage:
    """The part of `usage` that reads one doubted name; for None, the part that reads the others."""
    reads = {
        read: bound
        for read, bound in usage.reads.items()
        if (read.path.name == name if name else read.path.name not in doubted)
    }
    return replace(usage, reads=reads)
