"""The one recorder: it collects what a run read and wrote, and saves the receipt."""

import asyncio
import os
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

from pydantic import JsonValue

from ubunye_core._version import __version__
from ubunye_core.model.dates import date_of, split_date
from ubunye_core.model.dependencies import BODY, VARIABLE_PREFIX, Dependencies
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import (
    FORMAT_VERSION,
    Cached,
    Dataset,
    ExpectationResult,
    ModelCall,
    ModelRun,
    PrivateDigests,
    Receipt,
    Timing,
    step_verb,
)
from ubunye_core.model.redaction import redacted, redacted_value
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import ValueAdapter
from ubunye_core.runtime.concealing import pseudonyms_for, with_pseudonyms
from ubunye_core.runtime.context import Context, Recorded
from ubunye_core.runtime.datasets import Direction, Location, measured, unmeasured
from ubunye_core.runtime.environment import describe_environment, time_zone
from ubunye_core.runtime.identity import find_identity
from ubunye_core.runtime.interrupts import uninterrupted
from ubunye_core.runtime.labels import DataLabels
from ubunye_core.runtime.profiling import Profiler
from ubunye_core.runtime.sites import sites_in
from ubunye_core.runtime.spec import TaskSpec
from ubunye_core.runtime.tracker import Tracker
from ubunye_core.sources.tables import DeclaredLocation
from ubunye_core.store.history import Damaged, History
from ubunye_core.store.index_entries import from_micros
from ubunye_core.store.liveness import this_process
from ubunye_core.store.namesakes import history_in, placed, separate
from ubunye_core.store.notebook_runs import RunRef
from ubunye_core.store.private import Source
from ubunye_core.store.snapshots.writing import SnapshotWriter

_ENGINE_RECORD_VERSION = 2


@dataclass(frozen=True)
class Failure:
    error: BaseException
    # The line of the task's own code that raised it, if that is known.
    line: int | None = None

    @classmethod
    def raised_in(cls, filename: str, error: BaseException | None) -> "Failure | None":
        if error is None:
            return None
        steps = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in steps if frame.f_code.co_filename == filename]
        return cls(error, lines[-1] if lines else None)

    @property
    def status(self) -> str:
        # A kernel interrupts a cell that awaits by cancelling it.
        stopped = isinstance(self.error, KeyboardInterrupt | asyncio.CancelledError)
        return "interrupted" if stopped else "error"

    def __str__(self) -> str:
        """Return the error for a receipt. Only our messages are quoted: others may hold values."""
        kind = type(self.error).__name__
        if isinstance(self.error, UbunyeError):
            return f"{kind}: {redacted(str(self.error))}"
        return f"{kind} at line {self.line}" if self.line else kind


