"""Splitting a magic's line into words."""

import re

from ubunye_core.errors import UbunyeError

# Not shlex: a backslash in a Windows path, a # in a word and `{{ dt }}` must all stay whole.
_PIECE = re.compile(r"""(\{\{[^{}]*\}\})|"([^"]*)"|'([^']*)'|([^\s"'])""")
_WORD = re.compile(rf"""(?:{_PIECE.pattern})+|["']""")


def split_words(line: str) -> list[str]:
    """Quotes group words, and a word that starts with # begins a comment. Raises UbunyeError."""
    words = []
    for word in _WORD.finditer(line):
        if word[0].startswith("#"):
            break
        if word[0] in ("'", '"'):
            raise UbunyeError(f"A {word[0]} is never closed. Close it, or quote the whole value.")
        words.append("".join(map("".join, _PIECE.findall(word[0]))))
    return words
