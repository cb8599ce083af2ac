"""Judging many runs together, so that each change is traced to its root causes."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from ubunye_core.compare.causes import Blame, Cause
from ubunye_core.compare.comparison import Comparison
from ubunye_core.gate.acceptances import Accepted
from ubunye_core.gate.edits import EditedFiles, Edits
from ubunye_core.gate.findings import Finding
from ubunye_core.gate.judging import compared, verdict_on
from ubunye_core.gate.output_rule import lost_output
from ubunye_core.gate.roots import Trace
from ubunye_core.gate.run_pairs import Known, Orphan, Pair, RunPairs
from ubunye_core.gate.tracing import Tracer, version_root
from ubunye_core.gate.verdicts import Verdict
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store import Store

_BY_CHANCE = "volatile: it drew other random numbers, since nothing seeds them"
_MERGED = "it no longer ends its cell, and nothing that it showed has changed"


@dataclass(frozen=True)
class Evidence:
    """What is known besides the two sides' receipts."""

    # Gives the finding for a marked task that the head lacks, or None to say nothing.
    removal: Callable[[Receipt], Finding | None]
    # The receipts of a second run of the base, if there was one.
    again: Sequence[Receipt] | None = None
    edited_files: EditedFiles = field(default_factory=dict)
    earlier_names: Mapping[str, str] = field(default_factory=dict)
    accepted: Accepted = field(default_factory=dict)
    # The notebooks that stopped early at the head, so that what they lack is not known.
    unfinished: Collection[str | None] = ()
    known: Known = field(default_factory=Known)


def judge_together(
    store: Store,
    before: Sequence[Receipt],
    after: Sequence[Receipt],
    policy: Policy,
    evidence: Evidence,
) -> list[Verdict]:
    """Return a verdict for each run of `after`, and for each of `before` that is missed.

    Both are in the order in which they ran. A marked task's nth run is judged against its nth.
    """
    text_of = partial(_text_of, store)
    runs = RunPairs(before, after, policy, evidence.earlier_names, text_of, evidence.known)
    orphans = [o for o in runs.orphans() if o.run.notebook not in evidence.unfinished]
    edits = Edits(store, runs, evidence.edited_files)
    tracer, traced = Tracer(edits, runs.before, evidence.again or (), orphans), []
    for pair in runs.pairs(evidence.again):
        comparison = compared(store, pair.baseline, pair.after, policy, pair.again)
        comparison = replace(comparison, has_second_run=evidence.again is not None)
        traced.append(_Traced(pair, comparison, *tracer.trace(pair, comparison)))
    judge = _Judge(runs, policy, evidence, [t.pair.after for t in traced if t.is_only_recut])
    verdicts = [judge.run(one) for one in traced if not _is_meant_to_fail(one.pair)]
    lone = (judge.orphan(orphan, edits.of_body(orphan.run, None)) for orphan in orphans)
    return _qualified([*verdicts, *filter(None, lone)])


def _qualified(verdicts: list[Verdict]) -> list[Verdict]:
    """Name the notebook of each task that has a namesake among them."""
    places = Counter(task for task, _ in {(v.subject, v.run and v.run.notebook) for v in verdicts})
    return [
        replace(v, qualifier=f"{v.run.notebook or ''}:") if v.run and places[v.subject] > 1 else v
        for v in verdicts
    ]


@dataclass(frozen=True)
class _Traced:
    pair: Pair
    comparison: Comparison
    trace: Trace
    # The same, with every edit that could be the cause if none is known to be.
    widened: Trace

    @property
    def is_only_recut(self) -> bool:
        """Whether it has only lines that the base has, and they read and make what they did."""
        weights = {difference.weight for difference in self.comparison.differences.values()}
        trace = self.trace
        is_moved = trace.sure or trace.untracked or trace.is_by_chance or weights - {"harmless"}
        return not is_moved and all(root.kind == "cell" for root in trace.doubtful)


