"""The root causes that one run meets directly: its code, parameters, sources and settings."""

from collections.abc import Iterator

from ubunye_core.compare.causes import blame
from ubunye_core.compare.changes import DatasetChange
from ubunye_core.gate.roots import code_edit, function_text, parameter_edit, prefixed
from ubunye_core.model.ambient import is_ambient
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.errors import listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.wording import Wording
from ubunye_core.store import Store
from ubunye_core.store.private import Source
from ubunye_core.why.changes import Move
from ubunye_core.why.makers import Made
from ubunye_core.why.slices import Slice
from ubunye_core.why.steps import Cause, Kind

_SETTING_KINDS: dict[str, Kind] = {"environment": "environment", "variable": "variable"}


def place_of(run: Receipt) -> str:
    return f"task {run.title}" if run.is_marked else run.title


def _plain(kind: Kind, name: str, text: str) -> Cause:
    return Cause(kind, name, Wording.plain(text))


def code_causes(
    runs: tuple[Receipt, Receipt], sources: tuple[Source, Source], slices: tuple[Slice, Slice]
) -> Iterator[Cause]:
    (before, after), (old, new) = runs, slices
    bodies = {r.code_parts.get(BODY) if r.code_parts else r.code_hash for r in runs}
    if len(bodies) > 1 and not (old.digest and old.digest == new.digest):
        yield _edit(place_of(after), old.text or None, new.text or None)
    for label, digest in after.code_parts.items():
        # A function that came or went did so with the code that calls it.
        if label != BODY and before.code_parts.get(label, digest) != digest and new.reads(label):
            yield _edit(label, function_text(sources[0], label), function_text(sources[1], label))


def _edit(name: str, old: str | None, new: str | None) -> Cause:
    words = prefixed(f"{name}: ", code_edit(old, new))
    return Cause("code", name, words, (old, new) if old and new else None)


def parameter_cause(store: Store, label: str, old: str, new: str) -> Cause:
    return Cause("parameter", label, prefixed(f"{label} ", parameter_edit(store.private, old, new)))


def source_cause(change: DatasetChange, move: Move) -> Cause:
    old, new = change.sides
    name = new.name if old.name == new.name else f"{old.name} → {new.name}"
    name += ", from code that was not recorded" * (new.location == MEMORY)
    words = move.words if move.is_known else Wording.plain("its bytes differ")
    return Cause("source", new.name, prefixed(f"{name}: ", words), rows=move.rows)


def lone_source(old: Dataset | None, new: Dataset | None) -> Iterator[Cause]:
    # A variable that came or went did so with the code that reads it.
    if (read := new or old) and read.location != MEMORY:
        yield _plain("source", read.name, f"{read.name} is {'now' if new else 'no longer'} read")


def lone_cell(made: Made, source: Source | None, is_new: bool) -> Cause:
    place, body = place_of(made.run), source.body if source else ""
    words = Wording.plain(f"{place} {'now' if is_new else 'no longer'} changes {made.output.name}")
    code = ("", body) if is_new else (body, "")
    return Cause("code", place, words, code if body else None)


def rerun_cause(made: Made) -> Cause:
    name = made.output.name
    return _plain(
        "rerun", name, f"it builds on the {name} that {place_of(made.run)} made last time"
    )


def too_far_back(name: str, steps: int) -> Cause:
    return _plain("unknown", name, f"more than {steps} steps back. Ask why of {name} to go on")


def setting_causes(before: Receipt, after: Receipt) -> Iterator[Cause]:
    """Yield how the variables, secrets, random state, model answers and packages differ."""

    def alone(run: Receipt) -> Receipt:
        ambient = {label: one for label, one in run.parameters.items() if is_ambient(label)}
        return run.replace(inputs=[], parameters=ambient, code_hash=None)

    is_edited = before.code_hash != after.code_hash
    for cause in blame(alone(before), alone(after), {}, None).causes:
        # Other requests follow from whatever else changed.
        is_echo = cause.text == "model requests" and is_edited
        if not is_echo:
            kind = _SETTING_KINDS.get(cause.kind, "setting")
            yield _plain(kind, cause.kind, cause.text.replace(" -> ", " → "))


def unknown_cause(run: Receipt, untracked: list[str]) -> Cause:
    place = place_of(run)
    if untracked:
        return _plain("unknown", place, f"{place}: unknown; untracked: {listed(untracked)}")
    why = "not deterministic: its code, inputs, parameters and packages are the same"
    return _plain("unknown", place, f"{place} is {why}")
