"""What libraries keep in their objects that is no result: times, ids, caches and versions."""

import re
from collections.abc import Callable
from typing import Any

from ubunye_core.adapters.values.classes import by_class, lineage
from ubunye_core.adapters.values.parts import UnmeasurableError

State = dict[str, Any]

# The attributes that do not count, by the class that has them. `package.*` is any of its classes.
_NOISE = {
    "sklearn.*": "_sklearn_version|n_jobs|_?n_threads|verbose|pre_dispatch",
    "sklearn.BaseSearchCV": "refit_time_",
    "sklearn._VectorizerMixin": "_stop_words_id",
    # These are drawn even when nothing is left to chance. If something is, the trees show it.
    "sklearn.BaseHistGradientBoosting": "_random_seed|_feature_subsample_rng",
    "sklearn._BinMapper": "random_state",
    "statsmodels.*": "_cache",
    "pandas.*": "_cache",
}
# The timings in the dicts that scikit-learn's searches and `cross_validate` return.
_TIMINGS = (
    {"fit_time", "score_time"},
    {"mean_fit_time", "std_fit_time", "mean_score_time", "std_score_time"},
)


def without_noise(cls: type, state: State) -> State:
    if (noise := _noise_of(cls)) is None:
        return state
    return {name: value for name, value in state.items() if not noise.fullmatch(name)}


def without_timings(items: dict[Any, Any]) -> dict[Any, Any]:
    for names in _TIMINGS:
        if items.keys() >= names and all(type(items[n]).__name__ == "ndarray" for n in names):
            return {key: value for key, value in items.items() if key not in names}
    return items


@by_class
def own_reader(cls: type) -> Callable[[Any], State] | None:
    """Return the function that reads this class's state, if the general way will not do."""
    return next((_READERS[name] for name in lineage(cls) if name in _READERS), None)


@by_class
def _noise_of(cls: type) -> re.Pattern[str] | None:
    names = {*lineage(cls), *(f"{name.partition('.')[0]}.*" for name in lineage(cls))}
    patterns = [pattern for name, pattern in _NOISE.items() if name in names]
    return re.compile("|".join(patterns)) if patterns else None


def _elsewhere(value: object) -> State:
    raise UnmeasurableError(f"the state of a {type(value).__name__} is in another process")


_READERS: dict[str, Callable[[Any], State]] = {
    "py4j.JavaObject": _elsewhere,
}
