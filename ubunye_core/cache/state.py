"""A cell's variables as one pickle, which only names their tables, arrays and inputs."""

import importlib
import os
import pickle
import warnings
from collections.abc import Callable, Container, Mapping
from io import BytesIO, TextIOBase
from types import FunctionType, ModuleType
from typing import Any

from ubunye_core.cache.entries import NotCachedError
from ubunye_core.cache.sharing import Route, follow
from ubunye_core.model.errors import UbunyeError, error_name
from ubunye_core.model.limits import KEEP_MAX_MB, limit
from ubunye_core.model.receipt import Dataset
from ubunye_core.store import Store
from ubunye_core.store.snapshots.reading import read_snapshot

# Raises NotCachedError for an object that must not be saved.
Inspect = Callable[[object], None]


def dumps(
    values: Mapping[str, object],
    kept: Mapping[int, int],
    given: Mapping[int, Route],
    inspect: Inspect,
) -> bytes:
    """`kept` has the number of the output that each object is. Raises NotCachedError."""
    pickler = _Pickler(file := BytesIO(), kept, given, inspect)
    # One by one, to say which is at fault. The pickler remembers what they share.
    for name, value in values.items():
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                pickler.dump((name, value))
        except NotCachedError as error:
            raise NotCachedError(f"{name} {error}") from None
        except Exception as error:
            raise NotCachedError(f"{name} cannot be kept ({error_name(error)})") from None
        if file.tell() > limit(KEEP_MAX_MB) * 2**20:
            raise NotCachedError(f"{name} is over {KEEP_MAX_MB}")
    return file.getvalue()


def loads(data: bytes, tables: Mapping[int, Any], namespace: Mapping[str, Any]) -> dict[str, Any]:
    unpickler, found = _Unpickler(file := BytesIO(data), tables, namespace), {}
    while file.tell() < len(data):
        name, found[name] = unpickler.load()
    return found


def read_kept(store: Store, outputs: list[Dataset], numbers: Container[int]) -> dict[int, Any]:
    """Return the tables and arrays of these outputs. Raises NotCachedError."""
    try:
        return {
            number: read_snapshot(store, made.name, made, exact_type=True)
            for number, made in enumerate(outputs)
            if number in numbers
        }
    except UbunyeError:
        raise NotCachedError("its rows are no longer kept") from None


def _closed_file(path: str, is_text: bool) -> object:
    with open(path if os.path.isfile(path) else os.devnull, "r" if is_text else "rb") as file:
        return file


class _Pickler(pickle.Pickler):
    def __init__(
        self, file: BytesIO, kept: Mapping[int, int], given: Mapping[int, Route], inspect: Inspect
    ) -> None:
        super().__init__(file, 5)
        self._kept, self._given, self._inspect = kept, given, inspect

    def persistent_id(self, value: Any) -> object:
        if id(value) in self._given:
            return self._given[id(value)]
        if type(value) not in (str, int, float, tuple, bytes):
            self._inspect(value)
        return self._kept.get(id(value))

    def reducer_override(self, value: Any) -> Any:
        if type(value) is ModuleType:
            return importlib.import_module, (value.__name__,)
        # What `with open(...) as f` leaves behind.
        if (
            type(value).__module__ == "_io"
            and value.closed
            and isinstance(getattr(value, "name", 0), str)
        ):
            return _closed_file, (value.name, isinstance(value, TextIOBase))
        if type(value) is FunctionType and "<" in value.__qualname__:
            raise NotCachedError("holds a lambda or an inner function")
        return NotImplemented


class _Unpickler(pickle.Unpickler):
    def __init__(
        self, file: BytesIO, tables: Mapping[int, Any], namespace: Mapping[str, Any]
    ) -> None:
        super().__init__(file)
        self._tables, self._namespace = tables, namespace

    def persistent_load(self, pid: Any) -> Any:
        return self._tables[pid] if isinstance(pid, int) else follow(pid, self._namespace)
