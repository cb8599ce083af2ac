"""What the gate says of one task or cell, and of all of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum

from ubunye_core.gate.findings import Finding
from ubunye_core.gate.roots import Root, Trace
from ubunye_core.model.errors import counted
from ubunye_core.model.receipt import Receipt
from ubunye_core.model.wording import Shown, Wording


class Outcome(IntEnum):
    """The result of the gate, which is also its exit code."""

    PASSED = 0
    FAILED = 1
    UNJUDGED = 2


@dataclass(frozen=True)
class Verdict:
    # A task's full name, or a notebook's path.
    subject: str
    findings: Sequence[Finding] = ()
    baseline: Receipt | None = None
    candidate: Receipt | None = None
    # Why it could not be judged.
    error: str | None = None
    trace: Trace = field(default_factory=Trace)
    # How many results were compared, or are gone.
    results: int = 0
    # `NOTEBOOK:`, if another notebook has a task of its name.
    qualifier: str = ""
    # The base's run that made each of the baseline's outputs.
    origins: Mapping[str, Receipt] = field(default_factory=dict)

    @property
    def run(self) -> Receipt | None:
        return self.candidate or self.baseline

    @property
    def outcome(self) -> Outcome:
        if any(finding.status == "fail" for finding in self.findings):
            return Outcome.FAILED
        return Outcome.UNJUDGED if self.error else Outcome.PASSED

    def showing(self, shown: Shown) -> "Verdict":
        return replace(self, findings=[finding.showing(shown) for finding in self.findings])


@dataclass(frozen=True)
class GateReport:
    verdicts: Sequence[Verdict]
    # Names the policy's file and its keys, so that a change that loosens the policy shows.
    policy_note: str | None = None
    warnings: Sequence[str] = ()
    # What the runs were compared with, if their ids would not tell.
    base: str | None = None
    # The reason for each root cause that has been accepted.
    accepted: Mapping[Root, str] = field(default_factory=dict)
    # What the reader should know of how it was judged.
    remarks: Sequence[str] = ()
    # The command that would accept the changes, if there is one.
    accept_command: str | None = None
    # Where the change of a number sits, by its run's id and its name.
    locations: Mapping[tuple[str, str], Wording] = field(default_factory=dict)
    shown: Shown = "none"

    def showing(self, shown: Shown) -> "GateReport":
        """Return it with as much of the values as its reader may see."""
        verdicts = [verdict.showing(shown) for verdict in self.verdicts]
        return replace(self, verdicts=verdicts, shown=shown)

    @property
    def findings(self) -> list[Finding]:
        return [finding for verdict in self.verdicts for finding in verdict.findings]

    @property
    def notes(self) -> list[str]:
        return [*self.warnings, *self.remarks, *filter(None, [self.policy_note])]

    @property
    def outcome(self) -> Outcome:
        outcomes = {verdict.outcome for verdict in self.verdicts}
        return (
            Outcome.FAILED if Outcome.FAILED in outcomes else max(outcomes, default=Outcome.PASSED)
        )


def left_out_note(notebook: str, cells: int) -> str:
    return f"{notebook}: left out {counted(cells, 'unmarked cell')}. --all-cells takes them too."
