"""Running one side's notebooks, writers first, and without the files that they make themselves.

A file that git lacks is the same on both sides. If a notebook reads it in place of computing it,
an edit to that computation goes unseen. So a file that was read, and that the code may make, is
tried: the side runs without it.
"""

import posixpath
import re
import shlex
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from ubunye_core.gate.base_and_head import NotebookOutcome
from ubunye_core.model.errors import listed
from ubunye_core.progress import working
from ubunye_nb.ci.execution import Executor
from ubunye_nb.ci.observation import Observation, Observer
from ubunye_nb.ci.path_patterns import covers, is_exact, is_named
from ubunye_nb.ci.project import Project
from ubunye_nb.notebooks.files import is_runnable

_MOST_ATTEMPTS = 6
_CACHE_NAME = re.compile(r"(?i)cache|(^|/)joblib/")
_MISSING = re.compile(r"(?i)FileNotFound|no such file|does not exist|no files found")


@dataclass(frozen=True)
class Attempt:
    """One run of a side. Its paths are from the top of the repository."""

    # The files that were left out.
    hidden: frozenset[str]
    outcomes: Sequence[NotebookOutcome] = ()
    observations: Sequence[Observation] = ()
    # The message of the first exception. It may quote rows, and is never shown.
    failure: str | None = None
    # For each notebook, the later ones that wrote a file which it had wanted.
    late_writers: Mapping[str, Collection[str]] = field(default_factory=dict)

    @property
    def order(self) -> list[str]:
        return [outcome.notebook for outcome in self.outcomes]

    @property
    def read(self) -> frozenset[str]:
        return frozenset().union(*(seen.read for seen in self.observations))

    @property
    def written(self) -> frozenset[str]:
        return frozenset().union(*(seen.written for seen in self.observations))

    def reader(self, files: Iterable[str]) -> str:
        """Return the first notebook that read one of these, or else the first of all."""
        pairs = zip(self.order, self.observations, strict=True)
        return next((name for name, seen in pairs if seen.read & set(files)), self.order[0])


