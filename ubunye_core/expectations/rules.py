"""Expectations as config.yaml and `expect(...)` state them."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ubunye_core.model.receipt import Severity
from ubunye_core.model.settings import Settings

ROW_KINDS = ("not_null", "unique", "between", "one_of", "matches")
KINDS = (*ROW_KINDS, "row_count", "columns")

_ALLOWANCE = re.compile(r"\d+(\.\d+)?(e-?\d+)?%?")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | dict) else value


def _check_one_column(value: Any) -> Any:
    if isinstance(value, list | tuple):
        raise ValueError("takes one column, so state a rule for each")
    return value


def _check_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"is not a regular expression: {error.msg}") from None
    return pattern


def _check_allowance(text: str) -> str:
    if not _ALLOWANCE.fullmatch(text):
        raise ValueError('should be a number, or a share such as "1%"')
    return text


_Names = Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
Allowance = Annotated[str, AfterValidator(_check_allowance)]


def allowed(allowance: Allowance, whole: float) -> float:
    return float(allowance[:-1]) * abs(whole) / 100 if allowance.endswith("%") else float(allowance)


class _Bounded(Settings):
    min: Any = None
    max: Any = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> "_Bounded":
        if self.min is None and self.max is None:
            raise ValueError("needs min, max or both")
        return self


class Between(_Bounded):
    column: str


class RowCount(_Bounded):
    min: int | None = None
    max: int | None = None


class OneOf(Settings):
    column: str
    values: list[Any]


class Matches(Settings):
    column: str
    pattern: Annotated[str, AfterValidator(_check_pattern)]


class Rule(Settings):
    name: str | None = None
    severity: Severity = "fail"
    description: str | None = None

    not_null: Annotated[str, BeforeValidator(_check_one_column)] | None = None
    unique: _Names | None = None
    between: Between | None = None
    one_of: OneOf | None = None
    matches: Matches | None = None
    row_count: RowCount | None = None
    columns: dict[str, _Names] | None = None
    extra: Literal["allow", "forbid"] | None = None

    @model_validator(mode="after")
    def _is_one_rule(self) -> "Rule":
        if sum(getattr(self, kind) is not None for kind in KINDS) != 1:
            raise ValueError(f"a rule has exactly one of {', '.join(KINDS)}")
        if self.severity == "quarantine" and self.kind not in ROW_KINDS:
            raise ValueError(f"{self.kind} judges no single row, so use severity fail or warn")
        if self.extra and self.columns is None:
            raise ValueError("extra goes only with columns")
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in KINDS if getattr(self, kind) is not None)

    @property
    def judged_columns(self) -> list[str]:
        if on_values := self.between or self.one_of or self.matches:
            return [on_values.column]
        return self.unique or ([] if self.not_null is None else [self.not_null])

    @property
    def title(self) -> str:
        return self.name or "_".join([*self.judged_columns, self.kind])


class ReconcileRows(Settings):
    max_lost: Allowance | None = None
    max_gained: Allowance | None = None


class ReconcileSum(Settings):
    column: str
    input_column: str | None = None
    tolerance: Allowance = "0"


class Reconcile(Settings):
    input: str
    rows: ReconcileRows | None = None
    sum: ReconcileSum | None = None
    name: str | None = None
    severity: Literal["fail", "warn"] = "fail"
    description: str | None = None

    @model_validator(mode="after")
    def _checks_something(self) -> "Reconcile":
        if not (self.sum or (self.rows and (self.rows.max_lost or self.rows.max_gained))):
            raise ValueError("needs sum, or rows with max_lost or max_gained")
        return self


class Expectations(Settings):
    """All that is expected of one frame."""

    rules: list[Rule] = Field(default_factory=list)
    reconcile: Annotated[list[Reconcile], BeforeValidator(_as_list)] = Field(default_factory=list)
    quarantine: str | None = None
    max_quarantine_rate: float | None = Field(default=None, ge=0, le=1)

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> "Expectations":
        """Build from one rule's keys, and config.yaml's keys beside `rules`. Raises UbunyeError."""
        beside = {k: v for k, v in keywords.items() if k in cls.model_fields and k != "rules"}
        rule = {key: value for key, value in keywords.items() if key not in beside}
        if isinstance(beside.get("reconcile"), dict) and rule.keys() <= {"severity", "name"}:
            beside["reconcile"], rule = beside["reconcile"] | rule, {}
        return cls.checked(beside | {"rules": [Rule.checked(rule)] if rule or not beside else []})

    def plus(self, later: "Expectations") -> "Expectations":
        rate = later.max_quarantine_rate
        return Expectations(
            rules=self.rules + [rule for rule in later.rules if rule not in self.rules],
            reconcile=self.reconcile + [r for r in later.reconcile if r not in self.reconcile],
            quarantine=later.quarantine or self.quarantine,
            max_quarantine_rate=self.max_quarantine_rate if rate is None else rate,
        )

    @property
    def quarantines(self) -> bool:
        return any(rule.severity == "quarantine" for rule in self.rules)
