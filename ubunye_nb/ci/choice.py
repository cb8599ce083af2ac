"""Which notebooks the gate runs on each side, and whether it records all of their cells."""

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ubunye_core.model.errors import UbunyeError, counted, listed
from ubunye_core.model.names import TaskName
from ubunye_core.model.policy import Policy
from ubunye_nb.ci.path_patterns import covers, is_exact, is_specific, shared
from ubunye_nb.ci.project import Project
from ubunye_nb.notebooks.saved_cells import task_bodies

_DOCS = re.compile(
    r"(?i)(.*/)?(\.ubunye-accepted/.*|[^/]*\.(md|rst|adoc)|\.gitignore"
    r"|(LICEN[CS]E|COPYING|NOTICE|AUTHORS|README|CHANGELOG|CODEOWNERS)(\.txt)?)"
)


@dataclass
class Choice:
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    # What a notebook was called at the base, if that was another name.
    earlier_names: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def within(top: Path, given: str) -> str:
    """Make a path or a pattern from the working folder relative to the repository's top."""
    path = Path(os.path.abspath(given))
    for full in (path, path.parent.resolve() / path.name, path.resolve()):
        if full.is_relative_to(top):
            return full.relative_to(top).as_posix()
    raise UbunyeError(
        f"{given} is outside the repository {top}. Give a path inside it, or a link there."
    )


