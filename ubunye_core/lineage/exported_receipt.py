"""A receipt as a baseline has it: what judging needs, with as few changes as can be.

Each list names what to leave out, so a key that is not known here is exported and compared.
"""

from collections.abc import Iterable
from typing import TypeVar

from ubunye_core.compare.comparison import compare
from ubunye_core.compare.models import with_metrics
from ubunye_core.gate.rules import time_rule
from ubunye_core.model.policy import Policy
from ubunye_core.model.receipt import Dataset, PrivateDigests, Receipt, Record

_R = TypeVar("_R", bound=Record)

# Not exported: the gate never reads them in a baseline.
_OF_RUN = (
    *("ended_at", "time_zone", "timings", "process"),
    *("notebook_run_id", "engine_version", "llm_budget"),
)
_OF_DATASET = ("hash_seconds", "hash_basis", "source_version_at_hash", "source_note", "version_of")
_OF_SOURCE = ("latest_modified", "file_state", "latest_version")
# Of a timer or the like.
_OF_UNCOMPARED = ("data_hash", "order_hash", "exact_hash", "parameter_hash", "kept", "about")

# Exported, but no reason to write a file again: they differ between two runs that did the same.
_INCIDENTAL_TO_RUN = (
    "run_id",
    "started_at",
    "duration_sec",
    "source_hash",
    "cell",
    "private_digests",
)
_INCIDENTAL_TO_DATASET = ("kept", "not_kept")


def for_export(run: Receipt, old: Receipt | None, max_slowdown: float | None) -> Receipt:
    """Return what to export: `old` if the run did the same, and else the run with old's lines."""
    new = _trimmed(run)
    if old is None or old.status != new.status:
        return new
    old = _trimmed(old)
    volatile = compare(old, new).volatile
    new = new.replace(
        inputs=_reusing(old.inputs, new.inputs), outputs=_reusing(old.outputs, new.outputs)
    )
    is_same = _essence(old, volatile) == _essence(new, volatile)
    is_same &= _is_same_privately(old.private_digests, new.private_digests)
    return old if is_same and not _is_other_speed(old, new, max_slowdown) else new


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
        return dataset.model_dump(exclude=set(ignored))

    known = {dataset.name: dataset for dataset in old}
    pairs = ((known.get(dataset.name, dataset), dataset) for dataset in new)
    return [was if essence(was) == essence(now) else now for was, now in pairs]


def _essence(run: Receipt, volatile: set[str]) -> object:
    """Return all of a run that makes a difference to a baseline."""
    return run.replace(
        outputs=[output for output in with_metrics(run).outputs if output.name not in volatile],
        model_runs=[_without(m, ["metrics", "mlflow_run_id"]).to_dict() for m in run.models],
        llm_calls=[_without(call, ["source", "raced"]) for call in run.llm_calls],
    ).model_dump(exclude=set(_INCIDENTAL_TO_RUN))


def _is_same_privately(old: PrivateDigests | None, new: PrivateDigests | None) -> bool:
    # Under another store's key the digests differ, whatever the values are.
    if old and new and old.key_id != new.key_id:
        return old.digests.keys() == new.digests.keys()
    return old == new


def _is_other_speed(old: Receipt, new: Receipt, limit: float | None) -> bool:
    """Return whether the gate would find either run too slow beside the other."""
    if limit is None:
        return False
    policy, pairs = Policy(max_slowdown=limit), ((old, new), (new, old))
    return any(f.status == "fail" for pair in pairs for f in time_rule(compare(*pair), policy))


def _without(record: _R, keys: Iterable[str]) -> _R:
    fields = type(record).model_fields
    return record.replace(**{k: fields[k].get_default(call_default_factory=True) for k in keys})
