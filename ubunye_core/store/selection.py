"""Finding the tasks and runs that a user means by `-t adults`, a run id's start, or nothing."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from ubunye_core.model.errors import UbunyeError, did_you_mean, listed
from ubunye_core.model.names import TaskName, TaskPattern, shortened
from ubunye_core.model.redaction import redacted
from ubunye_core.store import Store
from ubunye_core.store.history import History, damaged_in
from ubunye_core.store.namesakes import NOWHERE, Here, is_in

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Receipt
    from ubunye_core.store.notebook_runs import NotebookRun, RunRef
    from ubunye_core.store.versions import Tables

_WORDS = ("latest", "previous")


@dataclass(frozen=True)
class Latest:
    """A task's current run, or the problem that keeps it from being read."""

    history: History
    receipt: Receipt | None = None
    problem: str | None = None

    def required(self) -> Receipt:
        if self.receipt is None:
            raise UbunyeError(self.problem)
        return self.receipt


@dataclass(frozen=True)
class Coverage:
    latest: Sequence[Latest]
    notebooks: Sequence[NotebookRun] = ()
    # Tasks that have receipts, and that no notebook's last run has.
    left_out: Sequence[History] = ()


@dataclass(frozen=True)
class Selector:
    store: Store
    pattern: TaskPattern = field(default_factory=TaskPattern)
    # The runs that the current kernel has made; None outside a kernel.
    kernel_runs: Sequence[RunRef] | None = None
    # That kernel's notebook.
    notebook: str | None = None

    @property
    def here(self) -> Here:
        return Here(self.notebook, self.kernel_runs or ())

    def histories(self) -> list[History]:
        """Return the matching histories. Raises UbunyeError for none, or for an ambiguous name.

        A task that several notebooks have is in it once for each.
        """
        found = self.store.histories(self.pattern)
        if not found:
            raise self._nothing_matches()
        tasks = dict.fromkeys(history.task for history in found)
        if self.pattern.task is None or len(tasks) == 1:
            return found
        if exact := [h for h in found if h.task == self.pattern.with_defaults()]:
            return exact
        names = listed(list(map(str, tasks)))
        raise UbunyeError(f"{self.pattern} could be any of {names}. Give -t its full name.")

    def history(self) -> History:
        """Return the one history that the pattern's task means here. Raises UbunyeError."""
        first, *others = found = self.here.meant(self.histories())
        if others:
            choices = listed([history.name for history in found], 10)
            raise UbunyeError(
                f"Several notebooks have a task {first.task.short}. Choose one: {choices}."
            )
        return first

    def tables(self) -> Tables:
        # Imported late, so that listing runs never loads pydantic.
        from ubunye_core.store.versions import Tables

        return Tables(self.histories(), here=self.here)

    def named(self, text: str | None) -> Selector:
        """Return a selector of `[NOTEBOOK:]TASK`, or this one if there is no text."""
        given = self.pattern
        pattern = TaskPattern.qualified(text, given.usecase, given.package) if text else given
        return replace(self, pattern=pattern)

    def run(self, reference: str) -> Receipt:
        """Return the run that a file, an id or its start, `latest` or `previous` stands for."""
        if reference in _WORDS:
            return self._run_in(self._last_to_run(), reference)
        if os.path.isfile(reference):
            # Imported late, so that listing runs never loads pydantic.
            from ubunye_core.store.receipt_files import read_receipt

            receipt = read_receipt(Path(reference))
            if not self.pattern.matches(receipt.task):
                raise UbunyeError(
                    f"{reference} is a run of {receipt.task.short}, not of {self.pattern}. "
                    "Check -t, -p and -u."
                )
            return receipt
        if not reference or Path(reference).name != reference or reference.endswith(".json"):
            raise UbunyeError(f"There is no receipt file {reference!r}. Check the path.")
        return self._by_id(reference)

    def pair(self, first: str, second: str) -> tuple[Receipt, Receipt]:
        """Return two runs. A word such as `latest` is taken within the history of the other run."""
        if first not in _WORDS:
            before = self.run(first)
            return before, self._beside(before, second) if second in _WORDS else self.run(second)
        after = self.run(second)
        if first == "latest":
            return self._beside(after, first), after
        return _previous(self.store.history_of(after), after), after

    def of_task(self, task: TaskName) -> Selector:
        return replace(self, pattern=TaskPattern(*task))

    def _run_in(self, history: History, word: str) -> Receipt:
        latest = self._latest(history).required()
        return latest if word == "latest" else _previous(history, latest)

    def _beside(self, run: Receipt, word: str) -> Receipt:
        """Return a run of this run's history, or of its namesake if that was asked for."""
        notebook = self.pattern.notebook
        if notebook is None and (history := self.store.history_of(run)).runs:
            return self._run_in(history, word)
        return replace(self, pattern=TaskPattern(*run.task, notebook)).run(word)

    def coverage(self) -> Coverage:
        """Return the current runs: the named task's, or else this kernel's or each notebook's."""
        if self.pattern.task is not None:
            return self._named_task()
        if self.kernel_runs:
            return Coverage(self._from_refs(self.kernel_runs))
        last_runs = self.store.notebook_runs.all()
        if not last_runs:
            groups = groupby(self.histories(), attrgetter("task"))
            current = (one for _, namesakes in groups for one in NOWHERE.meant(list(namesakes)))
            return Coverage(list(map(self._latest, current)))
        # The last run of a notebook that was deleted or renamed no longer counts.
        notebooks = [run for run in last_runs if (self.store.root / run.notebook).exists()]
        latest = self._from_refs([ref for notebook in notebooks for ref in notebook.runs])
        ran = {current.history.key for current in latest}
        stored = self.store.histories(self.pattern)
        return Coverage(latest, notebooks, [one for one in stored if one.key not in ran])

    def _named_task(self) -> Coverage:
        history = self.history()
        latest = self._latest(history)
        receipt = latest.receipt
        if receipt is None or receipt.notebook_run_id is None or self.kernel_runs is not None:
            return Coverage([latest])
        for notebook in self.store.notebook_runs.all():
            is_other_run = notebook.notebook_run_id != receipt.notebook_run_id
            if is_other_run and notebook.notebook == receipt.notebook:
                problem = (
                    f"The last run of {notebook.notebook} did not run {history.task.short}. "
                    f"Run it again, or gate the older run with --candidate {receipt.short_id}."
                )
                return Coverage([Latest(history, problem=problem)])
        return Coverage([latest])

    def _from_refs(self, refs: Sequence[RunRef]) -> list[Latest]:
        return [self._referred_to(ref) for ref in refs if self.pattern.matches(ref.task)]

    def _referred_to(self, ref: RunRef) -> Latest:
        history = self.store.history_with(ref.task, ref.run_id)
        receipt, problem = history.find(ref.run_id), self._latest(history).problem
        if receipt and not problem:
            return Latest(history, receipt)
        gone = f"Run {shortened(ref.run_id)} of {ref.task.short} has no receipt. Run it again."
        return Latest(history, problem=problem if history.damaged or ref.unsaved else gone)

    def _latest(self, history: History) -> Latest:
        for ref in self.kernel_runs or ():
            if ref.task == history.task and ref.unsaved and self._may_be_own(history):
                problem = f"The last run of {ref.task.short} has no receipt: {ref.unsaved}"
                return Latest(history, problem=problem)
        try:
            return Latest(history, history.latest())
        except UbunyeError as error:
            return Latest(history, problem=str(error))

    def _may_be_own(self, history: History) -> bool:
        return not (history.has_namesakes and self.notebook) or is_in(history, self.notebook)

    def _last_to_run(self) -> History:
        """Return the task that ran last, preferring this kernel's: others may be at work too."""
        if self.pattern.task is not None:
            return self.history()
        histories, tasks = self.histories(), {ref.task for ref in self.kernel_runs or ()}
        ran = [history for history in histories if history.task in tasks]
        chosen = [h for h in ran if not h.has_namesakes or self.here.owns(h)] or histories
        return max(chosen, key=lambda history: self._latest(history).required().started)

    def _by_id(self, prefix: str) -> Receipt:
        # An id may be a namesake's, which is how runs in two notebooks are compared.
        histories = replace(self, pattern=replace(self.pattern, notebook=None)).histories()
        runs = [
            h.runs.load(entry.run_id)
            for h in histories
            for entry in h.runs.entries
            if entry.run_id.startswith(prefix.lower())
        ]
        for damaged in damaged_in(histories):
            if damaged.name.startswith(prefix.lower()):
                raise UbunyeError(str(damaged))
        if len(runs) == 1:
            return runs[0]
        if runs:
            ids = listed([run.run_id[: len(prefix) + 8] for run in runs])
            raise UbunyeError(f"{prefix} starts several run ids: {ids}. Give more characters.")
        raise UbunyeError(
            f"{prefix!r} is not a file or a folder, and no run id starts with it. "
            "`ubunye-nb lineage list` shows the runs."
        )

    def _nothing_matches(self) -> UbunyeError:
        tasks = [history.name for history in self.store.histories(TaskPattern())]
        if not tasks:
            return UbunyeError(
                f"There are no receipts in {redacted(self.store.lineage)}. "
                "Run a task, or a notebook with `ubunye-nb run`, or choose another store with -d "
                "or --lineage-backend. To judge your uncommitted edits, which needs no receipts, "
                "run `ubunye-nb gate --base HEAD`."
            )
        hint = did_you_mean(str(self.pattern), tasks) or f" The tasks are {listed(tasks)}."
        return UbunyeError(f"No task matches {self.pattern}.{hint}")


def _previous(history: History, run: Receipt) -> Receipt:
    if previous := history.previous(run):
        return previous
    task = history.name
    raise UbunyeError(f"{task} has no successful run before {run.short_id}. Run it again.")
