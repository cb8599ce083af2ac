"""The expectations of one run: which have been stated, and when each is checked."""

from collections.abc import Container
from functools import partial
from typing import TYPE_CHECKING, Any

from ubunye_core.expectations.rules import Expectations, Reconcile
from ubunye_core.model.errors import UbunyeError, did_you_mean, sentence
from ubunye_core.model.receipt import ExpectationResult
from ubunye_core.runtime.body import Body
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.recorder import Recorder

if TYPE_CHECKING:
    from ubunye_core.expectations.evaluator import Evaluator
    from ubunye_core.expectations.judging import Totals


class ExpectationError(UbunyeError):
    """An expectation of severity `fail` broke."""


class Checks:
    def __init__(self, recorder: Recorder, body: Body) -> None:
        self._recorder, self._body = recorder, body
        # Those on an input are checked at once, and those on an output when the body has ended.
        self._on_inputs: dict[str, Expectations] = {}
        self._on_outputs: dict[str, Expectations] = {}
        self._totals: dict[Reconcile, Totals] = {}
        self._results: dict[tuple[str, bool], list[ExpectationResult]] = {}
        # For `confirm`: the frames that go whole to a target, and how many rows quarantine gave.
        self._to_write: list[str] = []
        self._split_rows: dict[str, int] = {}

    @property
    def any_stated(self) -> bool:
        return bool(self._on_inputs or self._on_outputs)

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
        """Check a frame that the body is about to write, since a broken rule must write nothing.

        If it has rules, return the rows that were checked, which a lazy frame is written from.
        """
        checked = None
        for name, candidate in self._body.frames().items() if self._on_outputs else ():
            if candidate is frame and name in self._on_outputs:
                checked = self._recorder.tracker(frame).checkpoint(name, frame)
                evaluator = self._check(name, frame, is_input=False)
                self._raise_if_broken()
                if evaluator.rejected:
                    raise ExpectationError(
                        f"{name} has rows to quarantine, and they leave it when the task ends. "
                        f"Write it with --out {name}=FILE, or in a later cell."
                    )
        return checked

    def conclude(self, to_write: Container[str]) -> dict[str, Any]:
        """Check the outputs, and return the frames that quarantine has rebound or made."""
        frames = self._body.frames() if self._on_outputs else {}
        replaced: dict[str, Any] = {}
        for name, expected in self._on_outputs.items():
            if name not in frames:
                hint = did_you_mean(name, frames) or " Check the name."
                raise UbunyeError(f"{name} has expectations, and there is no such frame.{hint}")
            frame, splits = frames[name], bool(expected.quarantines or expected.quarantine)
            tracker = self._recorder.tracker(frame)
            if splits or name in to_write:
                tracker.checkpoint(name, frame)
            evaluator = self._check(name, frame, is_input=False)
            if splits:
                kept, rejects = tracker.quarantine(frame, expected.rules, evaluator)
                other, count = expected.quarantine or f"{name}_rejects", evaluator.rejected
                replaced |= {name: kept, other: rejects}
                self._split_rows |= {name: evaluator.rows - count, other: count}
            elif name in to_write:
                self._to_write.append(name)
        self._raise_if_broken()
        for name, frame in replaced.items():
            self._body.bind(name, frame)
        return replaced

    def confirm(self) -> None:
        """Check the outputs as they were recorded, if an engine had to compute them anew."""
        outputs = self._recorder.outputs
        for name in self._to_write:
            if outputs[name].hash_basis == "written":
                self._check(name, self._body.frames()[name], is_input=False)
        self._raise_if_broken()
        for name, rows in self._split_rows.items():
            if outputs[name].row_count not in (None, rows):
                raise ExpectationError(
                    f"{name} has other rows each time that it is computed, so quarantine may have "
                    "lost or repeated some. Write its source to a table first, and read that."
                )

    def _only_read(self, name: str) -> bool:
        return name in self._recorder.inputs and not self._body.may_write(name)

    def _state(
        self, name: str, expected: Expectations, is_input: bool, body_started: bool = False
    ) -> None:
        stated = self._on_inputs if is_input else self._on_outputs
        stated[name] = merged = stated.get(name, Expectations()).plus(expected)
        if merged.quarantines and is_input:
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
        if is_input:
            self._check(name, self._body.frames()[name], is_input)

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
        return self._recorder.tracker(frame).check(check.input, frame, partial(totals, check=check))

    def _check(self, name: str, frame: object, is_input: bool) -> "Evaluator":
        from ubunye_core.expectations.judging import judge

        expected = (self._on_inputs if is_input else self._on_outputs)[name]
        with self._recorder.timed("Expectations", "input" if is_input else "output", name):
            work = partial(judge, name, expected=expected, inputs=self._totals)
            results, evaluator = self._recorder.tracker(frame).check(name, frame, work)
        self._results[name, is_input] = results
        return evaluator

    def _raise_if_broken(self) -> None:
        if broken := [r for r in self.results if not r.passed and r.severity == "fail"]:
            problems = sentence("; ".join(f"{r.output} {r.describe()}" for r in broken))
            raise ExpectationError(f"{problems} Fix the data, or lower the rule's severity.")
