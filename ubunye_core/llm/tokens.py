"""How many tokens a call used, or may use."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ubunye_core.llm.messages import Answer, Request

# Typical for English, and on the safe side for a limit.
_BYTES_IN_A_TOKEN, _FEWEST_BYTES_IN_A_TOKEN = 4, 3
_ENCODED_FILE, _BYTES_FOR_A_FILE = re.compile(r"data:|[\w+/]{1000}"), 6000
# Anthropic counts the cached parts of a prompt apart from the rest.
_INPUT = ("prompt_tokens", "input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_OUTPUT = ("completion_tokens", "output_tokens")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_ANSWERING = ("/chat/completions", "/completions", "/responses", "/messages")
_TEXT_KEYS = ("content", "text", "arguments", "partial_json", "thinking", "delta")


class Tokens(NamedTuple):
    input: int
    output: int
    estimated: bool = False


def used(request: Request, answer: Answer) -> Tokens | None:
    """As the server says; from the length of the text, where it does not."""
    documents = answer.documents()
    usage: dict[str, int] = {}
    for document in documents:
        for part in (document, document.get("message"), document.get("response")):
            if isinstance(part, dict) and isinstance(counts := part.get("usage"), dict):
                usage |= {name: n for name, n in counts.items() if type(n) is int}
    inputs, outputs = ([usage[n] for n in names if n in usage] for names in (_INPUT, _OUTPUT))
    # A gateway may give both spellings of one count.
    given = usage.get("prompt_tokens", sum(inputs))
    if inputs and not answer.cut_short:
        return Tokens(given, max(outputs, default=0))
    if not _writes_text(request):
        return None
    written = sum(len(text.encode(errors="replace")) for text in _texts(documents, _TEXT_KEYS))
    read = given if inputs else _bytes(request) // _BYTES_IN_A_TOKEN
    return Tokens(read, -(-written // _BYTES_IN_A_TOKEN), estimated=True)


def at_most(request: Request, usual_output: int) -> Tokens:
    """`usual_output` stands in where the request sets no limit on its answer."""
    limits = [limit for name in _LIMITS if type(limit := request.option(name)) is int]
    each = max(limits, default=usual_output) if _writes_text(request) else 0
    choices = n if type(n := request.option("n")) is int else 1
    return Tokens(_bytes(request) // _FEWEST_BYTES_IN_A_TOKEN + 1, each * choices, estimated=True)


def is_free(request: Request) -> bool:
    path = request.route.partition("?")[0]
    return not path.startswith("POST") or path.endswith(("count_tokens", "input_tokens", "/files"))


def _writes_text(request: Request) -> bool:
    path = request.route.partition("?")[0]
    return path.startswith("POST") and path.endswith(_ANSWERING)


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
