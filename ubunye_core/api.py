"""The functions that a user's code calls."""

import os
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from ubunye_core.compare.diff_terms import Tolerance
from ubunye_core.compare.frames import diff_frames, paired_diff
from ubunye_core.compare.row_diff import Diff
from ubunye_core.expectations.rules import Expectations
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.settings import SettingError
from ubunye_core.runtime.context import current_context
from ubunye_core.runtime.models import model_run
from ubunye_core.runtime.run import current_run, run_in_progress
from ubunye_core.store.references import Reference
from ubunye_core.store.snapshots.reading import read_versions


def variables() -> Mapping[str, str | None]:
    """Return the running task's `dt` (None if it has none), `mode` and every `--var`.

    Raises UbunyeError outside a task.
    """
    return MappingProxyType(current_run("variables").recorder.variables)


def expect(output: str, /, **rule: Any) -> None:
    """State one rule for the frame named `output`, with the keys that config.yaml has.

    An output is checked when the task's code ends. A frame that is only read is checked at once.
    A broken rule of severity `fail`, the default, raises ExpectationError.

        expect("adults", not_null="name", severity="warn")
        expect("adults", between={"column": "age", "min": 18})
    """
    if not isinstance(output, str):
        raise UbunyeError('expect takes the name of a frame, as in expect("adults", unique="id").')
    try:
        expected = Expectations.from_keywords(rule)
    except SettingError as error:
        raise UbunyeError(f"In expect({output!r}), {error}") from None
    current_run("expect").checks.expect(output, expected)


def log_model(
    name: str,
    params: Mapping[str, Any] | None = None,
    metrics: Mapping[str, Any] | None = None,
    artifact: str | os.PathLike[str] | bytes | None = None,
) -> None:
    """Put a trained model in the running task's receipt, with the active MLflow run if any.

    `artifact` is a saved file or folder, or its bytes. Only its hash is kept. Raises UbunyeError.

        log_model("churn", params={"depth": 4}, metrics={"auc": 0.91}, artifact="churn.joblib")
    """
    recorder = current_run("log_model").recorder
    logged = model_run(name, params or {}, metrics or {}, artifact, recorder.location)
    recorder.model_runs.append(logged)


def read_table(reference: str) -> Any:
    """Return a kept version of a task's output, as the frame that it was.

    A range gives a list, oldest first. In a task the version is an input, and HEAD is what it was
    when the run started. Raises UbunyeError, which lists what exists or says why rows are missing.

        read_table("adults@HEAD^")
        read_table("clean.orders@HEAD~2..HEAD")
        read_table("weekly.ipynb:clean.orders")
    """
    if not isinstance(reference, str):
        raise UbunyeError('read_table takes a reference, as in read_table("adults@HEAD").')
    return _read(Reference.parse(reference), exact_type=True)


def diff(
    a: Any,
    b: Any,
    key: str | Sequence[str] | bool | None = None,
    rtol: Tolerance = 0,
    atol: Tolerance = 0,
) -> Diff:
    """Return the rows that differ from `a` to `b`, which are frames or references.

    Without a key, rows are only added or removed, and each duplicate counts. `key=True` finds one,
    as the command does. Two numbers are the same if `abs(new - old) <= atol + rtol * abs(old)`.
    A tolerance is one number for every numeric column outside the key, or a dict by column.
    Raises UbunyeError.

    >>> import pandas as pd
    >>> old = pd.DataFrame({"item": ["fig", "kiwi"], "kg": [4, 9]})
    >>> diff(old, old.assign(kg=[4, 8]), key="item").changed
       item  kg_old  kg_new
    0  kiwi       9       8
    """
    old, new = _one_frame(a), _one_frame(b)
    if key is True:
        return paired_diff(old, new, rtol, atol)
    return diff_frames(old, new, None if key is False else key, rtol, atol)


def _one_frame(given: Any) -> Any:
    if not isinstance(given, str):
        return given
    if (reference := Reference.parse(given)).last:
        raise UbunyeError(f"{reference} is a range. Give diff two single versions.")
    return _read(reference, exact_type=False)


def _read(reference: Reference, exact_type: bool) -> Any:
    if run := run_in_progress():
        return run.read(str(reference), reference, exact_type)
    context = current_context()
    found = read_versions(context.store, reference, None, exact_type, context.here)
    return [frame for _, frame in found] if reference.last else found[0][1]
