"""The uploads of boto3 and fsspec, whose content is put in a stand-in."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, wraps
from inspect import signature
from typing import Any

from ubunye_core.runtime.patching import Call, wrap
from ubunye_core.runtime.stand_ins import server_in, target_at

from .bounds import Bounds, is_remote
from .calls import arguments_of
from .declared import WRITING_MODE
from .diverting import divert
from .stale import looked_at

# With these, whether the object is replaced depends on what is there.
_CONDITIONS = {"IfMatch", "IfNoneMatch", "WriteOffsetBytes"}
_FILE_OPTIONS = ("mode", "compression", "encoding", "errors", "newline")


def patch_transfers(module: Any, bounds: Bounds) -> None:
    """Patch the methods that would send a file in parts, from other threads."""

    def diverting(function: Any, copy: Callable[[Any, str], object]) -> Any:
        @wraps(function)
        def upload(*args: Any, **kwargs: Any) -> Any:
            bound = signature(function).bind(*args, **kwargs)
            client, source, bucket, key = bound.args[:4]
            if (stand_in := _stand_in(bounds, client, bucket, key)) is None:
                return function(*args, **kwargs)
            copy(source, stand_in)
            return None

        return upload

    module.upload_file = diverting(module.upload_file, shutil.copyfile)
    module.upload_fileobj = diverting(module.upload_fileobj, _save)


def patch_fsspec(module: Any, bounds: Bounds) -> None:
    """Patch `fsspec.open`, before it needs the package for a kind of bucket."""

    def opening(call: Call) -> AbstractContextManager[None]:
        arguments = arguments_of(call)
        url, mode = arguments.get("urlpath"), str(arguments.get("mode", "rb"))
        if isinstance(url, str) and is_remote(url) and target_at(url) and "*" not in url:
            if WRITING_MODE.search(mode):
                how = server_in(call.kwargs)
                stand_in = divert(bounds, url, "w" not in mode, how) or bounds.refuse(url)
            elif not (stand_in := looked_at(bounds, url) or ""):
                return nullcontext()
            call.args = [stand_in, *call.args[1:]]
            call.kwargs = {k: v for k, v in call.kwargs.items() if k in _FILE_OPTIONS}
        return nullcontext()

    wrap(module, "open", opening)


def divert_put(bounds: Bounds, call: Call, client: Any, given: dict[str, Any]) -> bool:
    """Answer a PutObject call in place of the server, if it can be diverted."""
    if _CONDITIONS & given.keys():
        return False
    if stand_in := _stand_in(bounds, client, given.get("Bucket"), given.get("Key")):
        _save(given.get("Body", b""), stand_in)
        call.answer({"ResponseMetadata": {"HTTPStatusCode": 200}})
    return bool(stand_in)


def _stand_in(bounds: Bounds, client: Any, bucket: object, key: object) -> str | None:
    server = client.meta.endpoint_url
    how = "" if server.endswith(".amazonaws.com") else server
    # A `?` would be taken for the start of a query, and a last slash marks a folder.
    is_plain = isinstance(key, str) and "?" not in key and not key.endswith("/")
    return divert(bounds, f"s3://{bucket}/{key}", how=how) if is_plain else None


def _save(body: Any, stand_in: str) -> None:
    with open(stand_in, "wb") as file:
        for part in iter(partial(body.read, 1 << 20), b"") if hasattr(body, "read") else [body]:
            if not part:
                break
            file.write(part.encode() if isinstance(part, str) else part)
