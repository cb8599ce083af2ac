"""What a run depends on, besides its frames."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from ubunye_core.model.digests import digest
from ubunye_core.model.redaction import without_credentials

_T = TypeVar("_T")

# The label of the task's own code. It cannot be the name of a function.
BODY = "(task)"
# Among the hidden parameters, the labels of the declared settings and of a `--var`.
SETTINGS_LABEL, VARIABLE_PREFIX = "(settings)", "--var "
# And of a file that may hold a secret.
FILE_PREFIX = "file "


@dataclass(frozen=True)
class Parameter:
    digest: str
    # Private. None if it is too long to show.
    text: str | None


@dataclass
class Dependencies:
    # Digests by the name that reached them; a list of functions has several.
    code: dict[str, set[str]] = field(default_factory=dict)
    # The exact text of that code, where it is available. Private.
    sources: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    # A digest of the whole of each parameter that has a part hidden, as a secret is. Private.
    hidden: dict[str, str] = field(default_factory=dict)
    # Declared sources, targets and expectations, as text with no credentials.
    settings: list[str] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    # Why each of these has no fingerprint.
    untracked: dict[str, str] = field(default_factory=dict)
    # Calls that write data which the receipt does not cover.
    unseen_writes: set[str] = field(default_factory=set)
    # The files and tables that it appends to, where a second run would add the same rows again.
    appends: set[str] = field(default_factory=set)

    def add_settings(self, settings: Callable[[Callable[[str], str]], list[str]]) -> None:
        """Add the declared settings. `settings` is given the function that hides credentials."""
        self.settings += (shared := settings(without_credentials))
        if (whole := settings(str)) != shared:
            self.hidden[SETTINGS_LABEL] = digest(whole)

    def add_texts(self, texts: dict[str, str]) -> None:
        """Add parameters that hold no secret, such as an engine's settings."""
        self.parameters |= {label: Parameter(digest(text), text) for label, text in texts.items()}

    def code_digests(self) -> dict[str, str]:
        return {label: digest(sorted(self.code[label])) for label in sorted(self.code)}

    def parameter_digests(self) -> dict[str, str]:
        return {label: self.parameters[label].digest for label in sorted(self.parameters)}

    def add(self, other: "Dependencies") -> None:
        for label, digests in other.code.items():
            self.code.setdefault(label, set()).update(digests)
        self.parameters = other.parameters | self.parameters
        self.hidden = other.hidden | self.hidden
        self.appends |= other.appends
        self.sources = other.sources | self.sources
        self.settings += other.settings
        self.libraries |= other.libraries
        self.unseen_writes |= other.unseen_writes
        self.untracked |= other.untracked


def reachable(start: Iterable[_T], following: Callable[[_T], set[_T]]) -> set[_T]:
    """Return these nodes of a graph, and all that they lead to."""
    found = set(pending := list(start))
    while pending:
        pending += (new := following(pending.pop()) - found)
        found |= new
    return found
