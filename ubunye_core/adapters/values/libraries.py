"""What libraries keep in their objects that is no result: times, ids, caches and versions."""

import re
from collections.abc import Callable, Set
from functools import lru_cache
from typing import Any

from ubunye_core.adapters.values.classes import by_class, is_users, lineage

# The attributes that do not count, by the class that has them. `package.*` is any of its classes.
_NOISE = {
    "sklearn.*": "_sklearn_version|n_jobs|_?n_threads|verbose|pre_dispatch",
    "sklearn.BaseSearchCV": "refit_time_",
    "sklearn.Bunch": "_deprecated_key_to_warnings",
    "sklearn._VectorizerMixin": "_stop_words_id",
    # These are drawn even when nothing is left to chance. If something is, the trees show it.
    "sklearn.BaseHistGradientBoosting": "_random_seed|_feature_subsample_rng",
    "sklearn._BinMapper": "random_state",
    "xgboost.XGBModel": "n_jobs|verbosity",
    "lightgbm.LGBMModel": "n_jobs|nthread|num_threads|verbosity",
    "statsmodels.*": r"_data_attr\w*|_data_in_cache",
    # Filled by `summary`, or the working of a fit whose outcome is in the other attributes.
    "statsmodels.Results": "diagn|_nobs_int|het_scale|mlefit|fit_details|(filter|smoother)_results",
    # The matrices that the formula gave are counted, and not the whole frame or the namespace.
    "statsmodels.ModelData": r"predict_\w+|frame|model_spec|design_info",
    # Left behind by `fit`.
    "statsmodels.RegressionModel": r"pinv_wexog|normalized_cov_params|wexog_singular_values|rank"
    r"|_df_(model|resid)|exog_[QR]|effects",
    "statsmodels.GLM": "_tmp_like_exog|_optim_hessian|mu|weights|scale|scaletype",
    **dict.fromkeys(
        [f"statsmodels.{model}" for model in ("SARIMAX", "UnobservedComponents", "VARMAX")], "ssm"
    ),
    # Left behind by the last grouping that used it.
    "pandas.Grouper": "_grouper|_indexer|_?(obj|indexer|gpr_index|grouper)(_deprecated)?|binner",
    "torch.Module": "_compiled_call_impl",
}
_PRIVATE_CACHE = r"_\w*cache"
# How scikit-learn's searches and `cross_validate` name their timings, in a dict or a frame of it.
_SEARCH_TIMINGS = {"mean_fit_time", "std_fit_time", "mean_score_time", "std_score_time"}
_FOLD_TIMINGS = {"fit_time", "score_time"}


def without_noise(cls: type, state: dict[str, Any]) -> dict[str, Any]:
    is_noise = _noise_test(cls)
    return {name: value for name, value in state.items() if not is_noise(name)}


def timing_names(names: Set[Any]) -> set[str]:
    # `score_time` alone may be a column of a match.
    found = {name for name in _SEARCH_TIMINGS if name in names}
    return found | _FOLD_TIMINGS if names >= _FOLD_TIMINGS else found


def without_timings(items: dict[Any, Any]) -> dict[Any, Any]:
    timings = {n for n in timing_names(items.keys()) if type(items[n]).__name__ == "ndarray"}
    return {key: items[key] for key in items if key not in timings} if timings else items


@by_class
def _noise_test(cls: type) -> Callable[[str], object]:
    names = {*lineage(cls), *(f"{name.partition('.')[0]}.*" for name in lineage(cls))}
    patterns = [pattern for name, pattern in _NOISE.items() if name in names]
    pattern = "|".join(patterns if is_users(cls) else [*patterns, _PRIVATE_CACHE])
    return lru_cache(maxsize=256)(re.compile(pattern or "(?!)").fullmatch)
