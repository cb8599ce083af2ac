"""Which output of some runs is which of others, though it may have a new name or a new cell."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ubunye_core.compare.changes import renamed_to_match
from ubunye_core.model.locations import DISPLAY, MEMORY, METRIC
from ubunye_core.model.names import root_of
from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.receipt import Dataset, Receipt

# Returns the text of a display, if it is kept.
TextLookup = Callable[[Dataset], str | None]


@dataclass(eq=False)
class Slot:
    """One output of one run."""

    output: Dataset
    run: Receipt
    # Two runs of the same task or cell have the same place.
    place: Hashable = 0
    notebook: str | None = None
    # The other side has no run in this place.
    is_alone: bool = False
    # The policy lets it go, so it must not be taken for a changed output under another name.
    may_go: bool = False
    # The next output of the notebook that has its name.
    successor: "Slot | None" = field(default=None, repr=False)

    @property
    def is_shown(self) -> bool:
        return self.output.location == DISPLAY

    @property
    def is_variable(self) -> bool:
        return self.output.location in (MEMORY, METRIC)

    @property
    def is_result(self) -> bool:
        return not self.output.intermediate

    @property
    def sort(self) -> str:
        """`variable`, `written`, or for a display the noun in its name."""
        if self.is_shown:
            return self.output.name.partition(" ")[0]
        return "variable" if self.is_variable else "written"

    @property
    def name(self) -> Hashable:
        return None if self.is_shown else (self.is_variable, name_key(self.output.name))

    @property
    def content(self) -> Hashable:
        output = self.output
        return output.data_hash and (output.data_hash, self.is_shown and output.order_hash)


# Slots with equal signs are paired, in order. A sign that holds None pairs with nothing.
_Sign = Callable[[Slot], tuple[Hashable, ...]]
_Filter = Callable[[Slot], object]


class Matching:
    """Pairs slots, from the surest sign that two are the same down to their order alone."""

    def __init__(
        self, old: Sequence[Slot], new: Sequence[Slot], text_of: TextLookup = lambda _: None
    ) -> None:
        # The old slot of each new one that has any.
        self.earlier: dict[Slot, Slot] = {}
        # Results choose first.
        self._old, self._new = sorted(old, key=lambda slot: not slot.is_result), list(new)
        self._lines = {site for slot in new for site in (slot.run.sites or "").split()}
        self._pair_by_name()
        self._pair_displays(text_of)
        self._pair_renamed()

    @property
    def gone(self) -> list[Slot]:
        return self._old

    def _pair(self, sign: _Sign, old: _Filter = bool, new: _Filter = bool) -> None:
        free: dict[Hashable, list[Slot]] = {}
        for slot in filter(new, reversed(self._new)) if self._old else ():
            if None not in (key := sign(slot)):
                free.setdefault(key, []).append(slot)
        found = {
            alike.pop(): slot for slot in filter(old, self._old) if (alike := free.get(sign(slot)))
        }
        self._settle(found, found.values())

    def _settle(self, pairs: dict[Slot, Slot], used: Iterable[Slot]) -> None:
        self.earlier |= pairs
        taken = set(used)
        self._old = [slot for slot in self._old if slot not in taken]
        self._new = [slot for slot in self._new if slot not in pairs]

    def _pair_by_name(self) -> None:
        known = {(_notebook(slot), slot.name, slot.content) for slot in self._old}

        def is_final(slot: Slot) -> bool:
            return not (slot.run.is_marked or slot.successor)

        def is_reworked(slot: Slot) -> bool:
            is_other = (_notebook(slot), slot.name, slot.content) not in known
            return not slot.is_variable or (is_other and _builds_on_itself(slot))

        # What the notebook ends with counts, even if a new cell only alters what an old one made.
        self._pair(
            lambda s: (_notebook(s), s.name),
            lambda s: is_final(s) and s.is_result,
            lambda s: is_final(s) and is_reworked(s),
        )
        self._pair(lambda s: (s.place, s.name, s.content))
        self._pair(lambda s: (_notebook(s), s.name, s.content), _may_move)
        # Before content alone, or two results that swap their values would pass as renamed.
        self._pair(lambda s: (s.place, s.name), lambda s: s.is_result or s.run.is_marked)
        # `--out NAME=TARGET` makes a variable a written output of the same name.
        self._pair(
            lambda s: (s.place, None if s.is_shown else s.output.name), lambda s: s.run.is_marked
        )
        self._pair(
            lambda s: (_notebook(s), s.name),
            lambda s: is_final(s) and s.is_result,
            lambda s: not s.successor,
        )

    def _pair_displays(self, text_of: TextLookup) -> None:
        def is_shown(slot: Slot) -> bool:
            return slot.is_shown

        # What one line shows in a loop may be a ranking, so its order counts.
        turns = _turns(self._old) | _turns(self._new)
        self._pair(lambda s: (s.place, turns.get(s)))
        self._pair(lambda s: (s.place, s.output.site, s.content), is_shown, is_shown)
        self._pair(lambda s: (_notebook(s), s.output.site, s.content), is_shown, is_shown)
        self._pair_regrouped(text_of)
        self._pair(lambda s: (s.place, s.output.site, s.sort), is_shown)
        self._pair(lambda s: (s.place, s.content), is_shown, is_shown)
        self._pair(lambda s: (_notebook(s), s.content), is_shown, is_shown)
        self._pair(
            lambda s: (_notebook(s), s.output.site, s.sort), lambda s: s.is_shown and _may_move(s)
        )

    def _pair_regrouped(self, text_of: TextLookup) -> None:
        """Pair the same printed lines where one line of code now prints what several did."""
        old, new = ([s for s in side if s.sort == "print"] for side in (self._old, self._new))
        if not (old and new) or len(old) + len(new) == 2:
            return
        lines = {slot: (text_of(slot.output) or "").splitlines() for slot in (*old, *new)}
        for whole in (*new, *old):
            others = self._old if whole in new else self._new
            parts = [s for s in others if lines.get(s) and _notebook(s) == _notebook(whole)]
            parts = [part for part in parts if _is_subsequence(lines[part], lines[whole])]
            joined = Counter(line for part in parts for line in lines[part])
            is_free = whole in self._new or whole in self._old
            if is_free and len(parts) > 1 and joined == Counter(lines[whole]):
                were, are = (parts, [whole]) if whole in new else ([whole], parts)
                self._settle({now: replace(were[0], output=now.output) for now in are}, were)

    def _pair_renamed(self) -> None:
        def data(slot: Slot) -> Hashable:
            return slot.output.data_hash

        self._pair(lambda s: (s.place, s.sort, s.content))
        self._pair(lambda s: (_notebook(s), s.sort, s.content))
        # A variable that is now shown or written in its place is no loss.
        self._pair(
            lambda s: (_notebook(s), data(s)),
            lambda s: s.is_variable and s.is_result and not s.run.is_marked,
        )
        self._pair(lambda s: (s.place, s.name))
        self._pair(lambda s: (_notebook(s), s.name), lambda s: not (s.run.is_marked or s.successor))
        self._pair(lambda s: (s.name,), lambda s: s.sort == "written" and _may_move(s))
        self._pair(lambda s: (s.place, s.sort), lambda s: s.is_shown)
        # Its line may have been moved and edited. A line that is still there only shows no more.
        self._pair(
            lambda s: (_notebook(s), s.sort, s.output.kind or "", s.output.row_count or 0),
            lambda s: s.sort == "display" and _may_move(s) and s.output.site not in self._lines,
        )
        # It may have been renamed, and differ only in a way that does not count.
        self._pair(
            lambda s: (s.place, s.sort, s.output.kind or "", _shape(s)),
            lambda s: s.is_result and not (s.may_go or (s.output.incidental and s.output.kind)),
            lambda s: s.is_result,
        )
        # A frame with the same columns is the same result, though its cell looks new.
        self._pair(
            lambda s: (_notebook(s), s.sort, None if s.output.kind else s.output.schema_hash),
            lambda s: s.is_variable and s.is_result and not (s.may_go or s.run.is_marked),
            lambda s: s.is_result,
        )


def _notebook(slot: Slot) -> str:
    return slot.notebook or ""


def _may_move(slot: Slot) -> bool:
    return slot.is_alone or not slot.run.is_marked


def _shape(slot: Slot) -> Hashable:
    return slot.run.is_marked and (
        slot.output.schema_hash,
        slot.output.row_count,
        slot.output.about,
    )


def _builds_on_itself(slot: Slot) -> bool:
    read = [*(read.name for read in slot.run.inputs), *slot.run.parameters]
    return root_of(slot.output.name) in map(root_of, read)


def _turns(slots: Sequence[Slot]) -> dict[Slot, Hashable]:
    """Return the line, the number and the total for what one line of a run displays repeatedly."""
    groups: dict[tuple[Hashable, str], list[Slot]] = {}
    for slot in slots:
        if slot.sort == "display" and (site := slot.output.site):
            groups.setdefault((slot.place, site), []).append(slot)
    return {
        slot: (site, number, len(group))
        for (_, site), group in groups.items()
        if len(group) > 1 and (group[0].run.sites or "").split().count(site) == 1
        for number, slot in enumerate(group)
    }


def _is_subsequence(part: Sequence[str], whole: Sequence[str]) -> bool:
    rest = iter(whole)
    return all(line in rest for line in part)


def with_new_names(
    pairs: Iterable[tuple[Slot, Slot]], gone: Iterable[Slot], after: Receipt
) -> list[Dataset]:
    """Return the old outputs under their new names. One that is gone takes none of `after`'s."""
    found = [
        old.output.replace(name=new.output.name, former_name=old.output.name) for old, new in pairs
    ]
    taken = {output.name for output in after.outputs}
    for slot in gone:
        name = slot.output.name
        while name in taken:
            name = f"former {name}"
        taken.add(name)
        found.append(slot.output.replace(name=name, former_name=slot.output.name))
    return found