@dataclass(frozen=True)
class SideRunner:
    executor: Executor
    project: Project
    # For each notebook, whether its unmarked cells are recorded too.
    all_cells: Mapping[str, bool]
    # The paths of --data. A file that is named there is never tried.
    given: Collection[str]
    # Whether running it again has no effect outside the scratch folder.
    may_repeat: bool

    def attempt(self, order: Sequence[str], hidden: frozenset[str]) -> Attempt:
        """Refill the scratch folder, and run the notebooks."""
        scratch, trees, base = self.executor.scratch, self.executor.trees, self.executor.base
        emptying = scratch.next_side() if scratch.tree.exists() else nullcontext()
        with emptying, working(f"copy {base or 'the working tree'}"):
            trees.fill(scratch.tree, bool(base), hidden)
        self._remove_emptied(order, hidden)
        observer = Observer(scratch, self._lacking())
        outcomes, observations, failures = [], [], []
        wanted: dict[str, frozenset[str]] = {}
        late: defaultdict[str, set[str]] = defaultdict(set)
        for name in order:
            outcome, failure = self.executor.run(name, self.all_cells[name])
            outcomes.append(outcome)
            observations.append(seen := observer.take())
            for reader in (reader for reader, files in wanted.items() if files & seen.written):
                late[reader].add(name)
            missing = _quoted_paths(failure.replace(f"{scratch.tree}/", "/"), name)
            wanted[name] = seen.read | missing
            failures += [failure] if outcome.error else []
        return Attempt(hidden, outcomes, observations, next(iter(failures), None), late)

    def run(self, names: Sequence[str], made: Collection[str], outputs: Collection[str]) -> Attempt:
        """Run the side until it reads no file that it could have made.

        The other side showed that the notebooks make `made`, and that they write `outputs`.
        """
        known, lacking = set(made), set(self._lacking()) - set(self.given)
        lacking = {file for file in lacking if not is_runnable(Path(file))}
        writes = [pattern for name in names for pattern in self.project.use(name).writes]
        optional = [pattern for name in names for pattern in self.project.use(name).optional]
        sure_writes, sure_optional = ([*filter(is_exact, found)] for found in (writes, optional))

        def may_make(file: str, written: Collection[str]) -> bool:
            has_fallback = covers(writes, file) and covers(optional, file)
            if has_fallback or _CACHE_NAME.search(file):
                return True
            # With one run to go by, what it overwrites and cannot do without is its own data.
            return self.may_repeat if file in written else covers(sure_writes, file)

        # Leaving out the plain cases at once spares a run.
        hidden = known | {f for f in lacking if covers(sure_writes, f) and covers(sure_optional, f)}
        # It cannot run without the first, and reads the second if they are there.
        needed: set[str] = set()
        data: set[str] = set()
        unexplained: set[str] = set()
        writers: defaultdict[str, set[str]] = defaultdict(set)
        attempts: dict[tuple[object, ...], Attempt] = {}
        while True:
            order = self.project.ordered(names, writers)
            if (key := (*order, frozenset(hidden))) not in attempts:
                attempts[key] = self.attempt(order, frozenset(hidden))
            last = attempts[key]
            if any(outcome.invalid for outcome in last.outcomes):
                return last
            for reader, late in last.late_writers.items():
                writers[reader].update(late)

            unmade = hidden - last.written - known
            if self.project.ordered(names, writers) != order:
                changing = unmade | (last.read & last.written & lacking) - data
                hidden |= changing
            elif unmade and last.failure is not None:
                missing = _named_in(last.failure, unmade)
                needed |= missing
                unexplained |= set() if missing else unmade
                hidden -= (changing := missing or unmade)
            elif unmade:
                # A cache whose key has moved is filled again under another name.
                is_refilled = any(map(_CACHE_NAME.search, last.written))
                stale = {file for file in unmade if is_refilled and _CACHE_NAME.search(file)}
                known |= stale
                hidden -= (changing := unmade - stale)
                data |= changing
                if not changing:
                    continue
            else:
                # What it reads and then overwrites is its own data, as no code was skipped.
                if overwritten := unexplained & last.written:
                    data, unexplained = data | overwritten, set()
                tried = data | needed | unexplained
                untried = (last.read & lacking) - tried - hidden
                known |= untried & set(outputs)
                changing = {f for f in untried if f in known or may_make(f, last.written)}
                hidden |= changing
                if not changing:
                    skipped = {f for f in tried if f in unexplained or is_named(sure_writes, f)}
                    return self._doubting(last, (skipped & last.read) - last.written)

            is_new = (*self.project.ordered(names, writers), frozenset(hidden)) not in attempts
            if is_new and len(attempts) >= (_MOST_ATTEMPTS if self.may_repeat else 1):
                return self._unjudged(last, changing)

    def _remove_emptied(self, order: Sequence[str], hidden: Collection[str]) -> None:
        """Remove what is left of a table that is a folder, so that it no longer exists."""
        uses = list(map(self.project.use, order))
        named = [pattern for use in uses for pattern in use.optional if is_exact(pattern)]
        for name in {folder for file in hidden for folder in Path(file).parents[:-1]}:
            if is_named(named, name.as_posix()):
                folder = self.executor.scratch.tree / name
                files = (path.name for path in folder.rglob("*") if path.is_file())
                if all(file == "_SUCCESS" or file.endswith(".crc") for file in files):
                    shutil.rmtree(folder, ignore_errors=True)

    def _lacking(self) -> list[str]:
        return self.executor.trees.lacking

    def _doubting(self, last: Attempt, files: Collection[str]) -> Attempt:
        # The user has said that what is under a folder of --data is data.
        files = [file for file in files if not covers(self.given, file)]
        return self._unjudged(last, files) if files and last.failure is None else last

    def _unjudged(self, last: Attempt, files: Collection[str]) -> Attempt:
        if not files:
            return last
        problem = (
            f"it needs {listed(sorted(files), 3)}, which git lacks and the notebooks may make. "
            "An edit to the code that makes it would go unseen, and the gate could not make it "
            f"anew. {data_advice(files, last.read)}"
        )
        return unjudged(last, files, problem)


def unjudged(attempt: Attempt, files: Collection[str], problem: str) -> Attempt:
    """Return the attempt, with this problem for the notebook that read the files."""
    name = attempt.reader(files)
    marked = [replace(o, invalid=problem) if o.notebook == name else o for o in attempt.outcomes]
    return replace(attempt, outcomes=marked)


def data_advice(files: Collection[str], read: Collection[str]) -> str:
    # The flag also narrows what is copied, so it must name all the data.
    paths = sorted({*files, *read})
    if len(paths) > 4:
        paths = sorted({posixpath.dirname(path) or path for path in paths})
    flags = " ".join(f"--data {shlex.quote(path)}" for path in paths[:6])
    return f"If it is data, pass {flags}. If not, delete it."


def _named_in(failure: str, files: Collection[str]) -> set[str]:
    """Return the files that the exception says are missing, and those numbered like them."""
    if not _MISSING.search(failure):
        return set()
    words = {word.rstrip("/.") for word in re.findall(r"""[^\s'"(),:]+""", failure)}
    quoted = {*words, *re.findall(r"""['"]([^'"]+)['"]""", failure)}
    ends = [f"*/{posixpath.basename(word)}" for word in quoted if re.search(r"[./]", word)]
    named = {re.sub(r"\d+", "0", file) for file in files if covers(ends, file)}
    return {file for file in files if re.sub(r"\d+", "0", file) in named}


def _quoted_paths(failure: str, notebook: str) -> frozenset[str]:
    texts = (
        re.findall(r"""['"]([^'"\0]+)['"]|(/\S+)""", failure) if _MISSING.search(failure) else []
    )
    paths = (posixpath.join("/", posixpath.dirname(notebook), "".join(text)) for text in texts)
    return frozenset(posixpath.normpath(path).lstrip("/") for path in paths)
