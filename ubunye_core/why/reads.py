"""What two runs read, side by side: each input and parameter, and the outputs that it came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ubunye_core.compare.causes import same_files
from ubunye_core.compare.changes import DatasetChange, State, dataset_change, renamed_to_match
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.why.makers import Made, Makers
from ubunye_core.why.slices import Slice


@dataclass(frozen=True)
class Read:
    label: str
    old_makers: Sequence[Made]
    new_makers: Sequence[Made]
    # An input has a dataset in one run or both. A parameter has the digests of its two values.
    old: Dataset | None = None
    new: Dataset | None = None
    digests: tuple[str, str] | None = None

    @cached_property
    def change(self) -> DatasetChange | None:
        return dataset_change(self.old, self.new) if self.old and self.new else None

    @property
    def differs(self) -> bool:
        """Whether it may differ. The same bytes, read in another way, do not."""
        if self.digests:
            return self.digests[0] != self.digests[1]
        return not (self.change and (self.change.same or same_files(*self.change.sides)))

    @property
    def is_unmeasured(self) -> bool:
        change = self.change
        is_unknown = change and change.data in (State.UNKNOWN, State.NOT_COMPARABLE)
        return bool(change and is_unknown and same_files(*change.sides) is None)

    def reaches(self, code: Slice) -> bool:
        dataset = self.new or self.old
        if dataset and dataset.location != MEMORY and not dataset.version_of:
            return code.opens(dataset.location)
        return code.reads(self.label)

    def is_held_by(self, old: Dataset, new: Dataset) -> bool:
        pairs = ((self.old, old), (self.new, new))
        return all(read and read.data_hash and read.data_hash == o.data_hash for read, o in pairs)

    def maker_pairs(self) -> Iterator[tuple[Made, Made]]:
        if len(self.old_makers) == len(self.new_makers) == 1:
            yield self.old_makers[0], self.new_makers[0]
            return
        by_name = {made.output.name: made for made in self.old_makers}
        for made in self.new_makers:
            if made.output.name in by_name:
                yield by_name[made.output.name], made


def reads_of(before: Receipt, after: Receipt, makers: Makers) -> list[Read]:
    def read(old: Dataset | None, new: Dataset | None) -> Read:
        was = makers.of(before, old.name) if old else []
        now = makers.of(after, new.name) if new else []
        return Read(new.name if new else old.name if old else "", was, now, old, new)

    def origin(run: Receipt, dataset: Dataset) -> object:
        made = makers.of(run, dataset.name)
        return made[0].run.task if made else (dataset.location == MEMORY, dataset.format)

    gone = {one.name: one for one in renamed_to_match(before.inputs, after.inputs)}
    found = [read(gone.pop(new.name), new) for new in after.inputs if new.name in gone]
    paired = {one.label for one in found}
    # A renamed variable has the same maker, and each day's file takes the place of the last.
    for new in (new for new in after.inputs if new.name not in paired):
        alike = (name for name, old in gone.items() if origin(before, old) == origin(after, new))
        found.append(read(gone.pop(next(alike, ""), None), new))
    found += [read(old, None) for old in gone.values()]
    for label in after.parameters:
        # A parameter that came or went did so with the code that reads it.
        if label in before.parameters and label not in paired:
            digests = before.parameters[label], after.parameters[label]
            found.append(
                Read(label, makers.of(before, label), makers.of(after, label), digests=digests)
            )
    return found
