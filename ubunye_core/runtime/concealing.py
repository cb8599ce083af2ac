"""Putting pseudonyms in a receipt, for the names that are values of the data."""

from collections.abc import Mapping
from typing import TypeVar

from ubunye_core.inference.paths import root_of
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.pseudonyms import concealed, pseudonym
from ubunye_core.model.receipt import Dataset, Receipt, Record

_R = TypeVar("_R", bound=Record)


def pseudonyms_for(run: Receipt, names: set[str]) -> dict[str, str]:
    """A file's location goes with its name. A frame in a container keeps its variable."""
    found = {name: pseudonym(name) for name in names}
    for dataset in (d for d in (*run.inputs, *run.outputs) if d.name in names):
        if dataset.location != MEMORY:
            found[dataset.location] = pseudonym(dataset.location)
        elif "[" in dataset.name and root_of(dataset.name).isidentifier():
            found[dataset.name] = pseudonym(dataset.name, root_of(dataset.name))
    return found


def with_pseudonyms(run: Receipt, pseudonyms: Mapping[str, str]) -> Receipt:
    def changed(record: _R, names: tuple[str, ...] = (), messages: tuple[str, ...] = ()) -> _R:
        given = {key: text for key in (*names, *messages) if (text := getattr(record, key))}
        return record.model_copy(
            update={
                key: pseudonyms.get(text, text) if key in names else concealed(text, pseudonyms)
                for key, text in given.items()
            }
        )

    def dataset(old: Dataset) -> Dataset:
        kept = old.kept and changed(old.kept, ("uri", "table"))
        if kept and kept.columns:
            kept = kept.model_copy(update={"columns": [pseudonyms.get(c, c) for c in kept.columns]})
        columns = old.columns and [changed(column, ("name",)) for column in old.columns]
        new = changed(old, ("name", "location"), ("hash_error", "not_kept"))
        catalog = old.catalog if new.location == old.location else None
        return new.model_copy(update={"columns": columns, "kept": kept, "catalog": catalog})

    return changed(run, messages=("error",)).model_copy(
        update={
            "inputs": list(map(dataset, run.inputs)),
            "outputs": list(map(dataset, run.outputs)),
            "timings": [changed(timing, ("input", "output")) for timing in run.timings],
            "untracked": {pseudonyms.get(name, name): why for name, why in run.untracked.items()},
            "appends": [pseudonyms.get(name, name) for name in run.appends],
            "expectations": [
                changed(result, ("output",), ("rule", "column", "detail"))
                for result in run.expectations
            ],
        }
    )
