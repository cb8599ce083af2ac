"""The whole answer for one result: between two stored runs, or as the gate judged it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ubunye_core.compare.models import with_metrics
from ubunye_core.gate.verdicts import GateReport, Verdict
from ubunye_core.lineage.graph import Graph
from ubunye_core.model.logs import log_fault
from ubunye_core.model.policy import Policy
from ubunye_core.store import Store
from ubunye_core.why.changes import move_between
from ubunye_core.why.makers import Made, Makers
from ubunye_core.why.steps import Location, Path, Step, in_order, merged, paths
from ubunye_core.why.walk import Walk


@dataclass(frozen=True)
class Explanation:
    store: Store
    result: Step

    @cached_property
    def paths(self) -> list[Path]:
        return list(paths(self.result))

    @property
    def steps(self) -> list[Step]:
        return in_order(self.result)

    @cached_property
    def locations(self) -> Sequence[Location]:
        # Imported late: it loads pandas.
        from ubunye_core.why.locating import locate

        try:
            return locate(self.store, self.result)
        except Exception:  # any table can reach it, and the paths stand without it
            log_fault(f"locating the change of {self.result.name}")
            return []


class Explainer:
    def __init__(
        self,
        store: Store,
        policy: Policy,
        graph: Graph,
        report: GateReport | None = None,
        count_rows: bool = True,
    ) -> None:
        """With a gate's `report`, it also knows the runs of a baseline folder."""
        self._store, self._policy, self._tables = store, policy, graph.tables
        verdicts = report.verdicts if report else ()
        base = {run.run_id: run for verdict in verdicts for run in verdict.origins.values()}
        self._walk = Walk(store, policy, Makers(graph, list(base.values())), count_rows)

    def between(self, old: Made, new: Made) -> Explanation | None:
        """Return why an output differs between two runs, or None if it does not."""
        step = self._walk.step(old, new)
        return Explanation(self._store, merged(step)) if step else None

    def of_verdict(self, verdict: Verdict, output: str) -> Explanation | None:
        if not (verdict.baseline and verdict.candidate and output in verdict.origins):
            return None
        old, new = (
            next((o for o in with_metrics(run).outputs if o.name == output), None)
            for run in (verdict.baseline, verdict.candidate)
        )
        if not (old and new):
            return None
        was = old.replace(name=old.former_name or old.name)
        return self.between(Made(verdict.origins[output], was), Made(verdict.candidate, new))

    def last_change(self, until: Made) -> tuple[Made, Made] | None:
        """Return the last two neighbouring versions, up to this one, whose difference counts."""
        if (last := self._tables.made_by(until.run, until.output.name)) is None:
            return None
        versions = self._tables.of(last).versions
        for number in range(last.number - 1, 0, -1):
            old, new = (Made(v.run, v.dataset) for v in versions[number - 1 : number + 1])
            move = move_between(self._store, self._policy, old, new, count_rows=False)
            # What could not be measured is not known to be the same.
            if move and not move.is_harmless:
                return old, new
        return None
