"""Putting pseudonyms in a receipt, for the names that are values of the data."""

from collections.abc import Mapping
from typing import TypeVar

from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.pseudonyms import concealed, pseudonym
from ubunye_core.model.receipt import Dataset, Receipt, Record

_R = TypeVar("_R", bound=Record)


def pseudonyms_for(run: Receipt, names: set[str]) -> dict[str, str]:
    """Return a pseudonym for each name and its file's location. A dict's variable is kept."""
    found = {name: pseudonym(name) for name in names}
    for dataset in (d for d in (*run.inputs, *run.outputs) if d.name in names):
        if dataset.location != MEMORY:
            found[dataset.location] = pseudonym(dataset.location)
        elif "[" in dataset.name and root_of(dataset.name).isidentifier():
            found[dataset.name] = pseudonym(dataset.name, root_of(dataset.name))
    return found


def with_pseudonyms(run: Receipt, pseudonyms: Mapping[str, str]) -> Receipt:
    def changed(record: _R, names: tuple[str, ...] = (), messages: tuple[str, ...] = ()) -> _R:
        new = {k: pseudonyms.get(text, text) for k in names if (text := getattr(record, k))}
        new |= {k: concealed(text, pseudonyms) for k in messages if (text := getattr(record, k))}
        return record.replace(**new)

    def dataset(old: Dataset) -> Dataset:
        kept = old.kept and changed(old.kept, ("uri", "table"))
        if kept and kept.columns:
            kept = kept.replace(columns=[pseudonyms.get(c, c) for c in kept.columns])
        columns = old.columns and [changed(column, ("name",)) for column in old.columns]
        new = changed(old, ("name", "location"), ("hash_error", "not_kept"))
        catalog = old.catalog if new.location == old.location else None
        return new.replace(columns=columns, kept=kept, catalog=catalog)

    return changed(run, messages=("error", "not_cached")).replace(
        inputs=list(map(dataset, run.inputs)),
        outputs=list(map(dataset, run.outputs)),
        timings=[changed(timing, ("input", "output")) for timing in run.timings],
        untracked={pseudonyms.get(name, name): why for name, why in run.untracked.items()},
        appends=[pseudonyms.get(name, name) for name in run.appends],
        expectations=[
            changed(r, ("output",), ("rule", "column", "detail")) for r in run.expectations
        ],
    )
