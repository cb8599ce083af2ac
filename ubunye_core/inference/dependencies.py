"""What a run depends on, besides its frames."""

from dataclasses import dataclass, field

from ubunye_core.digests import digest

# The label of the task's own code. It cannot be the name of a function.
BODY = "(task)"


@dataclass(frozen=True)
class Parameter:
    digest: str
    # Private. None if it is too long to show.
    text: str | None


@dataclass
class Dependencies:
    # Digests by the name that reached them; a list of functions has several.
    code: dict[str, set[str]] = field(default_factory=dict)
    # Its exact text, where that is to be had. Private.
    sources: dict[str, str] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    # Declared sources, targets and expectations, as text with no credentials.
    settings: list[str] = field(default_factory=list)
    libraries: set[str] = field(default_factory=set)
    # Why each of these has no fingerprint.
    untracked: dict[str, str] = field(default_factory=dict)
    # Calls that write data which the receipt does not cover.
    unseen_writes: set[str] = field(default_factory=set)

    def code_digests(self) -> dict[str, str]:
        """As a receipt has them."""
        return {label: digest(sorted(self.code[label])) for label in sorted(self.code)}

    def parameter_digests(self) -> dict[str, str]:
        return {label: self.parameters[label].digest for label in sorted(self.parameters)}

    def add(self, other: "Dependencies") -> None:
        for label, digests in other.code.items():
            self.code.setdefault(label, set()).update(digests)
        self.parameters = other.parameters | self.parameters
        self.sources = other.sources | self.sources
        self.settings += other.settings
        self.libraries |= other.libraries
        self.unseen_writes |= other.unseen_writes
        self.untracked |= other.untracked
