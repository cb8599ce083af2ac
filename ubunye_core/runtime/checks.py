"""The expectations of one run: what has been stated, and when each is judged."""

from collections.abc import Callable, Container
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ubunye_core.adapters.spark.checkpoints import Checkpoints, Rows, cannot_compute, refuse_stream
from ubunye_core.expectations.rules import Expectations, Reconcile
from ubunye_core.model.errors import UbunyeError, did_you_mean, sentence
from ubunye_core.model.receipt import ExpectationResult
from ubunye_core.plugins.registry import is_spark
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.recorder import Recorder

if TYPE_CHECKING:
    from ubunye_core.expectations.judging import Judgement, Totals

_T = TypeVar("_T")

FAILED_RULES = "_ubunye_failed_rules"


class ExpectationError(UbunyeError):
    """An expectation of severity `fail` broke."""


class Frames(Protocol):
    """The frames that a task's code has, by name."""

    def frames(self) -> dict[str, Any]: ...

    def bind(self, name: str, frame: object) -> None: ...

    def may_write(self, name: str) -> bool: ...


class Checks:
    def __init__(self, recorder: Recorder, body: Frames, checkpoints: Checkpoints) -> None:
        self._recorder, self._body, self._checkpoints = recorder, body, checkpoints
        # Judged at once, because the task only reads them; and judged when the body has ended.
        self._contracts: dict[str, Expectations] = {}
        self._promises: dict[str, Expectations] = {}
        self._totals: dict[Reconcile, Totals] = {}
        self._results: dict[tuple[str, bool], list[ExpectationResult]] = {}

    @property
    def any_stated(self) -> bool:
        return bool(self._contracts or self._promises)

    @property
    def results(self) -> list[ExpectationResult]:
        return [result for results in self._results.values() for result in results]

    def state_planned(self, plan: Plan) -> None:
        for name, expected in plan.expectations.items():
            is_source = name in plan.inputs and name not in plan.outputs
            self._state(name, expected, is_source or self._only_read(name))
        self._raise_if_broken()

    def expect(self, name: str, expected: Expectations) -> None:
        self._state(name, expected, self._only_read(name), body_started=True)
        self._raise_if_broken()

    def before_write(self, frame: object) -> Any:
        """The body is about to write `frame` itself, and a broken rule must write nothing.

        If a Spark frame was judged, returns the rows that were, to be written in its place.
        """
        judged = None
        for name, candidate in self._body.frames().items() if self._promises else ():
            if candidate is frame and name in self._promises:
                judged = self._checkpoints.fixed(name, frame) if is_spark(frame) else None
                judgement = self._judge(name, frame, is_contract=False)
                self._raise_if_broken()
                if judgement.subject.rejected:
                    raise ExpectationError(
                        f"{name} has rows to quarantine, and they leave it when the task ends. "
                        f"Write it with --out {name}=FILE, or in a later cell."
                    )
        return judged

    def conclude(self, to_write: Container[str]) -> dict[str, Any]:
        """Judge the outputs. Returns the frames that quarantine has rebound or made."""
        frames = self._body.frames() if self._promises else {}
        replaced: dict[str, Any] = {}
        for name, expected in self._promises.items():
            if name not in frames:
                hint = did_you_mean(name, frames) or " Check the name."
                raise UbunyeError(f"{name} has expectations, and there is no such frame.{hint}")
            frame, splits = frames[name], bool(expected.quarantines or expected.quarantine)
            if is_spark(frame) and (splits or name in to_write):
                self._checkpoints.fixed(name, frame)
            judgement = self._judge(name, frame, is_contract=False)
            if splits:
                kept, rejects = self._split(frame, expected, judgement)
                replaced |= {name: kept, expected.quarantine or f"{name}_rejects": rejects}
        self._raise_if_broken()
        for name, frame in replaced.items():
            self._body.bind(name, frame)
        return replaced

    def _split(self, frame: object, expected: Expectations, judged: "Judgement") -> tuple[Any, Any]:
        from ubunye_core.expectations.judging import subject_of

        parts = judged.subject.split(FAILED_RULES)
        if not is_spark(frame):
            return parts
        # The judged rows are freed when the run ends, so the variables get lazy frames again.
        lazy = subject_of(frame, expected.rules).split(FAILED_RULES)
        for variable, rows in zip(lazy, parts, strict=True):
            self._checkpoints.set(variable, Rows(rows, "materialised"))
        return lazy

    def _only_read(self, name: str) -> bool:
        return name in self._recorder.inputs and not self._body.may_write(name)

    def _state(
        self, name: str, expected: Expectations, is_contract: bool, body_started: bool = False
    ) -> None:
        stated = self._contracts if is_contract else self._promises
        stated[name] = merged = stated.get(name, Expectations()).plus(expected)
        if merged.quarantines and is_contract:
            raise UbunyeError(
                f"{name} is an input, and only an output's rows can be quarantined. "
                "Use severity fail or warn, or state the rule for the output."
            )
        if merged.quarantine in (name, *self._recorder.inputs):
            raise UbunyeError(
                f"Quarantined rows would replace {merged.quarantine}. Use a new name."
            )
        for check in expected.reconcile:
            self._totals[check] = self._input_totals(check, body_started)
        if is_contract:
            self._judge(name, self._body.frames()[name], is_contract)

    def _input_totals(self, check: Reconcile, body_started: bool) -> "Totals":
        # Imported late, so that a task with no expectations never loads narwhals.
        from ubunye_core.expectations.judging import totals

        frame = self._body.frames().get(check.input)
        recorded = self._recorder.inputs.get(check.input)
        if recorded is None or frame is None:
            hint = did_you_mean(check.input, self._recorder.inputs) or f" Add --in {check.input}."
            raise UbunyeError(f"{check.input} cannot be reconciled with: it is not an input.{hint}")
        before = recorded.exact_hash if body_started else None
        if before and before != self._recorder.recheck(check.input, frame).exact_hash:
            raise UbunyeError(f"The task has changed {check.input}. Call expect before it does.")
        return self._computed(check.input, frame, partial(totals, check=check))

    def _judge(self, name: str, frame: object, is_contract: bool) -> "Judgement":
        from ubunye_core.expectations.judging import judge

        expected = (self._contracts if is_contract else self._promises)[name]
        with self._recorder.timed("Expectations", "input" if is_contract else "output", name):
            work = partial(judge, name, expected=expected, inputs=self._totals)
            judgement = self._computed(name, frame, work)
        self._results[name, is_contract] = judgement.results
        return judgement

    def _computed(self, name: str, frame: object, work: Callable[[Any], _T]) -> _T:
        if not is_spark(frame):
            return work(frame)
        refuse_stream(name, frame)
        job = partial(work, self._checkpoints.of(frame).frame)
        try:
            return self._recorder.spark.run(f"check {name}", frame.sparkSession, job)
        except Exception as error:
            raise cannot_compute(name, error) from None

    def _raise_if_broken(self) -> None:
        if broken := [r for r in self.results if not r.passed and r.severity == "fail"]:
            problems = "; ".join(f"{result.output} {result.describe()}" for result in broken)
            raise ExpectationError(
                f"{sentence(problems)} Fix the data, or lower the rule's severity."
            )
