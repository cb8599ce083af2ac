"""Keys of a dataset's content. A run read what another made if the two have a key in common."""

from typing import TYPE_CHECKING

from xxhash import xxh3_64_hexdigest

from ubunye_core.model.dependencies import BODY
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.pseudonyms import name_key

if TYPE_CHECKING:
    from ubunye_core.model.receipt import Dataset, Receipt


def output_keys(run: "Receipt", output: "Dataset") -> list[str]:
    if output.location == DISPLAY:
        return []
    # `out = src` did not make src.
    variables = (read for read in run.inputs if read.location == MEMORY or read.version_of)
    is_passed_on = any(same_content(read, output) for read in variables)
    # Two `np.zeros(3)` are not one array. But what a function returns has no name to go by.
    needs_its_name = is_process_bound(output) and BODY in run.code_parts
    keys = _by_location(output) + ([] if is_passed_on or needs_its_name else _by_content(output))
    if output.parameter_hash:
        keys.append(parameter_key(output.name, output.parameter_hash))
    return keys + _by_name(output)


def input_keys(read: "Dataset") -> list[str]:
    """Return the keys that may link an input to its producer, the most reliable first."""
    if read.source_changed:
        return []
    return [*_by_name(read), *_by_content(read)] if read.location == MEMORY else _by_location(read)


def parameter_key(name: str, parameter_hash: str) -> str:
    return _key("parameter", name_key(name), parameter_hash)


def is_process_bound(dataset: "Dataset") -> bool:
    """Return whether it links only within a process. Any notebook may have its own `n = 3`."""
    return dataset.location == MEMORY and dataset.kind is not None


def same_content(one: "Dataset", other: "Dataset") -> bool:
    """Return whether two datasets match, in row order too if both have an order."""
    if one.exact_hash and other.exact_hash:
        return one.exact_hash == other.exact_hash
    hashes = [(dataset.data_hash, dataset.schema_hash) for dataset in (one, other)]
    return bool(one.data_hash) and hashes[0] == hashes[1]


def _key(*parts: str | int) -> str:
    return xxh3_64_hexdigest(ascii(parts).encode())


def _content(dataset: "Dataset") -> str | None:
    """Return the hash that covers row order if there is one, so that a sorted frame differs."""
    return dataset.exact_hash or dataset.data_hash


def _by_name(dataset: "Dataset") -> list[str]:
    return [_key("named", dataset.name, content)] if (content := _content(dataset)) else []


def _by_content(dataset: "Dataset") -> list[str]:
    """Return the content's key under any name. Empty tables and plain values are often equal."""
    is_telling = dataset.row_count or (is_process_bound(dataset) and dataset.kind != "value")
    return [_key("any", content)] if (content := _content(dataset)) and is_telling else []


def _by_location(dataset: "Dataset") -> list[str]:
    """Return the keys of a file or table. Read back, it has other dtypes but the same bytes."""
    if dataset.location == MEMORY:
        return []
    version = dataset.source_version
    states = (version.listing_hash, version.version) if version else ()
    location = dataset.location.rstrip("/")
    return [_key("place", location, s) for s in (*states, dataset.data_hash) if s is not None]
