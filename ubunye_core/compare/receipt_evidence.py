"""What two receipts show of how much a difference matters, with no snapshot read."""

import re

from ubunye_core.compare.changes import ColumnPair, DatasetChange, State, column_pairs
from ubunye_core.compare.clocks import ID, STAMP, Span, read_stamp
from ubunye_core.compare.remarks import Reason, Remark, Terms
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.receipt import Dataset

# Only these can differ harmlessly, unless a second run of the baseline shows more.
_INEXACT = ("float", "decimal", "timestamp")
_WIDTH = re.compile(r"\bu(?=int)|(?<=int)\d+|(?<=float)\d+|\(\d+,\d+\)")


def is_same_file(change: DatasetChange) -> bool:
    return (
        change.before.bytes_hash is not None and change.before.bytes_hash == change.after.bytes_hash
    )


def is_written_otherwise(change: DatasetChange) -> bool:
    """Return whether a file differs from a frame that was hashed before a library wrote it.

    Writing can add an index or round the floats, so only what was read back can match the file.
    """
    frame, file = sorted(change.sides, key=lambda side: side.write_options_hash is None)
    is_mixed = frame.write_options_hash is not None and file.write_options_hash is None
    if not (is_mixed and frame.bytes_hash and file.bytes_hash) or is_same_file(change):
        return False
    return set((frame.read_back or "").split()).isdisjoint(file.value_digests)


def has_other_options(before: Dataset, after: Dataset) -> bool:
    """Return whether it was written or shown with other options. Not every library reports them."""
    return len({before.write_options_hash, after.write_options_hash} - {None}) > 1


def target_remarks(change: DatasetChange, terms: Terms) -> list[Remark]:
    """Return why the targets of a diverted write differ. A name may hold the time of the run."""
    old, new = (re.split(f"({STAMP}|{ID})", side.diverted or "") for side in change.sides)

    def is_of_run(texts: tuple[str, str]) -> bool:
        one, other = map(read_stamp, texts, terms.clocks.runs)
        if not (one and other):
            return all(re.fullmatch(ID, text) for text in texts)
        spans = [Span(stamp.seconds, stamp.seconds) for stamp in (one, other)]
        return one.form == other.form and terms.clocks.are_now(spans, one.step, False)

    differing = [pair for pair in zip(old[1::2], new[1::2], strict=False) if pair[0] != pair[1]]
    is_same = old[::2] == new[::2] and all(map(is_of_run, differing))
    return [Remark(Reason.CLOCK if is_same else Reason.CHANGED, "the target")] * (old != new)


def type_remarks(change: DatasetChange, terms: Terms) -> list[Remark]:
    found = []
    for pair in _counted(change, terms):
        if types := pair.retyped:
            is_free = all(_is_free(*types, side, terms) for side in change.sides)
            reason = Reason.TYPES if is_free else Reason.CHANGED
            found.append(Remark(reason, f"the type of column {pair.name}"))
    return found


def _is_free(old: str, new: str, output: Dataset, terms: Terms) -> bool:
    if terms.is_text:
        # An integer that became a float is written in another way. Text is read back as text.
        return _WIDTH.sub("", old) == _WIDTH.sub("", new) or "string" in (old, new)
    # With a zone and without one, a time has the same hash and another meaning.
    return output.location in (MEMORY, DISPLAY) and old.count("_ntz") == new.count("_ntz")


def has_same_values(change: DatasetChange, terms: Terms) -> bool:
    """Return whether the hashes of its values are equal, and those of its order if that counts."""
    old, new = change.sides
    is_in_order = not terms.is_ordered or old.order_hash == new.order_hash
    is_comparable = old.data_hash is not None and old.hash_method == new.hash_method
    return is_comparable and old.data_hash == new.data_hash and is_in_order


def coarse_remarks(change: DatasetChange, terms: Terms) -> list[Remark]:
    """Return why the two sides differ if their coarse digests match, and else nothing."""
    old, new = (side.coarse for side in change.sides)
    if not (old and new):
        return []
    left_out = {
        column.name
        for side in change.sides
        for column in side.columns or ()
        if column.not_in_coarse
    }
    if not all(terms.policy.for_column(name).is_ignored for name in left_out):
        return []
    # Each digest is of the values, and then of their order.
    digests = (
        [d if terms.is_ordered else d.partition("/")[0] for d in s.split()] for s in (old, new)
    )
    if not any(a == b for a, b in zip(*digests, strict=False)):
        return []
    found = [Remark(Reason.IGNORED, f"column {name}") for name in sorted(left_out)]
    is_noisy = not found or any(pair.values is State.CHANGED for pair in _counted(change, terms))
    return found + [Remark(Reason.NOISE)] * is_noisy


def shows_a_change(change: DatasetChange, terms: Terms) -> bool:
    """Return whether no snapshot could excuse the difference, short of a second baseline."""
    old, new = change.sides
    if not change.is_table:
        return old.kind != "array" and old.kind != "file" and old.about != new.about
    if old.row_count != new.row_count:
        return True
    for pair in _counted(change, terms):
        if not (pair.old and pair.new):
            return True
        is_inexact = pair.old.type.startswith(_INEXACT) or pair.new.type.startswith(_INEXACT)
        if pair.values is State.CHANGED and not (is_inexact or pair.retyped):
            return True
    return False


def _counted(change: DatasetChange, terms: Terms) -> list[ColumnPair]:
    pairs = column_pairs(*change.sides)
    return [pair for pair in pairs if not terms.policy.for_column(pair.name).is_ignored]
