"""The part of the store that may hold users' values: readable only by them, ignored by git."""

from collections.abc import Mapping
from pathlib import Path

from ubunye_core.digests import digest
from ubunye_core.receipt import Record, UnreadableError
from ubunye_core.store.atomic import write_atomically


class _ParameterValue(Record):
    text: str


class PrivateStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def save_values(self, texts_by_digest: Mapping[str, str]) -> None:
        for value_digest, text in texts_by_digest.items():
            if not (path := self._value_path(value_digest)).exists():
                self._prepare()
                write_atomically(path, _ParameterValue(text=text).to_json(), 0o600)

    def value(self, value_digest: str) -> str | None:
        """How the parameter with this digest is written, if it was recorded in this store."""
        try:
            return _ParameterValue.from_json(self._value_path(value_digest).read_bytes()).text
        except (OSError, UnreadableError):
            return None

    def _prepare(self) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (ignore := self._folder / ".gitignore").exists():
            write_atomically(ignore, b"*\n", 0o600)

    def _value_path(self, value_digest: str) -> Path:
        # Hashed again, because a receipt's text must not choose a path.
        return self._folder / "values" / digest(value_digest)[-32:]
