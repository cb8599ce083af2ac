"""The snapshot of a walked value: its outline, and the value itself where that can be kept."""

import importlib
import json
import os
import pickle
import sys
import warnings
from pathlib import Path
from types import ModuleType
from typing import Any, BinaryIO

from ubunye_core.adapters.values.attributes import has_caches, runs_users_code, without_caches
from ubunye_core.adapters.values.classes import definer
from ubunye_core.adapters.values.outline import NUMBERS, write_outline
from ubunye_core.adapters.values.parts import UnmeasurableError
from ubunye_core.adapters.values.walk import Walk
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.plugins.values import NotKeptError
from ubunye_core.store.signing import TRUST_VARIABLE, is_signed, signature
from ubunye_core.store.snapshots.writing import check_size

_JSON, _SCALAR, _SPARSE, _PICKLE = "value.json", "scalar.npy", "sparse.npz", "value.pickle"
_WHY_NOT, _SIGNATURE = "not-kept.txt", "value.signature"
_JSON_TYPES = {dict, list, str, int, float, bool, type(None)}
# For more, JSON is much slower than a pickle.
_MOST_JSON_ITEMS = 50_000
_SAVED_SPARSE_FORMATS = ("csr", "csc", "coo", "bsr", "dia")


class OnlyDescribedError(NotKeptError, UbunyeError):
    """A snapshot has the outline of a value, and not the value."""


def is_bare_array(value: Any) -> bool:
    """Return whether a `.npy` file gives the value back."""
    np = sys.modules.get("numpy")
    is_array = np is not None and type(value) in (np.ndarray, np.memmap)
    return is_array and not value.dtype.hasobject and value.dtype.kind != "T"


def may_be_pickled(value: Any) -> bool:
    return not (is_bare_array(value) or type(value) in _JSON_TYPES - {dict, list})


def write(value: object, folder: Path) -> None:
    walk = Walk()
    try:
        walk.digests(value)
    except UnmeasurableError as error:
        raise NotKeptError(str(error)) from None
    # A bare array is kept once, as the numbers of its outline.
    write_outline(folder, walk, value, is_bare := is_bare_array(value))
    try:
        if walk.not_kept:
            raise NotKeptError(walk.not_kept)
        if not is_bare:
            _write_value(value, folder)
    except NotKeptError as error:
        (folder / _PICKLE).unlink(missing_ok=True)
        (folder / _WHY_NOT).write_text(str(error), "utf-8")


def read(folder: Path, name: str) -> Any:
    """Return the value. Raises UbunyeError, in which `name` says whose it is."""
    if (path := folder / _WHY_NOT).exists():
        why = path.read_text("utf-8")
        raise OnlyDescribedError(f"{name} can be compared, but not read back: {why}.")
    if (value := read_json(folder)) is not ...:
        return value
    if (path := folder / _PICKLE).exists():
        return _unpickled(path, name)
    if (path := folder / _SPARSE).exists():
        return importlib.import_module("scipy.sparse").load_npz(path)
    import numpy as np

    return np.load(path)[()] if (path := folder / _SCALAR).exists() else np.load(folder / NUMBERS)


def read_json(folder: Path) -> Any:
    """Return the value if it was kept as JSON, and else an ellipsis."""
    return json.loads(path.read_text()) if (path := folder / _JSON).exists() else ...


def _write_value(value: Any, folder: Path) -> None:
    library, np = type(value).__module__, sys.modules.get("numpy")
    if np and library == "numpy" and issubclass(type(value), np.number | np.bool_):
        np.save(folder / _SCALAR, value)
    elif (
        library.startswith("scipy.sparse.")
        and getattr(value, "format", "") in _SAVED_SPARSE_FORMATS
    ):
        sys.modules["scipy.sparse"].save_npz(folder / _SPARSE, value, compressed=False)
    elif (text := _as_json(value)) is not None:
        check_size(len(text))
        (folder / _JSON).write_text(text)
    else:
        with open(folder / _PICKLE, "wb") as file:
            _pickle(value, file)
        (folder / _SIGNATURE).write_text(signature((folder / _PICKLE).read_bytes()))


def _as_json(value: object) -> str | None:
    """Return JSON that reads back as the same value, if there is any."""
    level: list[Any] = [value]
    seen: set[int] = set()
    try:
        while level:
            if len(level) > _MOST_JSON_ITEMS or not set(map(type, level)) <= _JSON_TYPES:
                return None
            containers = [item for item in level if type(item) is dict or type(item) is list]
            expected, level = len(seen) + len(containers), []
            seen.update(map(id, containers))
            if len(seen) < expected:  # JSON would repeat what is shared
                return None
            for container in containers:
                if type(container) is dict and not set(map(type, container)) <= {str}:
                    return None
                level += container.values() if type(container) is dict else container
        return json.dumps(value)
    except (RecursionError, TypeError, ValueError):  # too deep, or too many digits
        return None


class _Limited:
    """A file that refuses to grow past the limit on snapshots."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file

    def write(self, data: Any) -> int:
        check_size(self._file.tell() + memoryview(data).nbytes)
        return self._file.write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        cls = type(value)
        if cls is ModuleType:
            return importlib.import_module, (value.__name__,)
        if runs_users_code(cls):
            raise NotKeptError(f"pickling it would run the code of {cls.__name__}")
        if not has_caches(cls) or definer(cls, "__reduce__"):
            return NotImplemented
        # The walk did not look into the caches, which may hold a secret.
        reduced = list(value.__reduce_ex__(5))
        if len(reduced) > 2 and type(reduced[2]) is dict:
            reduced[2] = without_caches(cls, reduced[2])
        return tuple(reduced)


def _pickle(value: object, file: BinaryIO) -> None:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            _Pickler(_Limited(file), 5).dump(value)
    except (NotKeptError, OSError):
        raise
    except Exception as error:
        raise NotKeptError(f"it cannot be pickled ({error_name(error)})") from None


def _unpickled(path: Path, name: str) -> Any:
    data, signed = path.read_bytes(), path.with_name(_SIGNATURE)
    is_trusted = os.environ.get(TRUST_VARIABLE) == "1"
    if not (is_trusted or (signed.exists() and is_signed(data, signed.read_text("latin-1")))):
        raise OnlyDescribedError(
            f"{name} is a pickle that your key has not signed, and loading it could run any code. "
            f"Run its task again, or set {TRUST_VARIABLE}=1 if you trust this store."
        )
    try:
        return pickle.loads(data)
    except Exception as error:
        raise UbunyeError(
            f"{name} cannot be unpickled ({error_name(error)}). "
            "Define its classes and functions first, with the libraries that made it."
        ) from error
