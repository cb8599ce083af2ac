"""The names that receipts have only as pseudonyms. They are values of the data, so are private."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ubunye_core.model.pseudonyms import name_key, revealed
from ubunye_core.store.atomic import append_line
from ubunye_core.store.root import prepare


class RealNames:
    def __init__(self, private: Path) -> None:
        self._path = private / "names"
        self._by_key: dict[str, str] = {}
        self._size_read = 0

    def add(self, names: Iterable[str], on_disk: bool) -> None:
        """Remember the names, and save them if `on_disk`. After an OSError they stay in memory."""
        self._refresh()
        new = {key: name for name in names if (key := name_key(name)) not in self._by_key}
        self._by_key |= new
        if new and on_disk:
            prepare(self._path.parent)
            append_line(self._path, json.dumps(list(new.values())).encode())

    def among(self, names: Iterable[str]) -> set[str]:
        """Return those of the names that some receipt of this store has a pseudonym for."""
        self._refresh()
        return set(self._by_key.values()).intersection(names)

    def reveal(self, text: str) -> str:
        """Return the text with the real name in place of each pseudonym that is known here."""
        return revealed(text, self._name_of)

    def _name_of(self, key: str) -> str | None:
        if key not in self._by_key:
            self._refresh()
        return self._by_key.get(key)

    def _refresh(self) -> None:
        with suppress(OSError):
            if self._path.stat().st_size == self._size_read:
                return
            data = self._path.read_bytes()
            self._size_read = len(data)
            for row in data.splitlines():
                with suppress(ValueError, TypeError):
                    self._by_key |= {name_key(name): name for name in json.loads(row)}