@dataclass(frozen=True)
class _Judge:
    runs: RunPairs
    policy: Policy
    evidence: Evidence
    recut: Sequence[Receipt]

    def run(self, traced: _Traced) -> Verdict:
        pair, comparison, trace, run = (
            traced.pair,
            traced.comparison,
            traced.trace,
            traced.pair.after,
        )
        if not run.is_marked:
            causes = tuple(Cause("code", root.words.none) for root in trace.sure or trace.doubtful)
            untracked = tuple(dict.fromkeys([*run.untracked, *trace.untracked]))
            comparison = replace(comparison, blame=Blame(causes, () if causes else untracked))
        hidden = self._hidden(comparison.missing_outputs, pair.partner)

        def settled(finding: Finding) -> Finding:
            if finding.output in hidden:
                return Finding.harmless("note", _MERGED, finding.output)
            if finding.nature == "changed" and trace.is_by_chance and not run.is_marked:
                finding = Finding.volatile(_BY_CHANCE, finding.output)
            if finding.nature == "volatile" and trace.roots:
                finding = replace(
                    finding, blocking=not (comparison.version_rose or self.policy.allow_data_change)
                )
            return self._excused(finding, traced.widened if finding.nature == "changed" else trace)

        verdict = verdict_on(comparison, pair.baseline, run, self.policy, settled)
        if any(finding.nature == "changed" for finding in verdict.findings):
            trace = traced.widened
        if comparison.version_rose:
            trace = Trace.joined([Trace((version_root(comparison),)), trace])
        return replace(verdict, trace=trace, origins=pair.origins)

    def orphan(self, orphan: Orphan, trace: Trace) -> Verdict | None:
        run, hidden = orphan.run, self._hidden(orphan.lost, orphan.run)
        lost = [
            output for output in orphan.lost if not (output.never_compared or output.name in hidden)
        ]
        found = (lost_output(output, run, self.policy) for output in lost)
        findings = [finding for finding in found if finding]
        missed = sum(finding.nature == "changed" for finding in findings)
        if not run.is_marked:
            findings += [Finding.harmless("note", _MERGED, name) for name in hidden]
        elif self.policy.may_remove(run.task):
            findings = [Finding.harmless("task", "removed, as allowed", None)]
        elif orphan.heir and not missed:
            heir = orphan.heir
            now = f"task {heir.task.short}" if heir.is_marked or not heir.cell else heir.cell.title
            findings = [Finding.harmless("task", f"it is now in {now}", None)]
        else:
            findings = list(filter(None, [self.evidence.removal(run)]))
        findings = [self._excused(finding, trace) for finding in findings]
        count = sum(finding.nature == "changed" for finding in findings)
        return (
            Verdict(str(run.task), findings, run, trace=trace, results=count) if findings else None
        )

    def _hidden(self, missing: Sequence[Dataset], run: Receipt | None) -> set[str]:
        """Return the displays that are gone only because their cell was merged with the next."""
        site = run and run.cell and run.cell.ends_with
        if not (run and site and missing and self.runs.is_recut(run, None)):
            return set()
        hosts = (host for host in self.recut if host.notebook == self.runs.notebook_of(run))
        is_there = any(
            (host.sites or "").split().count(site) > (site == (host.cell and host.cell.ends_with))
            for host in hosts
        )
        return {output.name for output in missing if is_there and output.site == site}

    def _excused(self, finding: Finding, trace: Trace) -> Finding:
        """Pass a change that follows only from accepted causes and from tasks that were bumped."""
        is_open = finding.nature == "changed" and finding.status != "ok"
        if not trace.roots or not (is_open or (finding.nature and finding.blocking)):
            return finding
        reasons = list(self._reasons(trace))
        if len(reasons) < len(trace.roots):
            return finding
        detail = f"accepted ({'; '.join(dict.fromkeys(reasons))}): {finding.what}"
        return replace(finding, status="ok", detail=detail, blocking=False, unjudged=False)

    def _reasons(self, trace: Trace) -> Iterator[str]:
        for root in trace.roots:
            if root.kind == "version":
                yield root.words.none
            elif root in self.evidence.accepted:
                yield self.evidence.accepted[root]


def _is_meant_to_fail(pair: Pair) -> bool:
    """An unmarked cell may be tagged to raise. If it stops its notebook, that has a verdict."""
    has_baseline = pair.partner and pair.partner.status == "success"
    return not (pair.after.status == "success" or pair.after.is_marked or has_baseline)


def _text_of(store: Store, shown: Dataset) -> str | None:
    from ubunye_core.store.snapshots.reading import read_snapshot

    with suppress(UbunyeError):
        return str(read_snapshot(store, shown.name, shown))
    return None
