"""A run with no baseline, whose task's name has earlier runs elsewhere. It may not be new."""

from dataclasses import replace

from ubunye_core.gate.findings import Finding
from ubunye_core.gate.verdicts import Verdict
from ubunye_core.model.names import shortened
from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.history import History
from ubunye_core.store.namesakes import has_line, history_of
from ubunye_core.store.selection import Coverage


def with_namesakes(
    verdict: Verdict, store: Store, coverage: Coverage, is_exported: bool
) -> Verdict:
    """Say what else a first run could be compared with. If it may be that task, do not judge."""
    run = verdict.candidate
    if verdict.baseline or verdict.error or not (run and run.is_marked and run.status == "success"):
        return verdict
    namesakes = store.namesakes(run.task)
    own = history_of(namesakes, run)
    others = [one for one in namesakes if one is not own and one.successes(run.ended)]
    doubted = [one for one in others if not (own.notebook and _is_in_use(one, store, coverage))]
    if not others:
        return verdict
    other = max(doubted or others, key=lambda one: one.runs.entries[-1])
    hint = f"If it is the same task as {other.name}, gate it with {_flags(other, run)}"
    if doubted:
        otherwise = "export it" if is_exported else "run it again"
        return replace(
            verdict, error=f"It has no baseline of its own. {hint}. If not, {otherwise}."
        )

    def explained(finding: Finding) -> Finding:
        is_news = finding.rule == "task" and finding.unjudged
        return replace(finding, detail=f"{finding.detail}. {hint}") if is_news else finding

    return replace(verdict, findings=list(map(explained, verdict.findings)))


def _is_in_use(history: History, store: Store, coverage: Coverage) -> bool:
    """Return whether the task is known to be still in its own notebook."""
    if not history.notebook:
        return False
    notes = (note for note in coverage.notebooks if note.notebook == history.notebook)
    is_run = any(history.task in note.tasks for note in notes)
    return is_run or has_line(store, history.notebook, history.task)


def _flags(other: History, run: Receipt) -> str:
    baseline = other.successes(run.ended)[-1].run_id
    return f"--baseline {shortened(baseline)} --candidate {run.short_id}"
