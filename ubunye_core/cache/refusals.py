"""The cells that a cache cannot stand in for."""

import re

from ubunye_core.cache.entries import NotCachedError
from ubunye_core.inference.volatile import may_be_volatile
from ubunye_core.model.ambient import RANDOM_STATE, is_ambient
from ubunye_core.model.dependencies import Dependencies
from ubunye_core.model.errors import listed
from ubunye_core.model.locations import DISPLAY, MEMORY
from ubunye_core.model.receipt import Dataset
from ubunye_core.runtime.ambient import is_seeded
from ubunye_core.runtime.run import TaskRun

# These take their seed from the system, and leave the global generators alone.
_UNSEEDED = re.compile(
    r"\b(default_rng|RandomState|Random|SeedSequence|PCG64|seed)\(\s*(\w+\s*=\s*)?(None\s*)?\)"
    r"|\b(SystemRandom|urandom|secrets\.)"
)
_NOW = re.compile(r"""["'](now|today)["']""")
# pandas draws from NumPy's generator. These libraries have their own.
_OWN_CHANCE = re.compile(r"(?i)\b(sample|shuffle|random|uuid|current_\w+)\b(?![^)\n]*seed)")
_WITH_OWN_CHANCE = {"polars", "duckdb", "sqlite3", "sqlalchemy"}


def refuse_before(run: TaskRun, found: Dependencies, body: str, reads: set[str]) -> None:
    """Raise NotCachedError for what is known already."""
    if run.plan.outputs:
        raise NotCachedError("with --out, its other variables are not kept")
    if not run.spec.keep:
        raise NotCachedError("with --no-keep, its results are not kept")
    _refuse_dependencies(found)
    code = "\n".join([body, *found.sources.values()])
    if may_be_volatile(code) or _NOW.search(code) or reads.intersection(run.body.volatile):
        raise NotCachedError("it uses the clock, or another value that differs in every run")
    if _UNSEEDED.search(code) or (found.libraries & _WITH_OWN_CHANCE and _OWN_CHANCE.search(code)):
        raise NotCachedError("it draws random numbers with no seed")
    for read in run.recorder.inputs.values():
        if not read.exact_hash or read.holds_handle:
            raise NotCachedError(f"{read.name} is lazy, or was not hashed whole")


def refuse_after(run: TaskRun, expected: Dependencies) -> None:
    """Check what the run has shown. Raises NotCachedError."""
    recorder, found = run.recorder, run.recorder.dependencies
    _refuse_dependencies(found)
    if recorder.failed_hooks:
        raise NotCachedError(f"{listed(sorted(recorder.failed_hooks))} could not be watched")
    if recorder.llm_calls or recorder.model_runs:
        raise NotCachedError("it calls a language model, or logs a trained one")
    known = {*expected.code, *expected.parameters, *expected.hidden}
    labels = [*found.code, *found.parameters, *found.hidden]
    if late := [label for label in labels if label not in known and not is_ambient(label)]:
        raise NotCachedError(f"{listed(late, 2)} is known only once it runs. Import it above")
    for label in found.parameters:
        if label.startswith(f"{RANDOM_STATE} ") and not is_seeded(label):
            raise NotCachedError("it draws random numbers with no seed")
    for read in recorder.inputs.values():
        if read.source_changed:
            raise NotCachedError("a source changed while it ran")
    for made in recorder.outputs.values():
        _refuse_output(made)


def _refuse_dependencies(found: Dependencies) -> None:
    if found.untracked:
        raise NotCachedError(f"untracked: {listed(sorted(found.untracked), 2)}")
    if found.appends:
        raise NotCachedError("it appends to a file or a table")
    if found.unseen_writes:
        raise NotCachedError(f"not recorded: {listed(sorted(found.unseen_writes), 2)}")


def _refuse_output(made: Dataset) -> None:
    if made.never_compared:
        raise NotCachedError("one of its variables is a secret, or differs in every run")
    is_file = made.source_version and made.source_version.kind == "files" and not made.diverted
    if made.location not in (MEMORY, DISPLAY) and not is_file:
        raise NotCachedError("it writes to a database, or leaves a file open or unversioned")
