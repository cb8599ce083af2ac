"""Responses of httpx or httpx2: building one from a recording, and capturing a live one."""

import sys
from collections.abc import AsyncIterator, Callable, Iterator
from functools import cache
from types import ModuleType
from typing import Any

from ubunye_core.adapters.llm.messages import Answer


def replayed(request: Any, answer: Answer, ran_out: Callable[[], Exception]) -> Any:
    library = _library(request)
    headers = {"content-type": answer.media, "x-should-retry": "false"}
    stream = _with_bases(_ReplayStream, library)(answer, ran_out)
    return library.Response(answer.status, headers=headers, stream=stream, request=request)


class CapturedResponse:
    """A response's body, as far as its reader has taken it."""

    def __init__(self, response: Any) -> None:
        self._status, self._headers = response.status_code, response.headers
        self._library = _library(response)
        self.chunks: list[bytes] = []
        self.is_whole = self.is_broken = False
        self.is_open = not response.is_closed
        self.on_close: Callable[[], None] | None = None
        self._content: bytes | None = None if self.is_open else response.content
        if self.is_open:
            response.stream = _with_bases(_TeeStream, self._library)(response.stream, self)

    def answer(self) -> Answer | None:
        if self.is_broken:
            return None
        content = self._content
        if content is None:
            # Through the library, because what came over the wire may be compressed.
            coding = {"content-encoding": self._headers.get("content-encoding", "identity")}
            raw = b"".join(self.chunks)
            try:
                content = self._library.Response(200, headers=coding, content=raw).content
            except self._library.DecodingError:
                return None
        media = self._headers.get("content-type", "")
        return Answer.of(self._status, media, content, self.is_whole or self._content is not None)

    def close(self) -> None:
        self.is_open = False
        if self.on_close:
            self.on_close()


class _TeeStream:
    def __init__(self, stream: Any, captured: CapturedResponse) -> None:
        self._stream, self._captured = stream, captured

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)  # such as `elapsed`

    def __iter__(self) -> Iterator[bytes]:
        try:
            for chunk in self._stream:
                self._captured.chunks.append(chunk)
                yield chunk
        except Exception:
            self._captured.is_broken = True
            raise
        self._captured.is_whole = True

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for chunk in self._stream:
                self._captured.chunks.append(chunk)
                yield chunk
        except Exception:
            self._captured.is_broken = True
            raise
        self._captured.is_whole = True

    def close(self) -> None:
        self._stream.close()
        self._captured.close()

    async def aclose(self) -> None:
        await self._stream.aclose()
        self._captured.close()


class _ReplayStream:
    def __init__(self, answer: Answer, ran_out: Callable[[], Exception]) -> None:
        self._answer, self._ran_out = answer, ran_out

    def __iter__(self) -> Iterator[bytes]:
        yield from self._answer.chunks()
        if self._answer.cut_short:
            raise self._ran_out()

    async def __aiter__(self) -> AsyncIterator[bytes]:
        for chunk in self:
            yield chunk


def _library(message: object) -> ModuleType:
    return sys.modules[type(message).__module__.partition(".")[0]]


@cache
def _with_bases(stream: type, library: ModuleType) -> Any:
    """Add the library's base classes to a stream class, as it accepts no other streams."""
    return type(stream.__name__, (stream, library.SyncByteStream, library.AsyncByteStream), {})
