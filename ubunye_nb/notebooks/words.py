"""Splitting a magic's line into words."""

import re

from ubunye_core.model.errors import UbunyeError

# Not shlex: a backslash in a Windows path, a # in a word and `{{ dt }}` must all stay whole.
_PIECE = re.compile(r"""(\{\{[^{}]*\}\})|"([^"]*)"|'([^']*)'|([^\s"'])""")
_WORD = re.compile(rf"""(?:{_PIECE.pattern})+|["']""")

_INVALID = re.compile(r"[\0\ud800-\udc7f\udd00-\udfff]")


def split_words(line: str) -> list[str]:
    """Split a line at spaces outside quotes, up to any # comment. Raises UbunyeError."""
    if invalid := _INVALID.search(line):
        raise UbunyeError(f"The line has the stray character {invalid[0]!a}. Type it again.")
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
