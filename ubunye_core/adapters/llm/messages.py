"""A request to a model and its answer, as they are stored: no host, no header and no key."""

import hashlib
import json
import re
from base64 import b64decode, b64encode
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote

import pydantic
from pydantic import JsonValue

from ubunye_core.model.digests import digest
from ubunye_core.model.redaction import redacted

_EVENT_STREAM, _JSON = "text/event-stream", "application/json"
_LAST_EVENT = re.compile(r"\[DONE\]$|^event: ?(message_stop|response\.(completed|incomplete))")
_MODEL_IN_PATH = re.compile(r"/model/(.+)/[\w-]+$|/models/([^/]+):\w+$|/deployments/([^/]+)/")
# Bedrock streams binary frames, each with one event in base64.
_BEDROCK_EVENT = re.compile(rb'"bytes": ?"([\w+/=]+)"')
_MODEL_FIELD = re.compile(rb'name="model"\r\n\r\n([^\r]{1,200})\r\n')


@dataclass(frozen=True)
class Request:
    # The SDK that made it.
    backend: str
    # The method and path, such as "POST /chat/completions".
    route: str
    body: Any
    # Not part of the key, so that a replay needs no address.
    base_url: str

    @classmethod
    def of(
        cls, backend: str, route: str, base_url: str, path: str, media: str, content: bytes
    ) -> "Request":
        """Parse a request. Bedrock, Vertex and Azure name the model in `path`, its real path."""
        if media.startswith(_JSON) and content:
            body = json.loads(content)
            if (found := _MODEL_IN_PATH.search(path)) and isinstance(body, dict):
                named = unquote(found[1] or found[2] or found[3])
                # An Azure deployment answers as its own model, whichever the body asks for.
                if body.setdefault("model", named) != named:
                    body["deployment"] = named
                if "stream" in path.rpartition("/")[2]:
                    body["stream"] = True
            return cls(backend, route, body, base_url)
        if boundary := media.partition("boundary=")[2].strip('"'):
            content = content.replace(boundary.encode(), b"")  # it is random
        model = _MODEL_FIELD.search(content)
        upload = {
            "model": model and model[1].decode(errors="replace"),
            "sha256": hashlib.sha256(content).hexdigest(),
        }
        return cls(backend, route, upload if content else None, base_url)

    @cached_property
    def key(self) -> str:
        return digest([self.backend, self.route, json.dumps(self.body, sort_keys=True)])

    @property
    def endpoint(self) -> str:
        return self.route.partition("?")[0]

    @property
    def is_post(self) -> bool:
        return self.route.startswith("POST")

    @property
    def model(self) -> str | None:
        model = self.option("model")
        return redacted(model) if isinstance(model, str) else None

    def option(self, name: str) -> Any:
        return self.body.get(name) if isinstance(self.body, dict) else None


class Answer(pydantic.BaseModel):
    """A model's response. Exactly one of `body`, `events` and `base64` holds its content."""

    model_config = pydantic.ConfigDict(frozen=True, defer_build=True)

    status: int = 200
    body: JsonValue = None
    events: list[str] | None = None
    base64: str | None = None
    media_type: str | None = None
    # The task stopped reading here, so the rest is not known.
    cut_short: bool = False

    @classmethod
    def of(cls, status: int, media: str, content: bytes, is_whole: bool) -> "Answer":
        if media.startswith(_EVENT_STREAM):
            *events, rest = re.split(r"\r?\n\r?\n", content.decode(errors="replace"))
            events += [rest] if rest.strip() and is_whole else []
            has_ended = is_whole or bool(events and _LAST_EVENT.search(events[-1]))
            return cls(status=status, events=events, cut_short=not has_ended)
        if "json" in media:
            with suppress(ValueError):
                return cls(status=status, body=json.loads(content))
        encoded = b64encode(content).decode()
        return cls(status=status, base64=encoded, media_type=media, cut_short=not is_whole)

    @property
    def media(self) -> str:
        return self.media_type or (_JSON if self.events is None else _EVENT_STREAM)

    def chunks(self) -> list[bytes]:
        if self.events is not None:
            return [f"{event}\n\n".encode() for event in self.events]
        return [json.dumps(self.body).encode() if self.base64 is None else b64decode(self.base64)]

    def documents(self) -> list[dict[str, Any]]:
        """Return the JSON objects in the body, or in each of its events or lines."""
        found: list[Any] = [self.body]
        texts: list[str | bytes] = [
            "\n".join(re.findall(r"(?m)^data: ?(.*)", event)) for event in self.events or ()
        ]
        content = b64decode(self.base64 or "")
        if "eventstream" in self.media:
            texts += map(b64decode, _BEDROCK_EVENT.findall(content))
        elif content.startswith(b"{"):
            texts += content.splitlines()
        for text in texts:
            with suppress(ValueError):
                found.append(json.loads(text))
        return [document for document in found if isinstance(document, dict)]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)
