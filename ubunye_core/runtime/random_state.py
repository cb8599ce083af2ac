"""Noticing whether a run draws from a library's global generator before it seeds it."""

import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, suppress
from functools import wraps
from importlib import import_module
from operator import attrgetter
from typing import Any, NamedTuple

from ubunye_core.model.ambient import RANDOM_STATE
from ubunye_core.model.dependencies import Dependencies, Parameter
from ubunye_core.model.digests import digest
from ubunye_core.runtime.patching import set_attribute


def _numpy_state(generator: Any) -> object:
    state = generator.get_state(legacy=False)
    parts = state.pop("state") | state
    return {
        k: part.tobytes().hex() if hasattr(part, "tobytes") else part for k, part in parts.items()
    }


def _torch_state(generator: Any) -> object:
    state = generator.get_state()
    try:
        return state.numpy().tobytes().hex()
    except RuntimeError:  # it was built for another NumPy
        return bytes(state.tolist()).hex()


class GlobalGenerator(NamedTuple):
    library: str
    # These two are attributes of its module.
    instance: str
    # The native class, because every alias of the library's `seed` function ends in its method.
    cls: str
    seed_method: str
    # Returns JSON data.
    state_of: Callable[[Any], object]


# By module.
GENERATORS = {
    "random": GlobalGenerator("Python", "_inst", "_random.Random", "seed", lambda g: g.getstate()),
    "numpy.random": GlobalGenerator("NumPy", "mtrand._rand", "RandomState", "seed", _numpy_state),
    "torch": GlobalGenerator(
        "PyTorch", "default_generator", "_C.Generator", "manual_seed", _torch_state
    ),
}


def _member(module: str, dotted: str) -> Any:
    """Return None if the module is not imported, or is another one of that name."""
    with suppress(KeyError, AttributeError):
        return attrgetter(dotted)(sys.modules[module])
    return None


def _state(module: str) -> object:
    generator = GENERATORS[module]
    instance = _member(module, generator.instance)
    return None if instance is None else generator.state_of(instance)


def _label(module: str) -> str:
    return f"{RANDOM_STATE} ({GENERATORS[module].library})"


def saved_state(label: str) -> tuple[str, object]:
    """Return the digest of a generator's state now, and the state for `restore_state`."""
    module, instance = _named(label)
    state = instance.getstate() if module == "random" else instance.get_state()
    return digest(_state(module)), state


def restore_state(label: str, state: object, as_seed: bool) -> None:
    module, instance = _named(label)
    if as_seed:
        getattr(instance, GENERATORS[module].seed_method)(0)
    instance.setstate(state) if module == "random" else instance.set_state(state)


def _named(label: str) -> tuple[str, Any]:
    module = next(module for module in GENERATORS if _label(module) == label)
    # A cell that is skipped has not imported it, and NumPy does so only on first use.
    import_module(module)
    return module, _member(module, GENERATORS[module].instance)


class RandomUse:
    """What one run did with the global generators."""

    def __init__(self) -> None:
        # The state at the start, of each that the run has not seeded yet.
        self._at_start: dict[str, object] = {}
        self._drawn_from: dict[str, object] = {}
        self._seeded: set[str] = set()

    def start(self, module: str) -> None:
        if (state := _state(module)) is not None:
            self._at_start[module] = state

    def note_import(self, is_by_library: bool) -> None:
        """Leave out what libraries draw while they are imported, as Rich does for its ids.

        Only Python's generator is checked. It is the one they use, and imports come in thousands.
        """
        if (state := self._at_start.get("random")) and state != (now := _state("random")):
            if is_by_library:
                self._at_start["random"] = now
            else:
                self._settle("random")

    def before_seed(self, module: str) -> None:
        self._settle(module)
        self._seeded.add(module)

    def add_to(self, dependencies: Dependencies) -> None:
        for module in GENERATORS:
            self._settle(module)
        for module, state in self._drawn_from.copy().items():
            dependencies.parameters[_label(module)] = Parameter(digest(state), None)

    def labels_seeded(self) -> set[str]:
        return set(map(_label, self._seeded.copy()))

    def _settle(self, module: str) -> None:
        if (state := self._at_start.pop(module, None)) and state != _state(module):
            self._drawn_from[module] = state


def watch_seeding(module: str, uses: Callable[[], Iterable[RandomUse]], undo: ExitStack) -> None:
    """Tell `uses()` when the module's generator is about to be seeded, until `undo` is closed."""
    generator = GENERATORS[module]
    cls, instance = _member(module, generator.cls), _member(module, generator.instance)
    if not (original := getattr(cls, "__dict__", {}).get(generator.seed_method)):
        return

    @wraps(original)
    def seed(self: object, /, *args: Any, **kwargs: Any) -> Any:
        for use in uses() if self is instance else ():
            use.before_seed(module)
        return original(self, *args, **kwargs)

    undo.callback(set_attribute, cls, generator.seed_method, original)
    set_attribute(cls, generator.seed_method, seed)
