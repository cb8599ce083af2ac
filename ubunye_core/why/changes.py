"""How much one output differs between two runs, judged and worded as the gate does it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, get_args

from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import compare
from ubunye_core.compare.weighing import weighed
from ubunye_core.gate.output_rule import described
from ubunye_core.model.policy import Policy
from ubunye_core.model.wording import Shown, Wording
from ubunye_core.store import Store
from ubunye_core.why.makers import Made

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff


@dataclass(frozen=True)
class Move:
    change: DatasetChange
    words: Wording
    rows: "Diff | None"
    # It is only noise, order or the like, which seldom explains anything.
    is_harmless: bool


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
        words = Wording.plain(change.describe())
        return None if change.same else Move(change, words, None, change.data is State.SAME)
    finding = described(name, change, comparison)
    if finding.rows:  # the largest difference would crowd out the columns
        finding = replace(finding.showing("none"), rows=None)
    if difference.weight == "harmless":
        finding = replace(finding, what=f"{finding.what} ({difference.note})")
    words = Wording(*(finding.showing(shown).what or "" for shown in get_args(Shown)))
    return Move(change, words, comparison.row_diffs.get(name), difference.weight == "harmless")
