"""Why the gate's results changed: a line for its answer, and a panel for its report."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import get_args

from ubunye_core.gate.answer import Answer
from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_core.lineage.graph import Graph
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.policy import Policy
from ubunye_core.model.wording import Shown, Wording
from ubunye_core.store import Store
from ubunye_core.store.versions import Tables
from ubunye_core.why.explanation import Explainer, Explanation
from ubunye_nb.ui.documents.document import Block, Document, line
from ubunye_nb.ui.documents.why import Audience, location_text, why_document

_MOST_LOCATED, _MOST_IN_A_PANEL = 8, 5


class GateWhy:
    def __init__(self, store: Store, policy: Policy, report: GateReport, count_rows: bool) -> None:
        graph = Graph(Tables.in_store(store))
        self._explainer = Explainer(store, policy, graph, report, count_rows)

    def panel(self, verdict: Verdict, audience: Audience) -> Document:
        """Return why each of a task's results changed. It is empty if none did."""
        names = list(dict.fromkeys(f.output for f in verdict.findings if f.nature == "changed"))
        blocks: list[Block] = []
        for found in filter(None, (self.of(verdict, name) for name in names[:_MOST_IN_A_PANEL])):
            blocks += [*[line("")] * bool(blocks), *why_document(found, audience)]
        if blocks and (more := len(names[_MOST_IN_A_PANEL:])):
            blocks.append(line(f"And {counted(more, 'more result')}.", "muted"))
        return blocks

    def of(self, verdict: Verdict, output: str | None) -> Explanation | None:
        with suppress(UbunyeError):  # a receipt on the way is damaged, and the verdict stands
            return self._explainer.of_verdict(verdict, output) if output else None
        return None


def with_locations(report: GateReport, store: Store, policy: Policy) -> GateReport:
    """Return the report with a line on where the change of each number sits, if that is known."""
    if not (numbers := list(islice(_changed_numbers(report), _MOST_LOCATED))):
        return report
    why, lines = GateWhy(store, policy, report, count_rows=False), {}
    for verdict, name in numbers:
        if (found := why.of(verdict, name)) and found.locations:
            texts = (location_text(found.locations[0], "", shown) for shown in get_args(Shown))
            lines[found.result.after.run_id, name] = Wording(*texts)
    return replace(report, locations=lines)


def _changed_numbers(report: GateReport) -> Iterator[tuple[Verdict, str]]:
    for verdict, finding in Answer.of(report).changed:
        outputs = verdict.candidate.outputs if verdict.candidate else ()
        for output in (o for o in outputs if o.name == finding.output):
            is_number = output.kind in ("value", "display") or output.row_count == 1
            if is_number and finding.nature == "changed":
                yield verdict, output.name
