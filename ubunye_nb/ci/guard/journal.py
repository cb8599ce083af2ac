"""The file in which a run's processes tell the gate what they tried to do."""

import json
from typing import Literal, NamedTuple

Kind = Literal["started", "write", "host", "program", "import", "read", "model", "stale"]


class Note(NamedTuple):
    kind: Kind
    # The path, the host or the program.
    subject: str
    # For a host, what was tried, as in "send a POST request to". For a stale read, any program.
    attempt: str


class Journal:
    def __init__(self, path: str) -> None:
        self._path = path
        # A file may be opened thousands of times.
        self._read: set[str] = set()

    def note(self, kind: Kind, subject: str = "", attempt: str = "") -> None:
        if kind == "read":
            if subject in self._read:
                return
            self._read.add(subject)
        with open(self._path, "a", encoding="utf-8") as file:
            file.write(json.dumps(Note(kind, subject, attempt)) + "\n")

    def take(self) -> list[Note]:
        """Return the distinct notes of every process, and empty the file."""
        with open(self._path, "r+b") as file:
            rows = file.read().splitlines()
            file.truncate(0)
        return [Note(*json.loads(row)) for row in dict.fromkeys(rows)]
