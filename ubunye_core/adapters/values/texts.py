"""Text as it is digested: without secrets, and without the place where the project lies."""

import os
import re
from functools import cached_property, lru_cache

from ubunye_core.adapters.values.parts import Parts
from ubunye_core.adapters.values.scalars import scalar_rule
from ubunye_core.model.redaction import HIDDEN, is_secret, is_secret_result, without_credentials
from ubunye_core.store.root import find_root

_PROJECT = "<project>"
_NUMBER_SET = re.compile(r"\w[\"']?\s*[=:]\s*(-?[\d.]+%?)(?![^\s,;}])")


class TextCleaner:
    def __init__(self) -> None:
        self.found_secret = False
        # The project's folder, if a text began with it.
        self.found_folder = ""

    def clean(self, texts: list[str], are_secret: bool) -> list[str]:
        """Return the texts to digest: the very same list, if none of them needs a change."""
        if are_secret:
            self.found_secret |= any(texts)
            return [text and HIDDEN for text in texts]
        # One search of them all is much quicker, and nearly always finds nothing.
        whole = "\0\n".join(["", *texts])
        if without_credentials(whole) != whole:
            before, texts = texts, list(map(_without_credentials, texts))
            self.found_secret |= texts != before
        if (os.sep in whole or "/" in whole) and any(f in whole for f in self._folders):
            return list(map(self._relative, texts))
        return texts

    @cached_property
    def _folders(self) -> set[str]:
        try:
            root = find_root()
        except OSError:  # the working folder was deleted
            return set()
        return {str(root), root.as_posix()} if root.name else set()

    def _relative(self, text: str) -> str:
        for folder in self._folders:
            if text == folder or text.startswith((folder + "/", folder + os.sep)):
                self.found_folder = folder
                return _PROJECT + text[len(folder) :]
        return text


def _without_credentials(text: str) -> str:
    """Hide credentials, and keep the numbers: `pass: 30` is a count."""
    hidden = without_credentials(text)
    return text if hidden == text else " ".join([hidden, *_NUMBER_SET.findall(text)])


def secret_positions(parts: Parts) -> set[int]:
    """Return the items whose text is a secret. A number never is: `pass` may be a count."""
    return {
        position
        for position, (key, value) in enumerate(zip(parts.keys, parts.values, strict=False))
        if type(value) is not float and type(value) is not int and type(key) is str
        if _may_name_secret(key)
        and is_secret_result(key, value if scalar_rule(type(value)) else None)
    }


@lru_cache(maxsize=4096)
def _may_name_secret(name: str) -> bool:
    # scikit-learn's `token_pattern` says what a word is.
    return is_secret(name, "a text as long as any key") and not name.endswith("token_pattern")
