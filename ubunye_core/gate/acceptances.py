"""Acceptances: small committed files that name root causes, and say why they are intended."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from datetime import date
from pathlib import Path, PurePosixPath

from ubunye_core.gate.edits import ACCEPTANCES, EditedFiles
from ubunye_core.gate.roots import Kind, Root
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import read_toml
from ubunye_core.model.settings import SettingError, Settings
from ubunye_core.store.atomic import write_atomically

# The reason for each accepted root cause.
Accepted = Mapping[Root, str]

_HEADER = "# Written by `ubunye-nb accept`. It holds only for these edits, until it is merged."


class _Cause(Settings):
    kind: Kind
    name: str
    what: str = ""
    old: str | None = None
    new: str | None = None


class _Acceptance(Settings):
    why: str
    results: tuple[str, ...] = ()
    cause: tuple[_Cause, ...]


def read_accepted(root: Path, edited: EditedFiles) -> Accepted:
    """Return what the head accepts. Raises UbunyeError.

    The files that the base has too are history, and must not excuse the same edit a second time.
    """
    accepted: dict[Root, str] = {}
    for name, (old, new) in sorted(edited.items()):
        path = PurePosixPath(name)
        if path.parent.name == ACCEPTANCES and path.suffix == ".toml" and new and not old:
            try:
                file = _Acceptance.checked(read_toml(root, name))
            except SettingError as error:
                raise UbunyeError(f"{name}: {error} Delete it, and accept again.") from None
            accepted |= {Root(c.kind, c.name, c.old, c.new): file.why for c in file.cause}
    return accepted


def write_acceptance(root: Path, why: str, causes: Sequence[Root], results: Iterable[str]) -> Path:
    lines = [_HEADER, f"why = {_text(why)}", "results = ["]
    lines += [*(f"  {_text(result)}," for result in results), "]"]
    for cause in causes:
        keys = {"what": cause.words.none, "kind": cause.kind, "name": cause.name}
        keys |= {side: found for side, found in (("old", cause.old), ("new", cause.new)) if found}
        lines += ["", "[[cause]]", *(f"{key} = {_text(text)}" for key, text in keys.items())]
    text = "\n".join(lines) + "\n"
    words = "-".join(re.findall(r"[a-z0-9]+", why.lower())[:5])[:40]
    # With a name of its own, two pull requests never conflict.
    name = "-".join(filter(None, (date.today().isoformat(), words, digest(text)[-6:])))
    write_atomically(path := root / ACCEPTANCES / f"{name}.toml", text.encode("utf-8", "replace"))
    return path


def _text(text: str) -> str:
    """Return a TOML string. JSON's escapes are TOML's, but it leaves out the one for DEL."""
    if '"' in text and "'" not in text and text.isprintable():
        return f"'{text}'"
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")
