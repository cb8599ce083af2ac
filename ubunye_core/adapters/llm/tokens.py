"""How many tokens a call used, or may use."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ubunye_core.adapters.llm.messages import Answer, Request

# Typical for English, and on the safe side for a limit.
_BYTES_IN_A_TOKEN, _FEWEST_BYTES_IN_A_TOKEN = 4, 3
_ENCODED_FILE, _BYTES_FOR_A_FILE = re.compile(r"data:|[\w+/]{1000}"), 6000
# Anthropic counts the cached parts of a prompt apart from the rest.
_INPUT = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_OUTPUT = ("completion_tokens", "output_tokens")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_ANSWERING = ("/chat/completions", "/completions", "/responses", "/messages")
_FREE = ("count_tokens", "input_tokens", "/files")
_JOBS = re.compile(r"/(batches|runs|fine_tuning/jobs|videos)$")
_TEXT_KEYS = ("content", "text", "arguments", "partial_json", "thinking", "delta")


class Tokens(NamedTuple):
    # The whole prompt, including the cached parts below.
    input: int
    output: int
    estimated: bool = False
    cache_read: int = 0
    cache_write: int = 0
    # The part of `cache_write` that is kept for an hour, which costs more.
    cache_write_1h: int = 0

    @classmethod
    def reported(cls, usage: dict[str, Any]) -> "Tokens | None":
        def count(*path: str) -> int | None:
            found: Any = usage
            for key in path:
                found = found.get(key) if isinstance(found, dict) else None
            return found if type(found) is int else None

        inputs, outputs = ([n for n in map(count, ns) if n is not None] for ns in (_INPUT, _OUTPUT))
        if not inputs:
            return None
        details = ("prompt_tokens_details", "input_tokens_details")
        reads = [count("cache_read_input_tokens"), *(count(d, "cached_tokens") for d in details)]
        writes = [count("cache_creation_input_tokens")]
        writes += [count(d, "cache_write_tokens") for d in details]
        return cls(
            # A gateway may give one count under both names.
            count("prompt_tokens") or sum(inputs),
            max(outputs, default=0),
            cache_read=max(n or 0 for n in reads),
            cache_write=max(n or 0 for n in writes),
            cache_write_1h=count("cache_creation", "ephemeral_1h_input_tokens") or 0,
        )


class Work(NamedTuple):
    """One answer that a model has written, and is paid for."""

    id: str | None
    model: str | None
    tokens: Tokens
    is_batched: bool = False


def work_in(request: Request, answer: Answer) -> list[Work]:
    """Return the billed work in an answer. Background work counts when it is fetched."""
    documents = answer.documents()
    if not request.is_post:
        return list(filter(None, map(_fetched, documents)))
    nested = (p for d in documents for p in (d, d.get("message"), d.get("response")))
    parts = [part for part in nested if isinstance(part, dict)]
    usage: dict[str, Any] = {}
    for part in parts:
        if isinstance(counts := part.get("usage"), dict):
            usage |= {name: count for name, count in counts.items() if count is not None}
    reported = Tokens.reported(usage)
    if reported and not answer.cut_short:
        return [Work(next((p["id"] for p in parts if "id" in p), None), request.model, reported)]
    if not _writes_text(request) or is_deferred(request):
        return []
    # The server gave no count, so the length of the text stands in.
    written = sum(len(text.encode(errors="replace")) for text in _texts(documents, _TEXT_KEYS))
    read = reported or Tokens(_bytes(request) // _BYTES_IN_A_TOKEN, 0)
    output = -(-written // _BYTES_IN_A_TOKEN)
    return [Work(None, request.model, read._replace(output=output, estimated=True))]


def _fetched(document: dict[str, Any]) -> Work | None:
    """Return the work in a retrieved response, or in one line of a batch's results."""
    is_batched, found = "custom_id" in document, document
    for key in ("result", "message", "response", "body"):
        found = found[key] if isinstance(found.get(key), dict) else found
    usage = found.get("usage")
    # A batch's own summary repeats what its results say.
    if not isinstance(usage, dict) or found.get("object") == "batch":
        return None
    tokens = Tokens.reported(usage)
    return tokens and Work(found.get("id"), found.get("model"), tokens, is_batched)


def at_most(request: Request, usual_output: int) -> Tokens:
    """Return the most tokens that a request may use; `usual_output` if it sets no limit."""
    limits = [limit for name in _LIMITS if type(limit := request.option(name)) is int]
    each = max(limits, default=usual_output) if _writes_text(request) else 0
    choices = n if type(n := request.option("n")) is int else 1
    prompt = _bytes(request) // _FEWEST_BYTES_IN_A_TOKEN + 1
    cached = prompt if '"cache_control"' in json.dumps(request.body) else 0
    cached_1h = cached if "1h" in _texts(request.body, ("ttl",)) else 0
    return Tokens(prompt, each * choices, True, cache_write=cached, cache_write_1h=cached_1h)


def is_deferred(request: Request) -> bool:
    """Return whether work goes on after the answer, so that its cost is known too late."""
    is_job = request.is_post and _JOBS.search(request.endpoint)
    return request.option("background") is True or bool(is_job)


def is_free(request: Request) -> bool:
    return not request.is_post or request.endpoint.endswith(_FREE)


def _writes_text(request: Request) -> bool:
    return request.is_post and request.endpoint.endswith(_ANSWERING)


def _bytes(request: Request) -> int:
    return sum(
        _BYTES_FOR_A_FILE if _ENCODED_FILE.match(text) else len(text.encode(errors="replace"))
        for text in _texts(request.body)
    )


def _texts(value: Any, keys: tuple[str, ...] | None = None, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _texts(item, keys, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, keys, key)
    elif isinstance(value, str) and (keys is None or key in keys):
        yield value
