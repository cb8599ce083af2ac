from dataclasses import dataclass
from itertools import count
from pathlib import Path

import pytest

from ubunye_core.plugins.registry import adapter_of


@dataclass
class Kept:
    folder: Path
    layout: dict
    name: str = "x@HEAD"

    def open(self):
        return self.folder, self.layout


@pytest.fixture
def keep(tmp_path):
    numbers = count()

    def keep(value):
        (folder := tmp_path / f"kept{next(numbers)}").mkdir()
        (packed := adapter_of(value).pack(value)).write(folder)
        return Kept(folder, packed.layout)

    return keep


@pytest.fixture
def restored(keep):
    return lambda value: adapter_of(value).restore(keep(value), {}, True)


@pytest.fixture
def explained(keep):
    return lambda old, new, typed=(): adapter_of(new).explain(keep(old), keep(new), typed)
