"""Reading the state of the library classes whose pickled form is not the same twice."""

import sys
from collections.abc import Callable
from typing import Any

from ubunye_core.adapters.values.attributes import stored_attributes
from ubunye_core.adapters.values.classes import by_class, is_users, lineage
from ubunye_core.adapters.values.parts import UnmeasurableError

State = dict[str, Any]

_THREAD_SETTINGS = {"n_jobs", "nthread", "nthreads", "num_thread", "num_threads"}
_THREAD_SETTINGS |= {"verbose", "verbosity"}


@by_class
def own_reader(cls: type) -> Callable[[Any], State] | None:
    """Return the function that reads this class's state, if the general way will not do."""
    read = next((_READERS[name] for name in lineage(cls) if name in _READERS), None)
    if read is None or not is_users(cls):
        return read
    return lambda value: _plain_attributes(value) | read(value)


def _plain_attributes(value: object) -> State:
    """Return what a user's subclass may have added, and no pointer to native memory."""
    return {k: v for k, v in stored_attributes(value).items() if type(v).__module__ != "ctypes"}


def _less_threads(settings: State | None) -> State:
    return {name: value for name, value in (settings or {}).items() if name not in _THREAD_SETTINGS}


def _random_state(value: Any) -> State:
    # An estimator or a distribution with no seed holds the global one, which is not its own.
    is_global = value is sys.modules["numpy.random"].mtrand._rand
    return {"state": "global"} if is_global else dict(value.get_state(legacy=False))


def _generator(value: Any) -> State:
    spawned = getattr(value.bit_generator.seed_seq, "n_children_spawned", 0)
    return {**value.bit_generator.state, "spawned": spawned}


def _decision_tree(value: Any) -> State:
    """Digest a tree at one go, since a forest has hundreds of them."""
    from ubunye_core.adapters.arrays.elements import bits_digest

    state: State = value.__getstate__()
    return state | {name: bits_digest(state[name]) for name in ("nodes", "values")}


def _neighbour_tree(value: Any) -> State:
    # The whole numbers from the fourth on count the queries.
    state = value.__getstate__()
    return {"arrays": state[:4], "sizes": state[4:7], "metric": state[11:]}


def _kd_tree(value: Any) -> State:
    return {name: getattr(value, name) for name in ("data", "leafsize", "boxsize", "indices")}


def _boosting_model(value: Any) -> State:
    state = stored_attributes(value)
    return state | {n: _less_threads(state.get(n)) for n in ("kwargs", "_other_params")}


def _xgboost_booster(value: Any) -> State:
    model = value.save_raw("ubj")
    trees = memoryview(model)[: model.rindex(b"version")]
    return {"rounds": value.num_boosted_rounds(), "trees": trees}


def _xgboost_matrix(value: Any) -> State:
    names = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound")
    state = {name: value.get_float_info(name) for name in names}
    # Its parts, since here a stored zero differs from a missing value.
    data = value.get_data()
    return state | {
        "data": [data.shape, data.data, data.indices, data.indptr],
        "groups": value.get_uint_info("group_ptr"),
        "features": [value.feature_names, value.feature_types],
    }


def _lightgbm_booster(value: Any) -> State:
    trees = value.model_to_string(num_iteration=-1).partition("\nparameters:")[0]
    names = ("best_iteration", "best_score", "pandas_categorical")
    state = {name: getattr(value, name) for name in names}
    return state | {"params": _less_threads(value.params), "trees": trees.encode()}


def _lightgbm_dataset(value: Any) -> State:
    if value.data is None:
        raise UnmeasurableError("a LightGBM Dataset has freed its rows; pass free_raw_data=False")
    names = ("data", "label", "weight", "group", "init_score", "feature_name", "used_indices")
    state = {name: getattr(value, name) for name in (*names, "categorical_feature")}
    return state | {"params": _less_threads(value.params)}


def _undated(row: list[Any]) -> list[Any]:
    """Return a row of a statsmodels summary, without the time at which it was made."""
    is_stamp = [isinstance(cell, str) and cell.strip() in ("Date:", "Time:") for cell in row]
    return [None if stamp else cell for stamp, cell in zip([False, *is_stamp], row, strict=False)]


def _simple_table(value: Any) -> State:
    return {"title": value.title, "rows": [_undated([cell.data for cell in row]) for row in value]}


def _summary(value: Any) -> State:
    def cells(table: Any) -> Any:
        if "pandas.DataFrame" not in lineage(type(table)):
            return table
        rows = map(_undated, table.to_numpy(object).tolist())
        return [list(table.columns), list(table.index), *rows]

    state = stored_attributes(value)
    return state | {"tables": list(map(cells, state.get("tables", ())))}


def _elsewhere(value: object) -> State:
    raise UnmeasurableError(f"the state of a {type(value).__name__} is in another process")


_READERS: dict[str, Callable[[Any], State]] = {
    "numpy.RandomState": _random_state,
    "numpy.Generator": _generator,
    **dict.fromkeys([f"sklearn.BinaryTree{bits}" for bits in ("", 32, 64)], _neighbour_tree),
    "sklearn.Tree": _decision_tree,
    "scipy.cKDTree": _kd_tree,
    **dict.fromkeys(["xgboost.XGBModel", "lightgbm.LGBMModel"], _boosting_model),
    "xgboost.Booster": _xgboost_booster,
    "xgboost.DMatrix": _xgboost_matrix,
    "lightgbm.Booster": _lightgbm_booster,
    "lightgbm.Dataset": _lightgbm_dataset,
    "statsmodels.SimpleTable": _simple_table,
    "statsmodels.Summary": _summary,
    "pyarrow.Scalar": lambda value: {"type": str(value.type), "value": value.as_py()},
    "py4j.JavaObject": _elsewhere,
}
