"""Hearing of a module as soon as it has been imported."""

import sys
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@contextmanager
def on_import(names: Container[str], loaded: Callable[[str], None]) -> Iterator[None]:
    class Loader:
        def __init__(self, inner: Any) -> None:
            self._inner = inner

        def __getattr__(self, name: str) -> Any:
            return getattr(self._inner, name)

        def exec_module(self, module: ModuleType) -> None:
            assert module.__spec__
            module.__loader__ = module.__spec__.loader = self._inner
            self._inner.exec_module(module)
            if Finder in sys.meta_path:
                loaded(module.__name__)

    class Finder:
        @staticmethod
        def find_spec(
            name: str, path: Sequence[str] | None, target: ModuleType | None = None
        ) -> ModuleSpec | None:
            # The other finders are asked, because one of them may be the gate's guard.
            others = sys.meta_path[sys.meta_path.index(Finder) + 1 :] if name in names else ()
            found = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
            if (spec := next(filter(None, found), None)) and spec.loader:
                spec.loader = Loader(spec.loader)  # type: ignore[assignment]
            return spec

    sys.meta_path.insert(0, Finder)
    try:
        yield
    finally:
        sys.meta_path.remove(Finder)
