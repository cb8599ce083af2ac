"""A trained model, as a receipt has it."""

import hashlib
import math
import os
import sys
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from ubunye_core.model.digests import content_tag, digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.receipt import ModelRun
from ubunye_core.model.redaction import HIDDEN, is_secret, redacted
from ubunye_core.progress import working

_MOST_ITEMS, _LONGEST_TEXT, _DEEPEST = 100, 200, 4


def model_run(
    name: str,
    params: Mapping[str, Any],
    metrics: Mapping[str, Any],
    artifact: object,
    location: Callable[[str], str],
) -> ModelRun:
    """Return the record of what `log_model` was given. Raises UbunyeError."""
    if not (isinstance(name, str) and isinstance(params, Mapping) and isinstance(metrics, Mapping)):
        raise UbunyeError(
            'log_model takes a name and dicts, as in log_model("churn", metrics={"auc": 0.9}).'
        )
    path = os.fspath(artifact) if isinstance(artifact, str | os.PathLike) else None
    # Only if the user's code has imported it: there is no active run otherwise.
    active = sys.modules["mlflow"].active_run() if "mlflow" in sys.modules else None
    return ModelRun(
        name=name,
        params={str(key): _plain(str(key), value) for key, value in params.items()},
        metrics={str(key): _metric(str(key), value) for key, value in metrics.items()},
        artifact=path and location(path),
        artifact_hash=_artifact_hash(path or artifact),
        mlflow_run_id=active and active.info.run_id,
    )


def _metric(name: str, value: Any) -> float | None:
    try:
        number = math.nan if value is None else float(value)
    except (TypeError, ValueError):
        raise UbunyeError(
            f"The metric {name} is a {type(value).__name__}, and not one number. "
            "Log each number under a name of its own."
        ) from None
    return number if math.isfinite(number) else None


def _plain(name: str, value: Any, depth: int = 0) -> JsonValue:
    """Return it as JSON. An object gives only its type: its text may hold an address or rows."""
    if value is None or isinstance(value, bool):
        return value
    if is_secret(name, value):
        return HIDDEN
    if type(value).__module__ == "numpy" and getattr(value, "ndim", None) == 0:
        return _plain(name, value.item(), depth)
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return redacted(value) if len(value) <= _LONGEST_TEXT else digest(redacted(value))
    if isinstance(value, list | tuple | dict) and len(value) <= _MOST_ITEMS and depth < _DEEPEST:
        if isinstance(value, dict):
            return {str(key): _plain(str(key), item, depth + 1) for key, item in value.items()}
        return [_plain("", item, depth + 1) for item in value]
    return f"<{type(value).__name__}>"


def _artifact_hash(artifact: object) -> str | None:
    if artifact is None:
        return None
    if isinstance(artifact, bytes):
        return f"sha256:{hashlib.sha256(artifact).hexdigest()}"
    if not isinstance(artifact, str):
        raise UbunyeError(
            f"The artifact is a {type(artifact).__name__}. Save the model, and give its path."
        )
    path = Path(artifact).expanduser()
    try:
        with working(f"hash {path.name}"):
            if not path.is_dir():
                return _file_hash(path)
            files = (file for file in path.rglob("*") if file.is_file())
            return digest(sorted((f.relative_to(path).as_posix(), _file_hash(f)) for f in files))
    except OSError as error:
        raise UbunyeError(
            f"The artifact {artifact} cannot be read ({error.strerror}). "
            "Save the model to a local file or folder first."
        ) from None


def _file_hash(path: Path) -> str:
    return f"sha256:{content_tag(path, hashlib.sha256)}"
