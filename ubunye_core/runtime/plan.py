"""What a task declares, on its line or in config.yaml, beyond what is inferred."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ubunye_core.expectations.rules import Expectations
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.locations import URL
from ubunye_core.model.redaction import redacted
from ubunye_core.sources.files.locations import FileLocation, format_of
from ubunye_core.sources.tables import DeclaredLocation, location_from_flag
from ubunye_core.sources.templates import Templates
from ubunye_core.store.references import Reference, is_reference

# A name with no location is a frame in the namespace.
Declared = Mapping[str, DeclaredLocation | None]
Backend = Literal["pandas", "spark"]


@dataclass(frozen=True)
class Plan:
    # These are added to the inferred inputs.
    inputs: Declared = field(default_factory=dict)
    # If there are any, they replace the inferred outputs.
    outputs: Declared = field(default_factory=dict)
    expectations: Mapping[str, Expectations] = field(default_factory=dict)
    # Inputs that are table versions.
    references: Mapping[str, Reference] = field(default_factory=dict)
    version: str | None = None
    model: str = "etl"
    # The library that reads the sources. If None, it is chosen from them and from the code.
    backend: Backend | None = None

    @property
    def sources(self) -> dict[str, DeclaredLocation]:
        return {name: location for name, location in self.inputs.items() if location}

    @property
    def targets(self) -> dict[str, DeclaredLocation]:
        return {name: location for name, location in self.outputs.items() if location}

    @property
    def declares_work(self) -> bool:
        """Whether the task is meant to read, write or check something for its code."""
        return bool(self.sources or self.targets or self.references or self.expectations)

    def with_flags(
        self, inputs: Iterable[str], outputs: Iterable[str], templates: Templates
    ) -> "Plan":
        """Return the plan with each `NAME` or `NAME=LOCATION` overriding. Raises UbunyeError."""
        inputs, references = list(inputs), {}
        for number, flag in enumerate(inputs):
            name, _, written = flag.partition("=")
            # A file may be called a@3, and a URL may have a user's name in it.
            text = templates.render(written)
            if is_reference(text) and not (URL.match(text) or os.path.exists(text)):
                inputs[number], references[name] = name, Reference.parse(text)
        read = _overridden("--in", self.inputs, inputs, templates)
        made = _overridden("--out", self.outputs, outputs, templates)
        return replace(self, references=references, inputs=read, outputs=made)

    def settings(self, hide: Callable[[str], str]) -> list[str]:
        """Return what `config_hash` covers. It has no paths: a file is judged by what it holds."""
        locations, rules = [*self.inputs.items(), *self.outputs.items()], self.expectations
        texts = [f"{name} {location.setting(hide)}" for name, location in locations if location]
        return texts + [f"{name} {rules[name].model_dump(exclude_none=True)}" for name in rules]


def _overridden(flag: str, old: Declared, texts: Iterable[str], templates: Templates) -> Declared:
    given: dict[str, DeclaredLocation | None] = {}
    for text in texts:
        name, equals, written = text.partition("=")
        if not name.isidentifier():
            raise UbunyeError(
                f"{flag} {redacted(text)} does not start with a variable's name. "
                f"Write it as {flag} orders=orders.csv."
            )
        if name in given:
            raise UbunyeError(f"{flag} {name} is given twice. Keep one.")
        location = location_from_flag(written, templates) if equals else None
        before, may_inherit = old.get(name), flag == "--in" and "#" not in written
        if may_inherit and isinstance(location, FileLocation) and isinstance(before, FileLocation):
            # The same kind of file from another path is read in the same way.
            same = replace(before, path=location.path, shown=location.shown)
            location = same if format_of(location.path) == before.format else location
        given[name] = location
    return {**old, **given}