@dataclass(frozen=True)
class Chooser:
    base: Project
    head: Project
    edited: Collection[str]
    # The files that git does not track, and the paths of --data.
    lacking: Collection[str]
    given: Collection[str]
    policy: Policy
    # What to call the base.
    ref: str

    def choose(self) -> Choice:
        """Return the notebooks, in no particular order. Raises UbunyeError."""
        choice = Choice()
        if self.policy.notebook:
            names = [name for given in self.policy.notebook for name in self._named(given)]
        else:
            names = self._affected()
        self._add(names, choice)
        if not names:
            choice.notes.append(f"No notebook, code or data differs from {self.ref}.")
        self._add_all_writers(choice)
        self._note_left_out(choice)
        return choice

    def records_all(self, name: str, choice: Choice) -> bool:
        """Return whether every cell is recorded. Adding the first task line must lose nothing."""
        now = next((new for new, old in choice.earlier_names.items() if old == name), name)
        versions = ((self.base, choice.earlier_names.get(now, now)), (self.head, now))
        return self.policy.all_cells or not all(s.is_marked(n) for s, n in versions if s.has(n))

    def _add(self, names: Iterable[str], choice: Choice) -> None:
        for name in names:
            if self.head.has(name) and (now := self.head.to_run(name)) not in choice.after:
                choice.after.append(now)
                earlier = [self.base.to_run(n) for n in self.head.pair(now) if self.base.has(n)]
                earlier = earlier[:1] or self._renamed_from(now)
                choice.before += [old for old in earlier if old not in choice.before]
                if earlier and earlier[0] not in (now, *choice.earlier_names.values()):
                    choice.earlier_names[now] = earlier[0]
            if self.base.has(name) and (was := self.base.to_run(name)) not in choice.before:
                choice.before.append(was)

    def _named(self, given: str) -> list[str]:
        wanted, sides = within(self.head.tree, given), (self.base, self.head)
        if any(side.has(wanted) for side in sides):
            return [wanted]
        found = sorted({name for side in sides for name in side.matching(wanted)})
        if not found:
            raise UbunyeError(f"{given} names no notebook, now or at {self.ref}. Check the path.")
        marked = [n for n in found if any(side.has(n) and side.is_marked(n) for side in sides)]
        return found if self.policy.all_cells or not marked else marked

    def _note_left_out(self, choice: Choice) -> None:
        wanted = (within(self.head.tree, given) for given in self.policy.notebook)
        found = {name for w in wanted if not self.head.has(w) for name in self.head.matching(w)}
        if others := sorted(found - set(choice.after)):
            cells = sum(len(self.head.cells(name)) for name in others)
            choice.notes.append(
                f"Left out: {counted(len(others), 'notebook')} with no marked task "
                f"({listed(others, 3)}), with {counted(cells, 'cell')}. --all-cells takes them."
            )

    def _affected(self) -> list[str]:
        """Return the changed notebooks and those that depend on them, or all if more changed."""
        sides = (self.base, self.head)
        everything = sorted({name for side in sides for name in side.notebooks})
        holders = {file: n for side in sides for n in side.notebooks for file in side.pair(n)}
        others = [name for name in self.edited if name not in holders]
        if not all(map(_DOCS.fullmatch, others)):
            return everything
        found = {holders[name] for name in self.edited if name in holders}
        for side in sides if self.edited else ():
            for name in side.notebooks:
                reads = list(filter(is_specific, side.use(name).reads))
                if any(covers(reads, doc) for doc in others):
                    found.add(name)
        waiting = list(found)
        while waiting:
            changed = waiting.pop()
            for side in (side for side in sides if side.has(changed)):
                for name in set(side.notebooks) - found:
                    runs_it = not side.use(name).code.isdisjoint(side.pair(changed))
                    if runs_it or side.handed(changed, name):
                        found.add(name)
                        waiting.append(name)
        return sorted(found)

    def add_writers(self, side: Project, reader: str, files: Iterable[str], choice: Choice) -> bool:
        """Add the notebooks that write these files, or patterns. Return whether there were any."""
        chosen = choice.before if side is self.base else choice.after
        own = list(filter(is_specific, side.use(reader).writes))
        files = [f for f in files if is_specific(f) and not (covers(own, f) or f in self.given)]
        count = len(chosen)
        for writer in side.notebooks if files else ():
            if writer in chosen or writer in side.use(reader).code:
                continue
            for file in shared(side.use(writer).writes, files):
                # Raw data may only look like what `data/{name}.csv` writes.
                is_sure = covers(filter(is_exact, side.use(writer).writes), file)
                is_absent = not any(covers([file], name) for name in self.lacking)
                if writer not in chosen and (is_sure or is_absent or self._is_edited(side, writer)):
                    self._add([writer], choice)
                    choice.notes.append(
                        f"{writer} ran too, as it writes {file.removeprefix('*/')}, which {reader} "
                        "reads. To take that file as it is, name it with --data."
                    )
        return len(chosen) > count

    def edited_scripts(self, files: Iterable[str], choice: Choice) -> dict[str, str]:
        """Return, for each of these files, a changed script that writes it and that nothing ran."""
        head, files = self.head, [file for file in files if file not in self.given]
        if not (files and any(name.endswith(".py") for name in self.edited)):
            return {}
        ran = {file for name in choice.after for file in (*head.pair(name), *head.use(name).code)}
        scripts = (name for name in sorted(head.files - ran) if name.endswith(".py"))
        return {
            file: script
            for script in scripts
            if script in self.edited or head.mentions(script, files)
            for file in files
            if covers(filter(is_exact, head.use(script).writes), file)
            and self._is_edited(head, script)
        }

    def _is_edited(self, side: Project, name: str) -> bool:
        return any(file in self.edited for file in (*side.pair(name), *side.use(name).code))

    def _add_all_writers(self, choice: Choice) -> None:
        for side, chosen in ((self.base, choice.before), (self.head, choice.after)) * 2:
            # The list grows, so a writer's own writers are added too.
            for reader in chosen:
                present = [*side.files, *self.given]
                reads = filter(is_specific, side.use(reader).reads)
                lacking = [p for p in reads if not any(covers([p], file) for file in present)]
                self.add_writers(side, reader, lacking, choice)

    def _renamed_from(self, name: str) -> list[str]:
        """Return the deleted notebooks that have one of its tasks, or else the one most like it."""
        gone = [n for n in self.base.notebooks if not any(map(self.head.has, self.base.pair(n)))]
        tasks = _tasks(self.head.tree / name) if gone else set()
        likeness = {old: _likeness(self.base.cells(old), self.head.cells(name)) for old in gone}
        gone.sort(key=likeness.__getitem__, reverse=True)
        sharing = [old for old in gone if _tasks(self.base.tree / old) & tasks]
        return sharing or [old for old in gone[:1] if likeness[old] >= 0.5]


def _likeness(cells: Sequence[str], others: Sequence[str]) -> float:
    """Return the share of lines that two notebooks have in common."""
    one, other = (
        {line.strip() for c in side for line in c.splitlines()} for side in (cells, others)
    )
    return 2 * len(one & other) / (len(one) + len(other) or 1)


def _tasks(path: Path) -> set[TaskName]:
    with suppress(OSError, ValueError, LookupError, TypeError, UbunyeError):
        return set(task_bodies(path))
    return set()
