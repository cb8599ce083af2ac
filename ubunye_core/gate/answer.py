"""A report arranged for its reader: root causes, the results under each, and then the rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ubunye_core.gate.findings import Finding, Level
from ubunye_core.gate.roots import Root
from ubunye_core.gate.verdicts import GateReport, Verdict

_WORST_FIRST = ("fail", "warn", "ok")


class Item(NamedTuple):
    verdict: Verdict
    finding: Finding


@dataclass
class Group:
    """The results that changed for the same root causes. It has none if they are unknown."""

    roots: Sequence[Root]
    results: list[Item] = field(default_factory=list)
    # The intermediates that changed on the way.
    leads: list[Item] = field(default_factory=list)

    @property
    def status(self) -> Level:
        return min((item.finding.status for item in self.results), key=_WORST_FIRST.index)


@dataclass(frozen=True)
class Answer:
    crashes: Sequence[Item]
    groups: Sequence[Group]
    # The failures and warnings that are no change of a result.
    others: Sequence[Item]
    # What differs and does not matter.
    notes: Sequence[Item]
    # How many results were compared.
    total: int

    @classmethod
    def of(cls, report: GateReport) -> "Answer":
        items = [
            Item(verdict, finding) for verdict in report.verdicts for finding in verdict.findings
        ]
        groups: dict[frozenset[Root], Group] = {}
        for item in _once_each([item for item in items if _is_change(item.finding)]):
            roots = _shown_roots(item.verdict, item.finding, report)
            groups.setdefault(frozenset(roots), Group(roots)).results.append(item)
        notes = [item for item in items if item.finding.nature in ("harmless", "guessed")]
        for item in (item for item in items if item.finding.nature == "lead"):
            causes = frozenset(item.verdict.trace.sure or item.verdict.trace.doubtful)
            homes = (group for key, group in groups.items() if causes and causes <= key)
            home = groups.get(causes) or next(homes, None)
            (home.leads if home else notes).append(item)
        rest = [i for i in items if i.finding.status != "ok" and not _is_change(i.finding)]
        crashes = [item for item in rest if item.finding.rule == "run"]
        # A notebook's own verdict names the cell that stopped it, and says why.
        stops = [item for item in crashes if item.verdict.run is None]
        return cls(
            [*stops, *(item for item in crashes if not _is_told(item, stops))],
            sorted(groups.values(), key=lambda group: _WORST_FIRST.index(group.status)),
            sorted(
                (i for i in rest if i.finding.rule != "run"),
                key=lambda i: i.finding.status != "fail",
            ),
            notes,
            sum(verdict.results for verdict in report.verdicts),
        )

    @property
    def changed(self) -> list[Item]:
        return [item for group in self.groups for item in group.results]

    @property
    def unaccepted(self) -> list[Item]:
        return [
            item for item in self.changed if item.finding.status == "fail" or item.finding.blocking
        ]


def _is_change(finding: Finding) -> bool:
    """Return whether a result changed, or may have because of an edit."""
    is_doubt = finding.nature in ("volatile", "unmeasured")
    return finding.nature == "changed" or (
        is_doubt and (finding.blocking or finding.status == "ok")
    )


def _once_each(items: Sequence[Item]) -> Iterator[Item]:
    """Leave out the change of a table's schema where that of its data tells of it too."""
    told = {(id(i.verdict), i.finding.output) for i in items if i.finding.rule == "data"}
    for item in items:
        if item.finding.rule != "schema" or (id(item.verdict), item.finding.output) not in told:
            yield item


def _shown_roots(verdict: Verdict, finding: Finding, report: GateReport) -> Sequence[Root]:
    """Return the sure causes, and the doubtful ones if no sure one is left to accept."""
    trace = verdict.trace
    is_open = finding.status == "fail" or finding.blocking
    settled = [root for root in trace.roots if root.kind == "version" or root in report.accepted]
    if trace.sure and not (is_open and set(trace.sure) <= set(settled)):
        return trace.sure
    return [*trace.sure, *(root for root in trace.doubtful if not (is_open and root in settled))]


def _is_told(crash: Item, stops: Sequence[Item]) -> bool:
    if (run := crash.verdict.run) is None:
        return True
    start = f"{run.cell.title.lower()} (" if run.cell else None
    return any(start and stop.finding.detail.lower().startswith(start) for stop in stops)