class Recorder:
    """Builds one receipt. Call `begin`, which saves the run as `running`, and then `finish`."""

    def __init__(self, spec: TaskSpec, context: Context) -> None:
        self._untimed = 0.0
        self._clock = self._now()
        self._labels = DataLabels(context.cleared_names, context.store.names.among)
        self.spec, self._context = spec, context
        self.hashes_inputs = spec.hash_inputs
        self.variables = context.variables_of(spec)
        self.inputs: dict[str, Dataset] = {}
        self.outputs: dict[str, Dataset] = {}
        # The version of each input that was read by reference.
        self.versions_read: dict[str, str] = {}
        self.expectations: list[ExpectationResult] = []
        self.model_runs: list[ModelRun] = []
        self.llm_calls: list[ModelCall] = []
        self.llm_budget: dict[str, JsonValue] = {}
        self.dependencies = Dependencies()
        self.failed_hooks: set[str] = set()
        self.cached: Cached | None = None
        self.not_cached: str | None = None
        self.backend = "pandas"
        self._trackers: dict[type[Tracker], Tracker] = {}
        self._timings: list[Timing] = []
        self._identity = find_identity(context.store.root)
        runs = self._read_history()
        self.history = history_in(separate(context.store, runs), spec.name, context.notebook)
        self.running = Receipt(
            run_id=str(uuid4()),
            started_at=runs.next_moment(),
            task_path=str(spec.name),
            usecase=spec.name.usecase,
            package=spec.name.package,
            task_name=spec.name.task,
            profile=spec.profile,
            model=spec.model,
            version=spec.version,
            record_version=_ENGINE_RECORD_VERSION,
            ubunye_nb_format=FORMAT_VERSION,
            time_zone=time_zone(),
            variables={k: v and redacted_value(k, v) for k, v in self.variables.items()},
            environment=describe_environment((), self._identity),
            backend=self.backend,
            engine_version=f"ubunye-nb {__version__}",
            notebook=context.notebook,
            notebook_run_id=context.handover.notebook_run_id if context.handover else None,
            cell=spec.cell,
            process=this_process(),
        )
        self.snapshots = SnapshotWriter(
            context.store.snapshots, self.running.run_id, spec.keep, self.running.is_marked
        )
        self._profiler = Profiler(context.store.profiles, keeps_values=spec.keep)
        self.ended: Receipt | None = None

    @property
    def may_be_daily(self) -> bool:
        """Whether the run has a date, or its task has run on another."""
        today, runs = date_of(self.running).isoformat(), self.history.runs.entries
        return bool(split_date(self.variables["dt"])) or any(run.date != today for run in runs)

    def begin(self) -> None:
        self._save(self.running)

    def tracker(self, value: object) -> Tracker:
        return self.tracker_of(adapter_of(value))

    def tracker_of(self, adapter: ValueAdapter) -> Tracker:
        """Return the run's tracker for an engine. It is made when that is first used."""
        if (cls := adapter.tracker_class() or Tracker) not in self._trackers:
            self._trackers.setdefault(cls, cls(self))
        return self._trackers[cls]

    def trackers(self) -> list[Tracker]:
        return list(self._trackers.values())

    def location(self, path: str) -> str:
        """Return a path or a URL as a receipt has it: no credentials, and relative to the root."""
        return redacted(self._context.store.location(os.path.expanduser(path)))

    def declared_location(self, declared: DeclaredLocation) -> str:
        return self.location(declared.shown) if declared.path else declared.shown

    def measure(
        self,
        name: str,
        direction: Direction,
        value: object,
        location: Location | None = None,
        hasher: Callable[[Dataset], Dataset] | None = None,
    ) -> Dataset:
        """Hash a value. A lazy engine gives the `hasher` that decides whether and how."""
        location = location or Location(adapter_of(value).name)
        if direction == "input" and not self.hashes_inputs:
            return unmeasured(name, direction, location, "input hashing is off")
        with self.timed("Hash", direction, name):
            hasher = hasher or partial(measured, value=value, method=self.spec.method)
            dataset = hasher(unmeasured(name, direction, location))
            self._labels.add(value, dataset)
            return dataset

    def keep(self, dataset: Dataset, value: object) -> Dataset:
        """Take a snapshot of the value, which becomes a version if the run succeeds."""
        if not (dataset.kept or dataset.not_kept):
            with self.timed("Keep", "output", dataset.name):
                dataset = self.tracker(value).snapshot(dataset, value)
        self.profile(dataset, value)
        return dataset

    def profile(self, dataset: Dataset, value: object) -> None:
        self._profiler.add(dataset, partial(self.tracker(value).profile, dataset, value))

    def recheck(self, name: str, value: object) -> Dataset:
        """Hash an input again after the body, as the output that it is if it changed."""
        with self.timed("Recheck", "input", name):
            blank = unmeasured(name, "output", Location(adapter_of(value).name))
            return measured(blank, value, self.spec.method)

    @contextmanager
    def timed(
        self, step: str, direction: Direction | None = None, name: str | None = None
    ) -> Iterator[None]:
        """Time a step, without the steps inside it. A step with a `name` shows its progress."""
        started, first_inner = self._now(), len(self._timings)
        try:
            with self.spec.working(f"{step_verb(step)} {name}") if name else nullcontext():
                yield
        finally:
            inner = sum(timing.seconds for timing in self._timings[first_inner:])
            seconds = round(max(self._now() - started - inner, 0), 6)
            reads, writes = (name, None) if direction == "input" else (None, name)
            self._timings.append(Timing(step=step, input=reads, output=writes, seconds=seconds))

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Stop the run's clock for work that is neither the task's nor ours."""
        started = self._now()
        try:
            yield
        finally:
            self._untimed += self._now() - started

    def _now(self) -> float:
        return time.perf_counter() - self._untimed

    def seconds_in(self, step: str) -> float:
        return sum(timing.seconds for timing in self._timings if timing.step == step)

    def finish(self, failure: Failure | None, frames: Iterable[object]) -> Recorded:
        """Save the receipt. A name that is found in the cells of `frames` is concealed."""
        try:
            outputs = [] if failure else self.snapshots.commit(self.outputs.values())
            texts = dict(sorted(self.dependencies.sources.items()))
            source = Source(line=self.spec.line, body=texts.pop(BODY, ""), functions=texts)
            receipt = self._completed(failure, outputs, source)
            if witness := self._context.witness:
                origins = witness.origins(receipt, self.dependencies, is_cell=bool(source.body))
                receipt = receipt.replace(origins=origins)
            receipt = self._concealed(receipt, frames)
            self._save_private(source)
            if not failure:
                self._profiler.save(receipt)
            # Versions are numbered as runs end, so each is saved before the next reads the clock.
            with self._context.store.receipts.lock(receipt.task):
                runs = self._read_history()
                receipt = receipt.replace(ended_at=max(runs.next_moment(), receipt.started_at))
                receipt, history = placed(self._context.store, runs, receipt)
                with uninterrupted():
                    unsaved, self.ended = self._save(receipt), receipt
                return Recorded(receipt, unsaved, history)
        finally:
            self.snapshots.close()

    def _completed(self, failure: Failure | None, outputs: list[Dataset], code: Source) -> Receipt:
        found = self.dependencies
        parts, parameters = found.code_digests(), found.parameter_digests()
        settings = digest(found.settings) if found.settings else None
        environment = describe_environment(found.libraries, self._identity)
        unwatched = dict.fromkeys(self.failed_hooks, "it could not be watched")
        holders = [name for name, dataset in self.inputs.items() if dataset.holds_handle]
        unwatched |= dict.fromkeys(holders, "it holds a connection or the like")
        private, versions = self._private_digests(), self.versions_read
        inputs = [d.replace(version_of=versions.get(d.name)) for d in self.inputs.values()]
        return self.running.replace(
            status=failure.status if failure else "success",
            error=failure and str(failure),
            duration_sec=round(self._now() - self._clock, 6),
            timings=self._timings,
            inputs=inputs,
            outputs=outputs,
            cached=self.cached,
            not_cached=self.not_cached,
            code_hash=digest(parts),
            config_hash=digest([self.running.variables, parameters, settings]),
            code_parts=parts,
            parameters=parameters,
            settings_hash=settings,
            private_digests=private,
            untracked=dict(sorted((found.untracked | unwatched).items())),
            failed_hooks=sorted(self.failed_hooks),
            unseen_writes=sorted(found.unseen_writes),
            appends=sorted(found.appends),
            sites=sites_in([code.body, *dict.fromkeys(code.functions.values())]),
            source_hash=code.digest,
            environment=environment,
            environment_hash=digest(environment.model_dump(exclude={"identity"})),
            backend=self.backend,
            expectations=self.expectations,
            llm_calls=self.llm_calls,
            llm_budget=self.llm_budget,
            model_runs=[model.to_dict() for model in self.model_runs],
        )

    def _private_digests(self) -> PrivateDigests | None:
        hidden = self.dependencies.hidden | {
            VARIABLE_PREFIX + name: digest(value)
            for name, value in self.variables.items()
            if value != self.running.variables[name]
        }
        try:
            return self._context.store.private.private_digests(hidden) if hidden else None
        except OSError:
            why = "it is hidden, and the private store cannot be written"
            self.dependencies.untracked |= dict.fromkeys(hidden, why)
            return None

    def _concealed(self, receipt: Receipt, frames: Iterable[object]) -> Receipt:
        """Return the receipt with pseudonyms for the names that are values of the data."""
        # The variables' values, and the paths on the task line, were typed as names.
        typed = [self.spec.line or "", *filter(None, self.variables.values())]
        sources = [*self.dependencies.sources.values(), *typed]
        if not (names := self._labels.find([*receipt.inputs, *receipt.outputs], sources, frames)):
            return receipt
        pseudonyms = pseudonyms_for(receipt, names)
        with suppress(OSError):
            self._context.store.names.add(pseudonyms, on_disk=self.spec.keep)
        return with_pseudonyms(receipt, pseudonyms)

    def _read_history(self) -> History:
        task = self.spec.name
        try:
            return self._context.store.receipts.history(task, only_newest=True)
        except (UbunyeError, OSError) as error:
            # No run is known, which is not the same as there being none.
            reason = error.strerror if isinstance(error, OSError) else str(error)
            unread = Damaged(
                f"folder of {task.short}", "", str(reason), from_micros(0), start_known=False
            )
            return History(task, damaged=[unread])

    def _save(self, receipt: Receipt) -> str | None:
        """Save the receipt, and return None. If that fails, return the reason."""
        store, run = self._context.store, RunRef(task=receipt.task, run_id=receipt.run_id)
        try:
            self._context.note(run)
            store.begin()
            store.receipts.save(receipt)
            return None
        except UbunyeError as error:
            reason = str(error)
        except OSError as error:
            reason = (
                f"cannot write to {store.lineage} ({error.strerror}). "
                "Fix that, or set UBUNYE_DIR to another folder and restart."
            )
        self._context.note(run.replace(unsaved=reason))
        return reason

    def _save_private(self, source: Source) -> None:
        """Save the source and the parameters' values. Without them, a cause has only its name."""
        private, parameters = self._context.store.private, self.dependencies.parameters
        with suppress(OSError):
            private.save_values({p.digest: p.text for p in parameters.values() if p.text})
            private.save_source(source)
