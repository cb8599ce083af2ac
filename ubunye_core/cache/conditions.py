"""When an earlier run stands for this one: its key, and what only that run could find out."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from ubunye_core._version import __version__
from ubunye_core.cache.entries import Entry, NotCachedError
from ubunye_core.lineage.executions.marks import mark_of
from ubunye_core.lineage.executions.state import parts_of
from ubunye_core.lineage.source_checks import CannotTellError, has_moved
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.digests import digest
from ubunye_core.model.locations import DISPLAY, MEMORY, VERSION
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.ambient import ambient_value
from ubunye_core.runtime.environment import describe_environment, time_zone
from ubunye_core.runtime.run import TaskRun
from ubunye_core.store import Store


def key_of(
    run: TaskRun, found: Dependencies, types: Mapping[str, list[str]], settings: list[str]
) -> str:
    """Return the digest of all that a run is known to depend on before its body runs."""
    recorder = run.recorder
    return digest(
        [
            [__version__, sys.version, time_zone(), run.context.store.location(os.getcwd())],
            [
                str(run.spec.name),
                run.spec.method,
                recorder.variables,
                recorder.dependencies.settings,
            ],
            [found.code_digests(), found.parameter_digests(), sorted(found.hidden.items())],
            sorted((d.name, d.location, d.exact_hash) for d in recorder.inputs.values()),
            # A parameter's digest is the same for a list and a tuple.
            sorted(types.items()),
            settings,
        ]
    )[-32:]


def check(entry: Entry, store: Store, namespace: Mapping[str, Any]) -> None:
    """Raise NotCachedError unless all else that the entry's run depended on is the same."""
    if describe_environment(entry.libraries, {}).packages != entry.packages:
        raise NotCachedError("a library has another version")
    for label, then in entry.ambient.items():
        if ambient_value(label)[0] != then:
            raise NotCachedError(f"{label} has changed")
    for name, mark in entry.marks.items():
        if name not in namespace or mark_of(namespace[name]) != mark:
            raise NotCachedError(f"{name} has changed")
    if any(os.path.lexists(path) != was_there for path, was_there in entry.paths.items()):
        raise NotCachedError("a file or a folder has come or gone")
    check_files(entry.inputs, store, "a source has changed")
    check_files(entry.outputs, store, "a file that it wrote is no longer as it left it")


def check_files(datasets: Iterable[Dataset], store: Store, otherwise: str) -> None:
    for dataset in datasets:
        if dataset.location in (MEMORY, DISPLAY) or dataset.format == VERSION:
            continue
        try:
            if has_moved(store, dataset):
                raise NotCachedError(otherwise)
        except CannotTellError as error:
            raise NotCachedError(f"a source cannot be checked: {error}") from None


def types_in(value: object) -> list[str]:
    return [type(part).__qualname__ for part in parts_of(value).values()]
