"""A receipt as a baseline has it: what judging needs, with as few changes as can be.

Each list names what to leave out, so a key that is not known here is exported and compared.
"""

from collections.abc import Container, Iterable
from typing import TypeVar

from ubunye_core.compare.changes import State
from ubunye_core.compare.comparison import compare
from ubunye_core.compare.models import with_metrics
from ubunye_core.compare.weighing import weighed
from ubunye_core.gate.rules import time_rule
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, PrivateDigests, Receipt, Record
from ubunye_core.store import Store

_R = TypeVar("_R", bound=Record)

# Not exported: the gate never reads them in a baseline.
_OF_RUN = (
    *("ended_at", "time_zone", "timings", "process", "origins", "cached", "not_cached"),
    *("continues", "notebook_run_id", "engine_version", "llm_budget"),
)
_OF_DATASET = ("hash_seconds", "hash_basis", "source_version_at_hash", "source_note", "version_of")
_OF_SOURCE = ("latest_modified", "file_state", "latest_version")
# Of a timer or the like.
_OF_UNCOMPARED = ("data_hash", "order_hash", "exact_hash", "coarse", "parameter_hash", "kept")

# Exported, but no reason to write a file again: they differ between two runs that did the same.
_INCIDENTAL_TO_RUN = (
    "run_id",
    "started_at",
    "duration_sec",
    "source_hash",
    "cell",
)
_INCIDENTAL_TO_DATASET = ("kept", "not_kept", "coarse")


class Exporter:
    """Chooses what to export for each run. Give it the runs in the order in which they ran."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store, self._policy = store, policy
        # The old and the new digest of each output that differs harmlessly and is not exported.
        # Its readers differ as harmlessly.
        self._excused: set[tuple[str | None, str | None]] = set()

    def receipt(self, run: Receipt, old: Receipt | None) -> Receipt:
        """Return `old` if the run did the same, and else the run with old's lines where it can."""
        new = _trimmed(run)
        if old is None or old.status != new.status:
            return new
        old = _trimmed(old)
        new = new.replace(
            inputs=_reusing(old.inputs, new.inputs), outputs=_reusing(old.outputs, new.outputs)
        )
        comparison = compare(old, run)
        changes = comparison.outputs
        if not self._has_same_causes(old, new) or _is_other_speed(old, new, self._policy):
            return new
        # The gate cannot judge an output with no hash beside an input that differs at all.
        if comparison.blame.causes and any(c.data is State.UNKNOWN for c in changes.values()):
            return new
        if _outputs(old) == _outputs(new):
            return old
        weights = weighed(comparison, self._store, self._policy, count_rows=False).differences
        harmless = {name for name, found in weights.items() if found.weight == "harmless"}
        harmless |= {n for n, change in changes.items() if change.layout and n not in weights}
        harmless |= comparison.volatile
        if _outputs(old, harmless) != _outputs(new, harmless):
            return new
        for was, now in (changes[name].sides for name in harmless & changes.keys()):
            self._excused.add((was.exact_hash, now.exact_hash))
            self._excused.add((was.parameter_hash, now.parameter_hash))
        self._excused.discard((None, None))
        return old

    def _has_same_causes(self, old: Receipt, new: Receipt) -> bool:
        inputs = zip(old.inputs, new.inputs, strict=False)
        parameters = ((old.parameters[name], new.parameters[name]) for name in new.parameters)
        return (
            _rest(old) == _rest(new)
            and all(a == b or (a.exact_hash, b.exact_hash) in self._excused for a, b in inputs)
            and all(a == b or (a, b) in self._excused for a, b in parameters)
            and _is_same_privately(old.private_digests, new.private_digests)
        )


def _trimmed(run: Receipt) -> Receipt:
    return _without(run, _OF_RUN).replace(
        environment=_without(run.environment, ["identity"]),
        # Only an output's changed rows are estimated.
        inputs=[_without(_trimmed_dataset(read), ["row_buckets"]) for read in run.inputs],
        outputs=list(map(_trimmed_dataset, run.outputs)),
        # Threads make their calls in any order.
        llm_calls=sorted(run.llm_calls, key=lambda c: (c.request_key or "", c.answer_hash or "")),
    )


def _trimmed_dataset(dataset: Dataset) -> Dataset:
    if source := dataset.source_version:
        # Without content tags, the listing is of the files' times.
        source = _without(source, _OF_SOURCE if source.etags else [*_OF_SOURCE, "listing_hash"])
    dropped = (*_OF_DATASET, *_OF_UNCOMPARED) if dataset.never_compared else _OF_DATASET
    return _without(dataset, dropped).replace(source_version=source)


def _reusing(old: list[Dataset], new: list[Dataset]) -> list[Dataset]:
    """Return the new datasets, each as the baseline has it already if it is the same."""

    def essence(dataset: Dataset) -> object:
        # A workbook or a Delta table that is written again has another version, and the same rows.
        ignored = [*_INCIDENTAL_TO_DATASET, *["source_version"] * bool(dataset.data_hash)]
        return dataset.model_dump(exclude=set(ignored)), dataset.coarse is None

    known = {dataset.name: dataset for dataset in old}
    pairs = ((known.get(dataset.name, dataset), dataset) for dataset in new)
    return [was if essence(was) == essence(now) else now for was, now in pairs]


def _outputs(run: Receipt, apart_from: Container[str] = ()) -> list[Dataset]:
    return [output for output in with_metrics(run).outputs if output.name not in apart_from]


def _rest(run: Receipt) -> object:
    """Return all that counts of a run, but for the content of what it read and made."""
    return run.model_dump(exclude={*_INCIDENTAL_TO_RUN, "outputs", "private_digests"}) | {
        "inputs": [read.name for read in run.inputs],
        "parameters": sorted(run.parameters),
        # In a receipt of ours, it only sums up the parameters and other keys.
        "config_hash": None if run.is_ours else run.config_hash,
        "model_runs": [_without(model, ["metrics", "mlflow_run_id"]) for model in run.models],
        "llm_calls": [_without(call, ["source", "raced"]) for call in run.llm_calls],
    }


def _is_same_privately(old: PrivateDigests | None, new: PrivateDigests | None) -> bool:
    # Under another store's key the digests differ, whatever the values are.
    if old and new and old.key_id != new.key_id:
        return old.digests.keys() == new.digests.keys()
    return old == new


def _is_other_speed(old: Receipt, new: Receipt, policy: Policy) -> bool:
    """Return whether the gate would find either run too slow beside the other."""
    if policy.max_slowdown is None:
        return False
    policy, pairs = Policy(max_slowdown=policy.max_slowdown), ((old, new), (new, old))
    return any(f.status == "fail" for pair in pairs for f in time_rule(compare(*pair), policy))


def _without(record: _R, keys: Iterable[str]) -> _R:
    fields = type(record).model_fields
    return record.replace(**{k: fields[k].get_default(call_default_factory=True) for k in keys})
