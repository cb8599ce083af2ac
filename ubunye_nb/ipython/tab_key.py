"""Offering our completions through IPython's completer, whose interface changed in 8.6."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import IPython
from IPython.core import completer
from IPython.core.interactiveshell import InteractiveShell

# From the line up to the cursor: its last word, and the words that could replace that.
Complete = Callable[[str], tuple[str, list[str]]]


@contextmanager
def completing(shell: InteractiveShell, complete: Complete) -> Iterator[None]:
    register = _as_matcher if IPython.version_info >= (8, 6) else _as_hook
    yield from register(shell, complete)


def _as_matcher(shell: InteractiveShell, complete: Complete) -> Iterator[None]:
    def match(context: "completer.CompletionContext") -> "completer.SimpleMatcherResult":
        word, found = complete(context.text_until_cursor)
        # If nothing of ours matches, let IPython complete Python names and paths.
        return {
            "completions": [completer.SimpleCompletion(text, type="keyword") for text in found],
            "matched_fragment": word,
            "suppress": bool(found),
            "ordered": True,
        }

    completer.context_matcher(identifier="ubunye", priority=100)(match)  # it marks the function
    shell.Completer.custom_matchers.append(match)
    yield
    shell.Completer.custom_matchers.remove(match)


def _as_hook(shell: InteractiveShell, complete: Complete) -> Iterator[None]:
    def hook(event: Any) -> list[str] | None:
        word, found = complete(event.text_until_cursor)
        # IPython replaces only its own idea of the word, which starts after an @ or a ^.
        start = len(word) - len(event.symbol)
        return [text[start:] for text in found] if found and start >= 0 else None

    hooks, any_line = shell.strdispatchers["complete_command"], "(?#ubunye).*"
    hooks.add_re(any_line, hook)
    yield
    del hooks.regexs[any_line]
