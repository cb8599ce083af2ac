"""The digests that tasks have taken of a variable, and of its parts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ubunye_core.model.dependencies import BODY, Dependencies
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Dataset

Sort = Literal["code", "parameter", "hidden", "rows-x1", "rows-v1"]


class Part(NamedTuple):
    # What took the digest. Those of two sorts cannot be compared.
    sort: Sort
    # Such as `parts["a"]`.
    label: str


# None is for a part that could not be hashed.
Measures = dict[Part, str | None]


def content_of(dataset: Dataset) -> str | None:
    if dataset.holds_handle or dataset.never_compared:
        return None
    return dataset.exact_hash or (
        dataset.data_hash and f"{dataset.data_hash} {dataset.schema_hash}"
    )


def by_variable(
    datasets: Iterable[Dataset], dependencies: Dependencies | None = None
) -> dict[str, Measures]:
    """Return the measures of each variable that a run read, or of each that it made."""
    found: Measures = {}
    for dataset in (dataset for dataset in datasets if dataset.location == MEMORY):
        sort: Sort = "rows-v1" if dataset.hash_method == "rows-v1" else "rows-x1"
        found[Part(sort, dataset.name)] = content_of(dataset)
        if dataset.parameter_hash and not dataset.never_compared:
            found[Part("parameter", dataset.name)] = dataset.parameter_hash
    if dependencies:
        found |= {Part("code", k): v for k, v in dependencies.code_digests().items() if k != BODY}
        found |= {Part("parameter", k): v for k, v in dependencies.parameter_digests().items()}
        found |= {Part("hidden", k): v for k, v in dependencies.hidden.items()}
        found |= {Part("parameter", label): None for label in dependencies.untracked}
    grouped: dict[str, Measures] = defaultdict(dict)
    for part, value in found.items():
        grouped[root_of(part.label)][part] = value
    return dict(grouped)


def differing(one: Measures, other: Measures) -> list[Part]:
    """Return the parts that both have measured, and found different."""
    return [part for part, value in one.items() if value and other.get(part) not in (None, value)]


def confirms(known: Measures, read: Measures) -> bool:
    """Return whether all that was read is known to be the same."""
    return bool(read) and all(value and known.get(part) == value for part, value in read.items())
