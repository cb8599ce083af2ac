"""Digests, which are all SHA-256 over compact JSON, and a quicker checksum for files."""

import hashlib
import json
from os import PathLike
from typing import Any

from xxhash import xxh3_128


def compact_json(value: object, *, ascii_only: bool = False) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=ascii_only)


def digest(value: object, *, ascii_only: bool = False) -> str:
    text = compact_json(value, ascii_only=ascii_only).encode("utf-8", "surrogatepass")
    return "sha256:" + hashlib.sha256(text).hexdigest()


def content_tag(path: str | PathLike[str], algorithm: Any = xxh3_128) -> str:
    tag = algorithm()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            tag.update(block)
    return str(tag.hexdigest())
