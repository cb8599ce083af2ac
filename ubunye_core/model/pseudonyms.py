"""The digests that stand, in a receipt, for names that are values of the data.

A column or a file is then called `digest-3f9a1c2b7d4e`, and a frame in a dict
`parts[digest-3f9a1c2b7d4e]`. The digest is of the whole name, so it is the same on any machine.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

from ubunye_core.model.digests import digest

_DIGEST = r"digest-[0-9a-f]{12}"
_PSEUDONYM = re.compile(rf"\w+\[({_DIGEST})\]|({_DIGEST})")


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Return the name's digest. A name and its pseudonym have the same one."""
    if found := _PSEUDONYM.fullmatch(name):
        return found[1] or found[2]
    return f"digest-{digest(name)[-12:]}"


def pseudonym(name: str, variable: str | None = None) -> str:
    return f"{variable}[{name_key(name)}]" if variable else name_key(name)


def concealed(text: str, pseudonyms: Mapping[str, str]) -> str:
    """Return a message of ours with each of these names replaced by its pseudonym."""
    names = sorted((name for name in pseudonyms if name and name in text), key=len, reverse=True)
    if not names:
        return text
    # A message also has counts, and a name such as 3 is one only after this word.
    choices = (f"(?<=column ){n}" if n.isdigit() else re.escape(n) for n in names)
    pattern = rf"(?<![^\W_])(?:{'|'.join(choices)})(?![^\W_])"
    return re.sub(pattern, lambda found: pseudonyms[found[0]], text)


def revealed(text: str, name_of: Callable[[str], str | None]) -> str:
    """Return the text with each pseudonym replaced by its name, where `name_of` knows that."""
    if "digest-" not in text:
        return text
    return _PSEUDONYM.sub(lambda found: name_of(found[1] or found[2]) or found[0], text)
