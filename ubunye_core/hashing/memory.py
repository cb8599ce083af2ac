"""Remembering what a pass over some bytes gave, by their checksums.

Nothing is taken on trust: to recall a result, every byte is read again. A result is found by
content alone, so no frame is referred to, and a copy of a frame is known as well as the frame.
"""

import threading
from collections.abc import Generator, Hashable, Sequence
from contextlib import closing
from typing import Generic, TypeVar

_T = TypeVar("_T")

MOST_RESULTS = 128


class Memory(Generic[_T]):
    """Results by a shape, and the checksum of each chunk of rows. The least used are forgotten."""

    def __init__(self) -> None:
        self._results: dict[tuple[Hashable, tuple[int, ...]], _T] = {}
        self._lock = threading.Lock()

    def remember(self, shape: Hashable, checksums: Sequence[int], result: _T) -> None:
        with self._lock:
            self._results.pop(key := (shape, tuple(checksums)), None)
            self._results[key] = result
            if len(self._results) > MOST_RESULTS:
                del self._results[next(iter(self._results))]

    def recall(self, shape: Hashable, checksums: Generator[int, None, None]) -> _T | None:
        """Return the result with these checksums. They are drawn only while one may still match.

        The shape must settle how many there are.
        """
        with self._lock:
            left = [(known, found) for (of, known), found in self._results.items() if of == shape]
        with closing(checksums):
            for number, checksum in enumerate(checksums if left else ()):
                if not (left := [one for one in left if one[0][number] == checksum]):
                    break
        for known, found in left:
            self.remember(shape, known, found)
            return found
        return None

    def forget(self) -> None:
        with self._lock:
            self._results.clear()
