"""Which output of one run is which of another."""

import re
from collections.abc import Callable, Sequence

from ubunye_core.compare.changes import renamed_to_match
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.receipt import Dataset, Receipt


def _noun(shown: Dataset) -> str:
    return shown.name.partition(" ")[0]


# From the surest sign that two displays are the same one, down to their order alone.
_SIGNS: tuple[Callable[[Dataset], object], ...] = (
    lambda shown: (shown.site, shown.data_hash, shown.order_hash),
    lambda shown: (shown.data_hash, shown.order_hash),
    lambda shown: (shown.site, _noun(shown)),
    _noun,
)


def paired_outputs(before: Receipt, after: Receipt) -> list[Dataset]:
    """Return the earlier run's outputs, each under the name that it has in the later run."""
    old = renamed_to_match(before.outputs, after.outputs)
    if before.is_ours and before.sites is None:
        old = _still_comparable(old, after.outputs)
    displays = ([o for o in side if o.location == DISPLAY] for side in (old, after.outputs))
    names = _display_names(*displays)
    return [o.replace(name=names[o.name]) if o.location == DISPLAY else o for o in old]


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


def _display_names(old: Sequence[Dataset], new: Sequence[Dataset]) -> dict[str, str]:
    """Return the new name of each old display. Adding a `print` renumbers those after it."""
    names: dict[str, str] = {}
    for sign in _SIGNS:
        free: dict[object, list[str]] = {}
        for shown in (shown for shown in new if shown.name not in names.values()):
            free.setdefault(sign(shown), []).append(shown.name)
        for shown in (shown for shown in old if shown.name not in names):
            if alike := free.get(sign(shown)):
                names[shown.name] = alike.pop(0)
    taken = {shown.name for shown in new}
    gone = (shown.name for shown in old if shown.name not in names)
    return names | {name: f"former {name}" if name in taken else name for name in gone}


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
