"""The one spelling of a digest: SHA-256 over compact JSON."""

import hashlib
import json


def compact_json(value: object, *, ascii_only: bool = False) -> str:
    return json.dumps(value, separators=(",", ":"), sort_keys=True, ensure_ascii=ascii_only)


def digest(value: object, *, ascii_only: bool = False) -> str:
    text = compact_json(value, ascii_only=ascii_only).encode("utf-8", "surrogatepass")
    return "sha256:" + hashlib.sha256(text).hexdigest()
