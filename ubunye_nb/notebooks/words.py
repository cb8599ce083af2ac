"""Splitting a magic's line into words."""

import re

from ubunye_core.model.errors import UbunyeError

# Not shlex: a backslash in a Windows path, a # in a word and `{{ dt }}` must all stay whole.
_PIECE = re.compile(r"""(\{\{[^{}]*\}\})|"([^"]*)"|'([^']*)'|([^\s"'])""")
_WORD = re.compile(rf"""(?:{_PIECE.pattern})+|["']""")

_IN_NO_PATH = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")


def split_words(line: str) -> list[str]:
    """Quotes group words, and a word that starts with # begins a comment. Raises UbunyeError."""
    if odd := _IN_NO_PATH.search(line):
        raise UbunyeError(f"The line has the stray character {odd[0]!a}. Type it again.")
    return ["".join(map("".join, _PIECE.findall(line[a:b]))) for a, b in word_spans(line)]


def word_spans(line: str) -> list[tuple[int, int]]:
    spans = []
    for word in _WORD.finditer(line):
        if word[0].startswith("#"):
            break
        if word[0] in ("'", '"'):
            raise UbunyeError(f"A {word[0]} is never closed. Close it, or quote the whole value.")
        spans.append(word.span())
    return spans
