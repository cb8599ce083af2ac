"""Giving a process the same random numbers as its twin, wherever its code asks for no seed."""

import random
import sys
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType

from ubunye_core.runtime.patching import ImportHook

_SEED = 0


def _numpy(module: ModuleType) -> None:
    module.seed(_SEED)
    # `default_rng()` takes its entropy from here.
    vars(module.bit_generator)["randbits"] = random.Random(_SEED).getrandbits


_SEEDERS: dict[str, Callable[[ModuleType], object]] = {
    "random": lambda module: module.seed(_SEED),
    "numpy.random": _numpy,
    "polars": lambda module: module.set_random_seed(_SEED),
    "torch": lambda module: module.default_generator.manual_seed(_SEED),
}


def seed_generators() -> None:
    """Seed each library's global generator, now or as soon as the library is imported."""
    for name in _SEEDERS.keys() & sys.modules.keys():
        _seed(sys.modules[name])
    sys.meta_path.insert(0, ImportHook(_SEEDERS.__contains__, _seed))


def _seed(module: ModuleType) -> None:
    # A module of the user's may have the same name.
    with suppress(AttributeError):
        _SEEDERS[module.__name__](module)
