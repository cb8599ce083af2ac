"""Where `gate --notebook` keeps the writes that it diverts, and its list of them.

A stand-in is the file in the scratch folder that is written in place of a target outside it.
The gate's guard takes a copy of this file, so it may import only the standard library.
"""

import json
import os
import re
import sys
from functools import lru_cache
from typing import Any, Literal, NamedTuple

FOLDER_VARIABLE = "UBUNYE_GATE_STAND_INS"
# Empty unless this process is under a gate that diverts writes.
FOLDER = os.environ.get(FOLDER_VARIABLE, "")
# Audit events. The recorder asks the guard for a stand-in, or to leave out a write to a table, and
# the guard asks the recorder to record a stand-in. An answer is appended to the last argument.
STAND_IN_EVENT, TABLE_EVENT, OFFER_EVENT = "ubunye.stand_in", "ubunye.table", "ubunye.offer"

# The spellings of each kind of bucket's scheme.
_SCHEMES = {"s3": "s3[an]?", "gs": "gc?s", "abfs": "abfss?|az|wasbs?"}
_BUCKET_URL = re.compile(r"(?i)(\w+)://(?:[^@/:]*:[^@]*@)?([^/?:]+(?:/[^?]*)?)(?:\?.*)?")
_OTHER_URL = re.compile(r"[A-Za-z][\w+.-]+:(/|\w*:)")
# The folder for each kind of target, and what such a target starts with.
_PREFIXES = {"file": "/", "home": "~/", **{scheme: f"{scheme}://" for scheme in _SCHEMES}}
# The options that say which account or server a URL is on.
_SERVER_OPTION = re.compile(r"(?i)(\w+_)?(endpoint(_url|_override)?|account_name)")
_LIST = f"{FOLDER}/list"
# The guard replaces these with its own, which look at the list.
_access, _stat, _open = os.access, os.stat, open


class Diverted(NamedTuple):
    kind: Literal["file", "empty", "table"]
    # A path, a URL, or the file or the URL of a database.
    target: str
    table: str = ""


def target_at(path: str) -> str | None:
    """Return the one spelling of a path or a bucket's URL, without credentials."""
    if os.name != "posix" or "\0" in path:
        return None
    if url := _BUCKET_URL.fullmatch(path):
        kinds = (kind for kind, spelt in _SCHEMES.items() if re.fullmatch(spelt, url[1].lower()))
        rest = url[2].rstrip("/")
        # To a bucket, `..` is a name like any other.
        is_plain = not {"", ".", ".."}.intersection(rest.split("/"))
        if kind := next(kinds, None):
            return f"{kind}://{rest}" if is_plain else None
    if _OTHER_URL.match(path := re.sub("^file:(//)?", "", path)):
        return None
    real, home = os.path.realpath(os.path.expanduser(path)), f"{os.path.dirname(FOLDER)}/home"
    return f"~{real[len(home) :]}" if f"{real}/".startswith(f"{home}/") else real


def stand_in_for(target: str) -> str:
    kind = next(kind for kind, start in _PREFIXES.items() if f"{target}/".startswith(start))
    return os.path.normpath(f"{FOLDER}/{kind}/{target[len(_PREFIXES[kind]) :]}")


def target_of(path: str) -> str | None:
    """Return what the path stands in for, or None if it is no stand-in."""
    if not (FOLDER and path.startswith(f"{FOLDER}/")):
        return None
    kind, _, rest = path[len(FOLDER) + 1 :].partition("/")
    return _PREFIXES[kind] + rest if kind in _PREFIXES else None


def written_for(path: str) -> str | None:
    """Return the stand-in of a file that has been diverted."""
    target = target_at(path) if has_diverted() else None
    return stand_in_for(target) if target and os.path.isfile(stand_in_for(target)) else None


def server_in(options: object) -> str:
    """Return the account or the server that a call's `storage_options` name, if any."""
    items = sorted(options.items(), key=str) if isinstance(options, dict) else []
    found = (str(v) if v and _SERVER_OPTION.fullmatch(str(k)) else server_in(v) for k, v in items)
    return " ".join(filter(None, found))


def redirect(args: list[Any], kwargs: dict[str, Any], file: object, stand_in: object) -> None:
    """Put the stand-in among a call's arguments, and drop those that only a bucket takes."""
    args[:] = [stand_in if value is file else value for value in args]
    kwargs.update({name: stand_in for name, value in kwargs.items() if value is file})
    for name in ("storage_options", "credential_provider"):
        kwargs.pop(name, None)


def ask(event: str, *question: object) -> str | None:
    answers: list[str] = []
    if FOLDER:
        sys.audit(event, *question, answers)
    return answers[0] if answers else None


def note(write: Diverted) -> None:
    """Add to the list, which every process of one side of the gate shares."""
    os.makedirs(FOLDER, exist_ok=True)
    if write not in diverted():
        with _open(_LIST, "a", encoding="utf-8") as file:
            file.write(json.dumps(write) + "\n")


def has_diverted() -> bool:
    return bool(FOLDER) and _access(_LIST, os.F_OK)


def diverted() -> list[Diverted]:
    return _read_list(_stat(_LIST).st_size) if has_diverted() else []


@lru_cache(maxsize=1)
def _read_list(size: int) -> list[Diverted]:
    with _open(_LIST, "rb") as file:
        return [Diverted(*json.loads(line)) for line in file.read(size).splitlines()]
