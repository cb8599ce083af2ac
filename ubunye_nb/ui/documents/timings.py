"""Where a run's time went."""

from collections import defaultdict

from ubunye_core.model.errors import counted
from ubunye_core.model.receipt import Receipt, step_verb
from ubunye_nb.ui.documents.figures import Bar
from ubunye_nb.ui.documents.outputs import is_scratch

KINDS = {
    "read": ("read", "version"),
    "transform": ("transform", "compute"),
    "hash": ("hash", "recheck", "check"),
    "write": ("write", "commit", "keep"),
}
OTHER = "other"

_MAX_STEPS = 12


def timed_steps(receipt: Receipt) -> list[Bar]:
    """Return a bar for each step, end to end. Merge those of one verb if they are
    over a dozen, or are for scratch values."""
    scratch = {output.name for output in receipt.outputs if is_scratch(output)}
    is_long = sum(timing.output not in scratch for timing in receipt.timings) > _MAX_STEPS
    noun = "value" if any(d.kind for d in (*receipt.inputs, *receipt.outputs)) else "frame"
    seconds: dict[tuple[str, str | None], float] = defaultdict(float)
    subjects: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for number, timing in enumerate(receipt.timings):
        # A frame that is hashed as an input and as an output has two steps.
        key = step_verb(timing.step), None if is_long or timing.output in scratch else str(number)
        seconds[key] += timing.seconds
        subjects[key].update(filter(None, (timing.input, timing.output)))
    bars, start = [], 0.0
    for key, took in seconds.items():
        verb, names = key[0], subjects[key]
        subject = counted(len(names), "scratch value" if names <= scratch else noun)
        subject = subject if len(names) > 1 else "".join(names)
        kind = next((kind for kind, verbs in KINDS.items() if verb in verbs), OTHER)
        bars.append(Bar(f"{verb} {subject}".rstrip(), kind, start, took))
        start += took
    return bars


def waterfall(receipt: Receipt) -> list[Bar]:
    """Return the steps, and a bar for time outside them, such as analysing the cell's code."""
    steps = timed_steps(receipt)
    end = sum(step.seconds for step in steps)
    rest = (receipt.duration_sec or 0) - end
    return [*steps, Bar(OTHER, OTHER, end, rest)] if rest > 0 else steps
