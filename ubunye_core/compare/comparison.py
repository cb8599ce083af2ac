"""The one comparison of two runs. The card, `lineage compare` and the gate all render it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from packaging.version import InvalidVersion, Version

from ubunye_core.compare.causes import Blame, ValueLookup, blame
from ubunye_core.compare.changes import DatasetChange, dataset_change, renamed_to_match
from ubunye_core.compare.models import with_metrics
from ubunye_core.compare.pairing import paired_outputs
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.unusual import DailyCheck
from ubunye_core.model.wording import Wording

if TYPE_CHECKING:
    from ubunye_core.compare.row_diff import Diff


@dataclass(frozen=True)
class Difference:
    """How much it matters that an output differs."""

    # `volatile`: all that matters and differs from the baseline also differs between two runs of
    # the baseline. Times and ids that do so are `harmless`.
    weight: Literal["harmless", "volatile", "changed"]
    # Why it is harmless, or which part is volatile or changed. It holds no values.
    note: str | None = None


@dataclass(frozen=True)
class Comparison:
    """How two runs of a task differ. A run that has no baseline is compared with itself."""

    before: Receipt
    after: Receipt
    # The inputs and outputs that both runs have, by name.
    inputs: Mapping[str, DatasetChange]
    outputs: Mapping[str, DatasetChange]
    blame: Blame
    # The gate diffs the changed tables under the policy's tolerance.
    row_diffs: "Mapping[str, Diff]" = field(default_factory=dict)
    # Why a changed table has no row diff, such as that its rows are not on this machine.
    row_diff_errors: Mapping[str, str] = field(default_factory=dict)
    # What its adapter says about each changed output that is not a table.
    descriptions: Mapping[str, Wording] = field(default_factory=dict)
    # An entry for each output that differs, once the comparison has been weighed.
    differences: Mapping[str, Difference] = field(default_factory=dict)
    # Whether the baseline was run a second time, to tell what is volatile.
    has_second_run: bool = False
    # How the later run compares with those of other dates, if it is one of a daily series.
    daily: DailyCheck | None = None

    @property
    def has_baseline(self) -> bool:
        return self.before.run_id != self.after.run_id

    @property
    def version_rose(self) -> bool:
        return is_bump(self.before, self.after)

    @property
    def new_outputs(self) -> list[Dataset]:
        return [
            o for o in self.after.outputs if o.name not in self.outputs and not o.never_compared
        ]

    @property
    def missing_outputs(self) -> list[Dataset]:
        return [
            o for o in self.before.outputs if o.name not in self.outputs and not o.never_compared
        ]

    @property
    def is_ours(self) -> bool:
        """Whether neither run is another tool's."""
        return self.before.is_ours and self.after.is_ours

    @property
    def is_undisturbed(self) -> bool:
        """Whether all that the two runs depend on is known to be the same."""
        return self.is_ours and not (self.blame.causes or self.blame.untracked)

    @cached_property
    def volatile(self) -> set[str]:
        """The text that differs, came or went, though all causes and other outputs are the same."""
        if not self.is_undisturbed or self.before.sites is None:
            return set()
        changed = [change.after for change in self.outputs.values() if change.changed]
        differing = [*changed, *self.new_outputs, *self.missing_outputs]
        is_only_text = all(output.kind == "display" for output in differing)
        return {output.name for output in differing if is_only_text}


def is_bump(before: Receipt, after: Receipt) -> bool:
    try:
        return Version(after.version or "") > Version(before.version or "")
    except InvalidVersion:
        return False


def next_version(version: str | None) -> str | None:
    try:
        found = Version(version or "")
    except InvalidVersion:
        return None
    epoch = f"{found.epoch}!" if found.epoch else ""
    return f"{epoch}{found.major}.{found.minor + 1}.0"


def check_same_task(before: Receipt, after: Receipt) -> None:
    if before.task != after.task:
        raise UbunyeError(
            f"Run {before.short_id} is of {before.task.short} and run {after.short_id} is of "
            f"{after.task.short}. Choose two runs of one task."
        )


def compare(before: Receipt, after: Receipt, values: ValueLookup | None = None) -> Comparison:
    """Compare two runs by their receipts. Raises UbunyeError if they are of different tasks."""
    check_same_task(before, after)
    before = before.replace(inputs=renamed_to_match(before.inputs, after.inputs))
    before, after = with_metrics(before), with_metrics(after)
    before = before.replace(outputs=paired_outputs(before, after))
    inputs = _changes(before.inputs, after.inputs)
    outputs = _changes(before.outputs, after.outputs)
    outputs = {
        name: c
        for name, c in outputs.items()
        if not (c.before.never_compared and c.after.never_compared)
    }
    return Comparison(before, after, inputs, outputs, blame(before, after, inputs, values))


def _changes(before: Sequence[Dataset], after: Sequence[Dataset]) -> dict[str, DatasetChange]:
    old = {dataset.name: dataset for dataset in before}
    return {new.name: dataset_change(old[new.name], new) for new in after if new.name in old}
