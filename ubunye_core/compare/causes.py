"""Why an output changed: what else differs between the two runs."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass
from itertools import filterfalse
from typing import Literal

from ubunye_core.compare.changes import DatasetChange, Layout, State
from ubunye_core.model.ambient import RANDOM_STATE, is_ambient
from ubunye_core.model.dependencies import BODY, SETTINGS_LABEL, VARIABLE_PREFIX
from ubunye_core.model.errors import listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Dataset, PrivateDigests, Receipt

# Returns a parameter's value from its digest, if the value may be shown.
ValueLookup = Callable[[str], str | None]


@dataclass(frozen=True)
class Cause:
    kind: Literal["input", "code", "parameter", "variable", "config", "environment", "model"]
    text: str


@dataclass(frozen=True)
class Blame:
    """The differences between two runs that could explain a changed output."""

    causes: tuple[Cause, ...]
    # What a run read and could not measure. Any of it may have changed.
    untracked: tuple[str, ...]

    def describe(self) -> str:
        if self.causes:
            doubt = f"; untracked: {listed(self.untracked, 3)}" if self.untracked else ""
            return "cause: " + listed([cause.text for cause in self.causes]) + doubt
        if self.untracked:
            return "cause unknown; untracked: " + listed(self.untracked)
        return "not deterministic: its inputs, code, config and environment are the same"


def blame(
    before: Receipt, after: Receipt, inputs: Mapping[str, DatasetChange], values: ValueLookup | None
) -> Blame:
    causes = [
        *_input_causes(inputs),
        *_code_causes(before, after),
        *_config_causes(before, after, values),
    ]
    differing, uncompared = hidden_changes(before.private_digests, after.private_digests)
    for label in differing:
        cause = _hidden_cause(label)
        if not any(f"{other.text} ".startswith(f"{cause.text} ") for other in causes):
            causes.append(cause)
    causes += _lone_input_causes(before, after, inputs)
    causes += _model_causes(before, after, is_explained=bool(causes))
    if changes := environment_changes(before, after):
        moves = [f"{name} {a or 'none'} -> {b or 'none'}" for name, (a, b) in changes.items()]
        causes.append(Cause("environment", f"environment ({listed(moves, 3)})"))
    states = filter(is_ambient, before.parameters.keys() & after.parameters.keys())
    if any(before.parameters[label] != after.parameters[label] for label in states):
        causes.append(Cause("input", RANDOM_STATE))
    untracked = [*after.untracked, *before.untracked, *uncompared]
    untracked += _uncompared(before, after, inputs)
    return Blame(tuple(causes), tuple(dict.fromkeys(untracked)))


def _sees_more(run: Receipt, other: Receipt) -> bool:
    """Return whether only `other` is from a release that recorded no inputs but tables."""
    return run.sites is not None and other.sites is None


def _uncompared(
    before: Receipt, after: Receipt, inputs: Mapping[str, DatasetChange]
) -> Iterator[str]:
    for name, change in inputs.items():
        is_known = change.changed or change.data is State.SAME
        if (not is_known or _is_other_query(change)) and same_files(*change.sides) is None:
            yield f"input {name}"
    for run, other in ((after, before), (before, after)):
        if _sees_more(run, other):
            known = {*inputs, *other.untracked}
            yield from (f"input {read.name}" for read in run.inputs if read.name not in known)
            yield from (label for label in run.parameters if label not in other.parameters)
    for part in ("code", "config", "environment"):
        if not all(getattr(run, f"{part}_hash") for run in (before, after)):
            yield part
    if any(call.source != "replay" for call in after.llm_calls):
        yield "live model calls"


def hidden_changes(
    before: PrivateDigests | None, after: PrivateDigests | None
) -> tuple[list[str], list[str]]:
    """Return the hidden parameters that differ, and those that cannot be compared."""
    old, new = (side.digests if side else {} for side in (before, after))
    shared = old.keys() & new.keys() if before and after and before.key_id == after.key_id else ()
    differing = [label for label in new if label in shared and old[label] != new[label]]
    # If only one run read an environment variable, something else made it take that branch.
    lone = set(filter(is_ambient, old.keys() ^ new.keys()))
    return differing, [label for label in new | old if label not in shared and label not in lone]


def _hidden_cause(label: str) -> Cause:
    if label.startswith(VARIABLE_PREFIX):
        return Cause("variable", f"variable {label.removeprefix(VARIABLE_PREFIX)}")
    if label == SETTINGS_LABEL:
        return Cause("config", "config")
    return Cause("input", label) if is_ambient(label) else Cause("parameter", f"parameter {label}")


def environment_changes(
    before: Receipt, after: Receipt
) -> dict[str, tuple[str | None, str | None]]:
    if not (before.environment.python and after.environment.python):
        return {}
    keys = {"python", "implementation", "platform", "machine"}
    sides = (before.environment, after.environment)
    old, new = (side.model_dump(include=keys) | side.packages for side in sides)
    # Recording changes no result, so neither does an upgrade of it.
    names = (name for name in _differing(old, new) if name != "ubunye-nb")
    return {name: (old.get(name), new.get(name)) for name in names}


def _differing(old: Mapping[str, object], new: Mapping[str, object]) -> list[str]:
    return [name for name in {**new, **old} if old.get(name) != new.get(name)]


def same_files(before: Dataset, after: Dataset) -> bool | None:
    """Return whether the bytes on disk are the same, or None unless both runs read them all."""
    old, new = before.source_version, after.source_version
    if before.source_changed or after.source_changed or not (old and new):
        return None
    return old.listing_hash == new.listing_hash if old.etags and new.etags else None


def _is_other_query(change: DatasetChange) -> bool:
    """Return whether a table gave other rows to another query, which says nothing of the table."""
    old, new = (side.source_version and side.source_version.query_hash for side in change.sides)
    return bool(old and new) and old != new and change.data is not State.SAME


def _input_causes(inputs: Mapping[str, DatasetChange]) -> Iterator[Cause]:
    for name, change in inputs.items():
        is_same_file = same_files(*change.sides)
        if is_same_file or (is_same_file is None and _is_other_query(change)):
            # The same bytes gave another frame, so it is how they were read that changed.
            continue
        location, path = change.after.location, name.partition("#")[0]
        is_file = change.after.source_version is not None and not location.endswith(path)
        shown = f"{name} ({location})" if is_file else name
        is_changed = change.changed or (change.layout and not change.is_table)
        if is_changed or (is_same_file is False and change.data is not State.SAME):
            yield Cause("input", f"input {shown}")
        elif change.layout:
            what = "order or row labels" if change.layout is Layout.ORDER else "dtypes"
            yield Cause("input", f"{what} of input {shown}")


def _lone_input_causes(before: Receipt, after: Receipt, shared: Container[str]) -> Iterator[Cause]:
    """Yield the inputs that only one of the runs had."""
    is_edited = before.code_hash != after.code_hash
    for word, run, other in (("new", after, before), ("dropped", before, after)):
        for read in () if _sees_more(run, other) else run.inputs:
            # The code names the variables that it reads, and is a cause already.
            if read.name not in shared and not (is_edited and read.location == MEMORY):
                yield Cause("input", f"{word} input {read.name}")


def _model_causes(before: Receipt, after: Receipt, is_explained: bool) -> Iterator[Cause]:
    """Yield how the model calls differ. New requests count only if no other cause explains them."""
    old, new = (_answers(run) for run in (before, after))
    if any(old[key] != new[key] for key in old.keys() & new.keys()):
        yield Cause("model", "model answers")
    elif any(call.raced for call in after.llm_calls):
        text = "threads that sent one prompt got its answers in any order (send it once)"
        yield Cause("model", text)
    elif old.keys() != new.keys() and not is_explained:
        yield Cause("model", "model requests")


def _answers(run: Receipt) -> dict[str | None, set[str]]:
    found = defaultdict(set)
    for call in run.llm_calls:
        if call.answer_hash:
            found[call.request_key].add(call.answer_hash)
    return found


def _code_causes(before: Receipt, after: Receipt) -> Iterator[Cause]:
    if before.code_hash and after.code_hash and before.code_hash != after.code_hash:
        old, new = before.code_parts, after.code_parts
        edited = [part for part in new if part != BODY and old.get(part, new[part]) != new[part]]
        if edited and old.get(BODY) != new.get(BODY):
            edited.insert(0, "the task")
        yield Cause("code", f"code of {listed(edited, 3)}" if edited else "code")


def _config_causes(before: Receipt, after: Receipt, values: ValueLookup | None) -> Iterator[Cause]:
    for name in _differing(before.variables, after.variables):
        settings = (str(run.variables.get(name) or "unset") for run in (before, after))
        yield Cause("variable", f"variable {name} {' -> '.join(settings)}")
    if not (before.is_ours and after.is_ours):
        if before.config_hash and after.config_hash and before.config_hash != after.config_hash:
            yield Cause("config", "config")
        return
    is_one_release = not (_sees_more(before, after) or _sees_more(after, before))
    for name in filterfalse(is_ambient, _differing(before.parameters, after.parameters)):
        old, new = before.parameters.get(name), after.parameters.get(name)
        if old and new:
            was, now = (values(old), values(new)) if values else (None, None)
            move = f" {was} -> {now}" if was and now else ""
            yield Cause("parameter", f"parameter {name}{move}")
        elif is_one_release and before.code_hash == after.code_hash:
            # Otherwise it came or went with the code, which is named already.
            yield Cause("parameter", f"parameter {name}")
    if before.settings_hash != after.settings_hash:
        yield Cause("config", "config")
