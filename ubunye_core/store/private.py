"""Code and parameters' values, which stay in the private folder."""

import ast
import hmac
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from pydantic import Field

from ubunye_core.model.digests import digest
from ubunye_core.model.receipt import PrivateDigests, Record, UnreadableError
from ubunye_core.store.atomic import write_atomically
from ubunye_core.store.root import prepare

_NUMBERS = (ast.Expression, ast.Constant, ast.UnaryOp, ast.USub, ast.List, ast.Set, ast.Load)


class _ParameterValue(Record):
    text: str


class Source(Record):
    """A task's code, exactly as it ran."""

    # What followed `%%ubunye_task`. None for a function or a block.
    line: str | None = None
    body: str = ""
    # The user's own functions that it reached, by name.
    functions: dict[str, str] = Field(default_factory=dict)

    @property
    def cell(self) -> str:
        return self.body if self.line is None else f"%%ubunye_task {self.line}\n{self.body}"

    @property
    def text(self) -> str:
        parts = [self.cell, *dict.fromkeys(self.functions.values())]
        return "\n\n".join(part.strip("\n") for part in parts if part) + "\n"

    @property
    def digest(self) -> str:
        return digest(self.to_dict())


class PrivateStore:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save_values(self, texts_by_digest: Mapping[str, str]) -> None:
        for value_digest, text in texts_by_digest.items():
            self._write_once(self._path("values", value_digest), _ParameterValue(text=text).to_json)

    def value(self, value_digest: str) -> str | None:
        """Return the text of the parameter with this digest, if this store recorded it."""
        try:
            return _ParameterValue.from_json(self._path("values", value_digest).read_bytes()).text
        except (OSError, UnreadableError):
            return None

    def number(self, value_digest: str) -> str | None:
        """Return that text if it has only numbers and booleans: a string may be data or secret."""
        text = self.value(value_digest)
        with suppress(SyntaxError, ValueError):
            parts = ast.walk(ast.parse(text or "", mode="eval"))
            if all(
                isinstance(part, _NUMBERS) and not isinstance(getattr(part, "value", 0), str)
                for part in parts
            ):
                return text
        return None

    def private_digests(self, digests: Mapping[str, str]) -> PrivateDigests:
        """Return the digests under this store's own key, made if need be. Raises OSError."""
        key = self._write_once(self.folder / "key", lambda: os.urandom(32)).read_bytes()

        def keyed(text: str) -> str:
            return hmac.new(key, text.encode(), "sha256").hexdigest()[:32]

        by_label = {label: keyed(digests[label]) for label in sorted(digests)}
        return PrivateDigests(key_id=keyed(""), digests=by_label)

    def save_source(self, source: Source) -> None:
        self._write_once(self._path("code", source.digest), source.to_json)

    def source(self, source_hash: str | None) -> Source | None:
        """Return the code with this digest, if it ran with this store."""
        try:
            found = Source.from_json(self._path("code", source_hash or "").read_bytes())
        except (OSError, UnreadableError):
            return None
        return found if found.digest == source_hash else None

    def _write_once(self, path: Path, content: Callable[[], bytes]) -> Path:
        if not path.exists():
            prepare(self.folder)
            write_atomically(path, content(), 0o600)
        return path

    def _path(self, kind: str, name: str) -> Path:
        # Hashed again, because a receipt's text must not choose a path.
        return self.folder / kind / digest(name)[-32:]
