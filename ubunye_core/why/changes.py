"""How much one output differs between two runs, judged and worded as the gate does it."""

from dataclasses import dataclass, replace
from typing import get_args

from ubunye_core.compare.changes import DatasetChange, State, column_pairs
from ubunye_core.compare.comparison import compare
from ubunye_core.compare.weighing import weighed
from ubunye_core.gate.output_rule import described
from ubunye_core.model.policy import Policy
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.wording import Shown, Wording
from ubunye_core.store import Store
from ubunye_core.why.columns import Wanted
from ubunye_core.why.makers import Made
from ubunye_core.why.steps import ChangedRows


@dataclass(frozen=True)
class Move:
    change: DatasetChange
    words: Wording
    rows: ChangedRows | None
    # It is only noise, order or the like, which seldom explains anything.
    is_harmless: bool

    @classmethod
    def of_receipts(cls, change: DatasetChange) -> "Move":
        return cls(change, Wording.plain(change.describe()), None, change.data is State.SAME)

    @property
    def is_known(self) -> bool:
        """Whether both runs measured it."""
        return self.change.data in (State.SAME, State.CHANGED)

    def spares(self, wanted: Wanted) -> bool:
        """Return whether it leaves the rows in place, and these columns as they were."""
        old, new = self.change.sides
        columns = self.change.columns
        if wanted is None or columns is None or old.row_count != new.row_count:
            return False
        retyped = (pair.name for pair in column_pairs(old, new) if pair.retyped)
        moved = [*columns.changed, *columns.added, *columns.removed, *retyped]
        moved += self.rows.columns if self.rows else ()
        return bool(moved) and set(map(name_key, wanted)).isdisjoint(map(name_key, moved))


def move_between(
    store: Store, policy: Policy, old: Made, new: Made, count_rows: bool = True
) -> Move | None:
    """Return how an output moved, or None if it is the same."""
    name = new.output.name
    names = new.run.model_dump(include={"usecase", "package", "task_name"})
    before = old.run.replace(**names, outputs=[old.output.replace(name=name)], model_runs=[])
    comparison = compare(before, new.run.replace(outputs=[new.output], model_runs=[]))
    if (change := comparison.outputs.get(name)) is None:  # a timer or the like
        return None
    comparison = weighed(comparison, store, policy, count_rows=count_rows)
    difference = comparison.differences.get(name)
    if difference is None:
        return None if change.same else Move.of_receipts(change)
    finding = described(name, change, comparison)
    if finding.rows:  # the largest difference would crowd out the columns
        finding = replace(finding.showing("none"), rows=None)
    if difference.weight == "harmless":
        finding = replace(finding, what=f"{finding.what} ({difference.note})")
    words = Wording(*(finding.showing(shown).what or "" for shown in get_args(Shown)))
    diff = comparison.row_diffs.get(name)
    return Move(
        change, words, ChangedRows.of(diff) if diff else None, difference.weight == "harmless"
    )
