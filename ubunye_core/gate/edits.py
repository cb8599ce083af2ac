"""The edits between the base and the head that a run meets directly, each as a root cause."""

import re
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from itertools import filterfalse
from pathlib import PurePosixPath

from ubunye_core.compare.causes import environment_changes
from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.roots import Root, Trace, code_edit, function_text, parameter_edit, prefixed
from ubunye_core.gate.run_pairs import Pair, RunPairs
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.digests import digest
from ubunye_core.model.receipt import IMPORTED, Dataset, Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store

# Git's old and new digest of each file that differs, by its path from the store's root.
EditedFiles = Mapping[str, tuple[str | None, str | None]]

ACCEPTANCES = ".ubunye-accepted"
_NO_CAUSE = re.compile(
    rf"(?i)\.(ipynb|md|rst)$|(^|/)(licen[cs]e|ubunye\.toml|\.git\w+|{ACCEPTANCES})(/|$)"
)
_DEPENDENCIES = re.compile(r"(requirements|constraints)[^/]*\.txt$|\.lock$|environment\.ya?ml$")


class Edits:
    def __init__(self, store: Store, runs: RunPairs, files: EditedFiles) -> None:
        self._store, self._runs, self._files = store, runs, files
        self._source, self._moved_cells = cache(store.private.source), cache(runs.moved_cells)
        # The base's first run that has each piece of code, parameter and input, by notebook.
        self._having: dict[tuple[str | None, str], Receipt] = {}
        # The imports and settings of each notebook: at the base, and now.
        self._setups: dict[str | None, tuple[dict[str, list[str]], dict[str, list[str]]]] = {}
        for run in runs.before:
            notebook = runs.notebook_of(run)
            labels = (*run.code_parts, *run.parameters, *run.environment.packages)
            for label in (*labels, *(read.name for read in run.inputs)):
                self._having.setdefault((notebook, label), run)
            self._note_setup(notebook, run, 0)
        for run in runs.after:
            self._note_setup(run.notebook, run, 1)
        self._old_code = {d for run in runs.before for d in run.code_parts.values()}

    def earlier(self, pair: Pair, label: str) -> Receipt | None:
        """Return a run of the base that has this label too, and its partner if that does."""
        run = pair.partner
        if run and (label in run.code_parts or label in run.parameters):
            return run
        if run and any(read.name == label for read in run.inputs):
            return run
        return self._having.get((pair.after.notebook, label))

    def of_body(self, old: Receipt | None, new: Receipt | None) -> Trace:
        """Return the edit to a task's or a cell's own code. It may have been added or removed."""
        run = new or old
        assert run
        digests = [r.code_parts.get(BODY, r.code_hash) if r else None for r in (old, new)]
        if digests[0] == digests[1]:
            return Trace()
        if old and new:
            texts = (self._source(side.source_hash) for side in (old, new))
            words = code_edit(*(source.body if source else None for source in texts))
        else:
            words = Wording.plain("new" if new else "removed")
        if run.is_marked or not run.cell:
            root = Root.between(
                "task", run.task.short, digests, prefixed(f"task {run.task.short}: ", words)
            )
        else:
            notebook = (new.notebook if new else self._runs.notebook_of(run)) or ""
            title = run.cell.title if new else f"the base's {run.cell.title}"
            root = Root.between("cell", notebook, digests, prefixed(f"{title}: ", words))
        is_recut = not run.is_marked and self._runs.is_recut(old, new)
        return Trace(doubtful=(root,)) if is_recut else Trace((root,))

    def of_functions(self, pair: Pair) -> Iterator[Root]:
        run = pair.after
        for label, new in run.code_parts.items():
            was = self.earlier(pair, label)
            old = was.code_parts.get(label) if was else None
            is_known = pair.partner is None or pair.partner.is_ours
            if label != BODY and is_known and old != new and (old or new not in self._old_code):
                texts = (self._function(side, label) for side in (was, run))
                words = code_edit(*texts) if old else Wording.plain("new")
                title = f"{self._titled(run, label)}: "
                yield Root.between("code", label, (old, new), prefixed(title, words))

    def of_parameter(self, run: Receipt, label: str, old: str | None, new: str) -> Root:
        move = parameter_edit(self._store.private, old, new)
        words = prefixed(f"{self._titled(run, label)} ", move)
        return Root.between("parameter", label, (old, new), words)

    def of_input(self, old: Dataset, new: Dataset) -> Root:
        digests = (
            side.exact_hash or side.data_hash or digest(side.to_dict()) for side in (old, new)
        )
        return Root.between("input", new.name, digests, Wording.plain(f"input {new.name} changed"))

    def of_files_at(self, location: str) -> list[Root]:
        """Return the edits to a file, or to the files in a folder or of a pattern."""
        return [self._of_file(path) for path in self._files if is_within(path, location)]

    @cached_property
    def of_other_files(self) -> tuple[Root, ...]:
        notebooks = {run.notebook for run in (*self._runs.before, *self._runs.after)}
        paths = filterfalse(_NO_CAUSE.search, self._files)
        return tuple(self._of_file(path) for path in paths if path not in notebooks)

    @cached_property
    def of_dependencies(self) -> tuple[Root, ...]:
        return tuple(self._of_file(path) for path in self._files if _DEPENDENCIES.search(path))

    def of_setup(self, notebook: str | None) -> Iterator[Root]:
        old, new = self._setups.get(notebook, ({}, {}))
        for name in {**old, **new} if old else ():
            was, now = old.get(name), new.get(name)
            # An import that comes or goes does so with the code that uses it.
            if was != now and ((was and now) or not name.startswith(IMPORTED)):
                verb = "changed" if was and now else "added" if now else "removed"
                digests = (digest(side) if side else None for side in (was, now))
                yield Root.between("setup", name, digests, Wording.plain(f"{name} {verb}"))

    def of_order(self, notebook: str | None) -> Iterator[Root]:
        if order := self._moved_cells(notebook):
            words = Wording.plain("cells were moved")
            yield Root.between("cell", notebook or "", ("order", digest(order)), words)

    def of_settings(self, pair: Pair, comparison: Comparison) -> Iterator[Root]:
        """Yield the edits to packages, variables, declared settings and a model's answers."""
        run = pair.after
        others = (self._having.get((run.notebook, name)) for name in run.environment.packages)
        for was in [pair.partner] if pair.partner else filter(None, others):
            for name, (old, new) in environment_changes(was, run).items():
                if old and new:
                    yield Root("package", name, old, new, Wording.plain(f"{name} {old} → {new}"))
        for cause in comparison.blame.causes:
            if cause.kind in ("variable", "config", "model"):
                digests = map(_settings_digest, (comparison.before, run))
                name = f"{run.task.short if run.is_marked else run.notebook}: {cause.kind}"
                yield Root.between("config", name, digests, Wording.plain(cause.text))

    def _of_file(self, path: str) -> Root:
        old, new = self._files[path]
        verb = "edited" if old and new else "added" if new else "deleted"
        return Root.between("file", path, (old, new), Wording.plain(f"{path}: {verb}"))

    def _note_setup(self, notebook: str | None, run: Receipt, side: int) -> None:
        found = self._setups.setdefault(notebook, ({}, {}))[side]
        for name, value in run.cell.setup.items() if run.cell else ():
            if value not in found.setdefault(name, []):
                found[name].append(value)

    def _function(self, run: Receipt | None, label: str) -> str | None:
        source = self._source(run.source_hash) if run else None
        return function_text(source, label) if source else None

    def _titled(self, run: Receipt, label: str) -> str:
        """Return `features.py: LATE_MIN` for a name of a module whose file was edited."""
        first, dot, rest = label.partition(".")
        origins = self._setups.get(run.notebook, ({}, {}))[1].get(IMPORTED + first, [first])
        parts = f"{origins[-1]}{dot}{rest}".split(".")
        for size in range(len(parts) - 1, 0, -1):
            module = "/".join(parts[:size])
            for path in self._files:
                if f"/{path}".endswith((f"/{module}.py", f"/{module}/__init__.py")):
                    return f"{path}: {'.'.join(parts[size:])}"
        return label


def is_within(path: str, location: str) -> bool:
    """Return whether a path is the location, lies in that folder, or matches that pattern."""
    is_match = any(char in location for char in "*?[") and PurePosixPath(path).match(location)
    return is_match or f"{path}/".startswith(f"{location}/")


def _settings_digest(run: Receipt) -> str:
    answers = sorted(call.answer_hash or "" for call in run.llm_calls)
    return digest([run.variables, run.settings_hash if run.is_ours else run.config_hash, answers])
