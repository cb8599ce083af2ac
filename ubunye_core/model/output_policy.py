"""The entries of the policy's `outputs`: what is ignored, ordered or tolerated, and where."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, TypeVar

import pydantic
from pydantic import BeforeValidator, Field, StrictBool

from ubunye_core.model.pseudonyms import name_key
from ubunye_core.model.settings import Settings


def _one_or_many(value: object) -> object:
    if not isinstance(value, str | list | tuple):
        raise ValueError("should be text, or a list of text")
    return [value] if isinstance(value, str) else value


_T = TypeVar("_T")
Many = Annotated[tuple[_T, ...], BeforeValidator(_one_or_many)]
# Nothing is greater than NaN, so that limit would pass everything.
Limit = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
_SETTINGS = {
    "ignore": "is_ignored",
    "ordered": "is_ordered",
    "rtol": "rtol",
    "atol": "atol",
    "allow_unusual": "may_be_unusual",
}


class OutputEntry(Settings):
    """One `[[tool.ubunye.outputs]]`. In a name, `*` stands for any text."""

    model_config = pydantic.ConfigDict(extra="forbid")

    notebook: Many[str] = ()
    task: Many[str] = ()
    output: Many[str] = ()
    column: Many[str] = ()

    ignore: StrictBool | None = None
    ordered: StrictBool | None = None
    rtol: Limit | None = None
    atol: Limit | None = None
    allow_unusual: StrictBool | None = Field(default=None, alias="allow-unusual")

    @pydantic.model_validator(mode="after")
    def _is_complete(self) -> "OutputEntry":
        if not (self.notebook or self.task or self.output or self.column):
            raise ValueError("should name a notebook, a task, an output or a column")
        if all(getattr(self, key) is None for key in _SETTINGS):
            raise ValueError("should set ignore, ordered, rtol, atol or allow-unusual")
        if self.column and self.ordered is not None:
            raise ValueError("ordered is for a whole output, so give it an entry with no column")
        return self


@dataclass(frozen=True)
class OutputPolicy:
    """What the policy says about one output, or about one of its columns."""

    is_ignored: bool = False
    # None if it does not say. Order then counts in what is shown.
    is_ordered: bool | None = None
    rtol: float = 0
    atol: float = 0
    may_be_unusual: bool = False
    # The entries that name columns.
    columns: tuple[OutputEntry, ...] = ()

    @property
    def has_tolerance(self) -> bool:
        return bool(self.rtol or self.atol) or any(e.rtol or e.atol for e in self.columns)

    @property
    def is_watched(self) -> bool:
        """Whether it is compared with the runs of other dates."""
        return not (self.is_ignored or self.may_be_unusual)

    def for_column(self, name: str) -> "OutputPolicy":
        entries = (entry for entry in self.columns if is_named(entry.column, [name]))
        return replace(self, columns=()).with_settings(entries)

    def with_settings(self, entries: Iterable[OutputEntry]) -> "OutputPolicy":
        """Return it with what these entries set. A later one overrides an earlier one."""
        pairs = ((field, getattr(e, key)) for e in entries for key, field in _SETTINGS.items())
        return replace(self, **{field: value for field, value in pairs if value is not None})


def is_named(patterns: Sequence[str], names: Sequence[str]) -> bool:
    """Return whether a pattern matches one of the names. With no pattern, all names match."""
    # Not fnmatch, since a name such as parts["a"] has brackets. A receipt may have its pseudonym.
    return not patterns or any(
        name_key(pattern) == name_key(name)
        or re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), name, re.DOTALL)
        for pattern in patterns
        for name in names
    )