def comparable_outputs(before: Receipt, after: Receipt | None) -> list[Dataset]:
    old = renamed_to_match(before.outputs, after.outputs) if after else before.outputs
    is_early = after and before.is_ours and before.sites is None
    return _still_comparable(old, after.outputs) if after and is_early else old


def paired_outputs(before: Receipt, after: Receipt) -> list[Dataset]:
    """Return the earlier run's outputs, each under the name that it has in the later run."""
    if any(output.former_name for output in before.outputs):
        return before.outputs
    # Only in a gate, which knows the policy, is a changed output taken for a renamed one.
    old = [Slot(output, before, may_go=True) for output in comparable_outputs(before, after)]
    matching = Matching(old, new := [Slot(output, after) for output in after.outputs])
    pairs = [(matching.earlier[slot], slot) for slot in new if slot in matching.earlier]
    return with_new_names(pairs, matching.gone, after)


def _still_comparable(old: Sequence[Dataset], new: Sequence[Dataset]) -> list[Dataset]:
    """Return the outputs of a receipt from before every kind was recorded. The others are new."""
    measured = {output.name: output.location for output in new if output.data_hash}
    # It has each append to a file as an output, `log.csv#2`, and the file is now one output.
    appended = {o.location for o in old if o.name not in measured and re.search(r"#\d+$", o.name)}
    appended &= set(measured.values()) - {MEMORY}
    return [
        output
        for output in old
        if output.location not in appended
        and (output.data_hash or output.columns or output.name not in measured)
    ]


def comes_from_old_code(output: Dataset, before: Receipt, after: Receipt) -> bool:
    """Return whether something new was shown or written by a line that the earlier run had too."""
    is_handed_out = output.site is not None or output.location == DISPLAY
    if before.sites is None or after.sites is None or not is_handed_out:
        return False
    old, new = before.sites.split(), after.sites.split()
    if output.site in new:
        return new.count(output.site) <= old.count(output.site)
    # Its line is not known, as for a figure that is shown when the cell ends.
    return len(new) <= len(old)
