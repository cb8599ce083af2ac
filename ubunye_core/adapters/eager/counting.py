"""Counting the values of one column that is held in this process."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from ubunye_core.compare.distributions import CANDIDATES, Scale


class EagerCounter:
    def __init__(self, values: "pd.Series[Any]") -> None:
        self._values, self.rows = values, len(values)

    def extent(self, scale: Scale) -> list[float]:
        finite = self._finite(scale)
        return [float(finite.min()), float(finite.max())] if len(finite) else []

    def histogram(self, scale: Scale, edges: list[float]) -> list[int]:
        return [int(count) for count in np.histogram(self._finite(scale), edges)[0]]

    def counts(self, among: list[str | None] | None = None) -> Counter[str | None]:
        present = self._values.dropna()
        counts = present.astype(object).map(str).value_counts()
        counts = counts.head(CANDIDATES) if among is None else counts[counts.index.isin(among)]
        found: Counter[str | None] = Counter({str(value): n for value, n in counts.items()})
        return found + Counter({None: self.rows - len(present)})

    def _finite(self, scale: Scale) -> Any:
        present = self._values.dropna().astype(object if scale == "time" else "float64")
        if scale == "time":
            moments = pd.to_datetime(present, utc=True, errors="coerce").dropna()
            return moments.dt.as_unit("ms").astype("int64").to_numpy("float64")
        return present[np.isfinite(present)].to_numpy()
