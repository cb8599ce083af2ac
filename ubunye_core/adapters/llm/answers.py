"""A task's recorded answers: a file for each distinct request, meant to be committed."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from ubunye_core.adapters.llm.messages import Answer, Request
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.redaction import HIDDEN, is_secret, redacted
from ubunye_core.store.atomic import write_atomically

# A short key, such as a local server's "none", is also an ordinary word.
_SHORTEST_KEY = 12


class Answers:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._stored: dict[str, list[Answer]] = {}
        self._new: dict[str, dict[int, Answer]] = defaultdict(dict)

    def stored(self, request: Request) -> list[Answer]:
        """Return the answers as they were when this run first read them. Raises UbunyeError."""
        if request.key not in self._stored:
            try:
                answers = json.loads(self._path(request).read_bytes())["answers"]
                self._stored[request.key] = list(map(Answer.model_validate, answers))
            except (FileNotFoundError, NotADirectoryError):
                self._stored[request.key] = []
            except (OSError, ValueError, LookupError, TypeError):
                raise UbunyeError(
                    f"The recorded answer {self._path(request).name} is unreadable. "
                    "Restore it, or delete it and record again."
                ) from None
        return self._stored[request.key]

    def save(self, request: Request, index: int, answer: Answer, keys: list[str]) -> None:
        """Write it at once, so that a paid answer outlives a run that fails. Raises OSError."""
        new = self._new[request.key]
        new[index] = answer
        answers = [*(new[n] for n in sorted(new)), *self.stored(request)[len(new) :]]
        document = {
            "request": {"route": redacted(request.route), "body": _redacted(request.body)},
            "answers": [one.to_dict() for one in answers],
        }
        text = json.dumps(document, indent=2, ensure_ascii=False) + "\n"
        for key in keys:
            text = text.replace(key, HIDDEN) if len(key) >= _SHORTEST_KEY else text
        # Half a surrogate pair comes out as JSON's own escape.
        write_atomically(self._path(request), text.encode(errors="backslashreplace"))

    def _path(self, request: Request) -> Path:
        return self.folder / f"{request.key[-24:]}.json"


def _redacted(value: Any, key: str = "") -> Any:
    """Hide secrets. A stored request is only for people to read: its key is already made."""
    if key in ("headers", "authentication") or (isinstance(value, str) and is_secret(key, value)):
        return HIDDEN
    if isinstance(value, dict):
        return {name: _redacted(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_redacted, value))
    return redacted(value) if isinstance(value, str) else value
