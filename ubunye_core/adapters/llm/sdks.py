"""Hooks in the openai and anthropic SDKs, which are built alike.

A client's `request` is one call, with all its retries. Each attempt goes through the `send` of the
client's HTTP client, where the bytes are. So the SDK still parses, streams and raises as it does.
"""

import inspect
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from ubunye_core.adapters.llm.ledger import Call, Ledger
from ubunye_core.adapters.llm.messages import Request
from ubunye_core.adapters.llm.wire import CapturedResponse, replayed
from ubunye_core.model.errors import UbunyeError
from ubunye_core.runtime import patching
from ubunye_core.runtime.run import run_in_progress

_KEY_ATTRIBUTES = ("api_key", "auth_token", "admin_api_key")

_lock = threading.Lock()
_users: Counter[Any] = Counter()
_own_sends: dict[Any, Any] = {}
_attempts: ContextVar["_Attempts | None"] = ContextVar("ubunye_model_call", default=None)


class _Refusal(BaseException):
    """Takes an error past the SDK, which would retry an ordinary one as a broken connection."""


@contextmanager
def model_call(backend: str, call: patching.Call) -> Iterator[None]:
    """Surround a client's `request(cast_to, options)`."""
    if (run := run_in_progress()) is None:
        yield
        return
    client, options = call.args[0], call.kwargs.get("options") or call.args[2]
    attempts = _Attempts(client, backend, options, run.listener(Ledger))
    token = _attempts.set(attempts)
    try:
        with _sending_through(client._client):
            yield
    except _Refusal as refusal:
        raise refusal.args[0].with_traceback(None) from None
    finally:
        _attempts.reset(token)
        attempts.end()


class _Attempts:
    def __init__(self, client: Any, backend: str, options: Any, ledger: Ledger) -> None:
        self._client, self._backend, self._ledger = client, backend, ledger
        self._path = str(options.url).partition("?")[0]
        # By the request's key: middleware may try another model.
        self._calls: dict[str, Call] = {}
        self._responses: dict[Call, CapturedResponse] = {}

    def is_for(self, http: Any, request: Any) -> bool:
        """Return whether it is the call's own request, and not one that fetches a secret token."""
        last = self._path.rstrip("/").rpartition("/")[2]
        is_sdks = "x-stainless-lang" in request.headers or request.url.path.endswith(last)
        return http is self._client._client and is_sdks

    def begin(self, request: Any) -> tuple[Call, Any]:
        """Return the call that this attempt belongs to, and its response if it is replayed."""
        # A POST's query has only settings of the address, such as Azure's api-version.
        query = f"?{request.url.query.decode()}" if request.method == "GET" else ""
        parsed = Request.of(
            self._backend,
            f"{request.method} {self._path}{query}".rstrip("?"),
            str(self._client.base_url),
            request.url.path,
            request.headers.get("content-type", ""),
            request.content,
        )
        if parsed.key not in self._calls:
            keys = [getattr(self._client, name, None) for name in _KEY_ATTRIBUTES]
            try:
                call = self._ledger.begin(parsed, [key for key in keys if isinstance(key, str)])
            except UbunyeError as error:
                raise _Refusal(error) from None
            self._calls[parsed.key] = call
        call = self._calls[parsed.key]
        self._responses.pop(call, None)
        return call, call.replay and replayed(request, call.replay, self._ledger.ran_out)

    def capture(self, call: Call, response: Any) -> Any:
        self._responses[call] = CapturedResponse(response)
        return response

    def end(self) -> None:
        for call in self._calls.values():
            settle = partial(self._settle, call)
            if (response := self._responses.get(call)) and response.is_open:
                response.on_close = self._ledger.unfinished[call] = settle
            else:
                settle()

    def _settle(self, call: Call) -> None:
        response = self._responses.get(call)
        self._ledger.settle(call, response.answer() if response else call.replay)


@contextmanager
def _sending_through(http: Any) -> Iterator[None]:
    """Route the HTTP client's `send` through us, for as long as any call uses it."""
    with _lock:
        if not _users[http]:
            _own_sends[http] = vars(http).get("send")
            is_async = inspect.iscoroutinefunction(type(http).send)
            http.send = partial(_asend if is_async else _send, http, http.send)
        _users[http] += 1
    try:
        yield
    finally:
        with _lock:
            _users[http] -= 1
            if not _users[http]:
                del _users[http], http.send
                if own := _own_sends.pop(http):
                    http.send = own


def _send(http: Any, send: Any, request: Any, *, stream: bool = False, **others: Any) -> Any:
    attempts = _attempts.get()
    if not (attempts and attempts.is_for(http, request)):
        return send(request, stream=stream, **others)
    request.read()
    call, response = attempts.begin(request)
    if response is None:
        return attempts.capture(call, send(request, stream=stream, **others))
    if not stream:
        response.read()
    return response


async def _asend(http: Any, send: Any, request: Any, *, stream: bool = False, **others: Any) -> Any:
    attempts = _attempts.get()
    if not (attempts and attempts.is_for(http, request)):
        return await send(request, stream=stream, **others)
    await request.aread()
    call, response = attempts.begin(request)
    if response is None:
        return attempts.capture(call, await send(request, stream=stream, **others))
    if not stream:
        await response.aread()
    return response
