"""Marks of a dataset's content. A run read what another made if the two have one in common."""

from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from ubunye_core.model.locations import MEMORY

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Dataset, Receipt


def output_keys(run: "Receipt", output: "Dataset") -> list[str]:
    # `out = src` did not make src.
    frames = (read for read in run.inputs if read.location == MEMORY or read.version_of)
    is_passed_on = any(same_content(read, output) for read in frames)
    return [*_at_place(output), *([] if is_passed_on else _anywhere(output)), *_named(output)]


def input_keys(read: "Dataset") -> list[str]:
    """The surest first."""
    if read.source_changed:
        return []
    return [*_named(read), *_anywhere(read)] if read.location == MEMORY else _at_place(read)


def same_content(one: "Dataset", other: "Dataset") -> bool:
    """As far as both can tell: only frames in this process have an order."""
    if one.exact_hash and other.exact_hash:
        return one.exact_hash == other.exact_hash
    hashes = [(dataset.data_hash, dataset.schema_hash) for dataset in (one, other)]
    return bool(one.data_hash) and hashes[0] == hashes[1]


def _mark(*parts: str | int) -> str:
    return xxh3_64_hexdigest(ascii(parts).encode())


def _content(dataset: "Dataset") -> str | None:
    """With its order if it has one, so that a frame that a plain cell has sorted is another."""
    return dataset.exact_hash or dataset.data_hash


def _named(dataset: "Dataset") -> list[str]:
    return [_mark("named", dataset.name, content)] if (content := _content(dataset)) else []


def _anywhere(dataset: "Dataset") -> list[str]:
    """Under any name. All empty tables of one shape are alike, so they prove nothing."""
    return [_mark("any", content)] if (content := _content(dataset)) and dataset.row_count else []


def _at_place(dataset: "Dataset") -> list[str]:
    """A file that is read back has other dtypes, but the same bytes."""
    if dataset.location == MEMORY:
        return []
    version = dataset.source_version
    states = (version.listing_hash, version.version) if version else ()
    return [
        _mark("place", dataset.location.rstrip("/"), state)
        for state in (*states, dataset.data_hash)
        if state is not None
    ]
