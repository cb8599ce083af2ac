"""What a task declares, on its line or in config.yaml, beyond what is inferred."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from ubunye_core.errors import UbunyeError
from ubunye_core.redaction import redacted
from ubunye_core.tasks.expectations.rules import Expectations
from ubunye_core.tasks.files.places import FilePlace, format_of
from ubunye_core.tasks.templates import Templates

# A name with no place is a frame in the namespace.
Declared = Mapping[str, FilePlace | None]


@dataclass(frozen=True)
class Plan:
    # Besides the inferred ones.
    inputs: Declared = field(default_factory=dict)
    # If there are any, in place of the inferred ones.
    outputs: Declared = field(default_factory=dict)
    expectations: Mapping[str, Expectations] = field(default_factory=dict)
    version: str | None = None
    model: str = "etl"

    def with_flags(
        self, inputs: Iterable[str], outputs: Iterable[str], templates: Templates
    ) -> "Plan":
        """Each flag is `NAME` or `NAME=PLACE`, and overrides that name. Raises UbunyeError."""
        return replace(
            self,
            inputs=_overridden("--in", self.inputs, inputs, templates),
            outputs=_overridden("--out", self.outputs, outputs, templates),
        )

    def settings(self) -> list[str]:
        """What belongs in `config_hash`. Not paths: a file is judged by what it holds."""
        places = [*self.inputs.items(), *self.outputs.items()]
        return [
            *(f"{n} {p.format} {p.mode} {p.options.model_dump_json()}" for n, p in places if p),
            *(
                f"{name} {rules.model_dump(exclude_none=True)}"
                for name, rules in self.expectations.items()
            ),
        ]


def _overridden(
    flag: str, declared: Declared, texts: Iterable[str], templates: Templates
) -> Declared:
    given: dict[str, FilePlace | None] = {}
    for text in texts:
        name, equals, written = text.partition("=")
        if not name.isidentifier():
            raise UbunyeError(
                f"{flag} {redacted(text)} does not start with a variable's name. "
                f"Write it as {flag} orders=orders.csv."
            )
        if name in given:
            raise UbunyeError(f"{flag} {name} is given twice. Keep one.")
        place, before = (
            FilePlace.from_flag(written, templates) if equals else None,
            declared.get(name),
        )
        if (
            place
            and before
            and flag == "--in"
            and "#" not in written
            and format_of(place.path) == before.format
        ):
            # The same kind of file from another path is read in the same way.
            place = replace(before, path=place.path, shown=place.shown)
        given[name] = place
    return {**declared, **given}
