"""Row rules on a frame in this process. Each is one narwhals expression."""

import math
from collections.abc import Sequence
from contextlib import suppress
from decimal import Decimal
from functools import cached_property, reduce
from operator import and_, or_
from typing import Any

import narwhals as nw
import numpy as np
import pandas as pd

from ubunye_core.adapters.eager import adapt
from ubunye_core.adapters.eager.frame import Mask
from ubunye_core.expectations.evaluator import CannotApplyError, Schema, comparable
from ubunye_core.expectations.rules import Rule


class EagerEvaluator:
    def __init__(self, frame: object, rules: Sequence[Rule]) -> None:
        self._frame, self._rules = adapt(frame), rules
        table = self._frame.table()
        self.rows = table.row_count
        self.schema = Schema([(column.name, column.type) for column in table.columns])
        self._masks: dict[int, Mask] = {}

    @property
    def rejected(self) -> int:
        return int(self._rejected.sum())

    def broken(self, rule: Rule) -> int:
        return int(self._mask(rule).sum())

    def total(self, column: str) -> int | float:
        values = self._select([column])[column].drop_nulls().to_list()
        if self.schema.types[column].startswith("float"):
            return math.fsum(values) if all(map(math.isfinite, values)) else math.nan
        exact: int | Decimal = sum(values)
        return exact if isinstance(exact, int) else float(exact)

    def split(self, reasons: str) -> tuple[Any, Any]:
        titles = [
            ",".join(title for title, mask in self._quarantined if mask[row])
            for row in np.flatnonzero(self._rejected)
        ]
        return self._frame.split(self._rejected, reasons, titles)

    @cached_property
    def _quarantined(self) -> list[tuple[str, Mask]]:
        found = []
        for rule in self._rules:
            if rule.severity == "quarantine":
                with suppress(CannotApplyError):
                    found.append((rule.title, self._mask(rule)))
        return found

    @cached_property
    def _rejected(self) -> Mask:
        return reduce(or_, (mask for _, mask in self._quarantined), np.zeros(self.rows, bool))

    def _select(self, names: Sequence[str], as_text: bool = False) -> nw.DataFrame[Any]:
        kinds = {name: self.schema.type_of(name) for name in names}
        flat = self._frame.flat(list(kinds))
        for name, kind in kinds.items():
            values = flat[name]
            if as_text:
                # Python's own strings, so that a pattern means the same whatever the storage.
                plain = values.convert_dtypes() if kind.startswith("float") else values
                flat[name] = plain.astype("string[python]")
            elif isinstance(values.dtype, pd.CategoricalDtype) or kind.startswith("decimal"):
                # A category counts as its value, and Arrow compares only decimals of one scale.
                flat[name] = values.astype(object)
        return nw.from_native(flat, eager_only=True)

    def _mask(self, rule: Rule) -> Mask:
        if id(rule) not in self._masks:
            self._masks[id(rule)] = self._broken_rows(rule)
        return self._masks[id(rule)]

    def _broken_rows(self, rule: Rule) -> Mask:
        names = rule.judged_columns
        frame, kind = self._select(names, as_text=bool(rule.matches)), self.schema.types[names[0]]
        if rule.not_null is not None:
            return np.asarray(frame[rule.not_null].is_null().to_numpy(), bool)
        present = reduce(and_, (np.asarray((~frame[n].is_null()).to_numpy(), bool) for n in names))
        broken = np.zeros(self.rows, bool)
        if present.any():
            frame = frame.filter(present.tolist()) if not present.all() else frame
            zone = getattr(frame.schema[names[0]], "time_zone", None)
            try:
                if rule.unique:
                    found = frame.is_duplicated()
                else:
                    found = frame.select(~_holds(rule, kind, zone))[names[0]]
            except (TypeError, ValueError, NotImplementedError, nw.exceptions.NarwhalsError):
                raise CannotApplyError.misfit(names[0], kind) from None
            broken[present] = np.asarray(found.fill_null(True).to_numpy(), bool)
        return broken


def _holds(rule: Rule, kind: str, zone: str | None) -> nw.Expr:
    column = nw.col(rule.judged_columns[0])
    if rule.one_of:
        return column.is_in([comparable(value, kind, zone) for value in rule.one_of.values])
    if rule.matches:
        return column.str.contains(rule.matches.pattern)
    assert rule.between
    low, high = (comparable(bound, kind, zone) for bound in (rule.between.min, rule.between.max))
    bounds = ((column.__ge__, low), (column.__le__, high))
    return reduce(and_, [within(bound) for within, bound in bounds if bound is not None])
