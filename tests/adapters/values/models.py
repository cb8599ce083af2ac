"""Prints the hashes of real libraries' objects, before and after they are used."""

import json
import sys
import warnings

import lightgbm
import numpy as np
import pandas as pd
import shapely
import statsmodels.api as sm
import xgboost
from scipy import spatial, stats
from sklearn import cluster, ensemble, linear_model, model_selection, neighbors, pipeline
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import FunctionTransformer

from ubunye_core.plugins.registry import fingerprint


def made(seed, threads):
    """Yield each object's name, the object, and a use of it that must not change its hash."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(80, 2))
    y = (x[:, 0] + rng.normal(size=80) > 0).astype(int)
    days = pd.date_range("2020", periods=80)
    frame = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "g": list("pqrs") * 20}, days)
    logistic = linear_model.LogisticRegression()
    for model in (
        pipeline.make_pipeline(FunctionTransformer(lambda v: v * 2), logistic),
        model_selection.GridSearchCV(logistic, {"C": [1, 2]}, scoring="roc_auc", cv=2),
        ensemble.HistGradientBoostingClassifier(max_iter=2),
        ensemble.RandomForestClassifier(3, random_state=0, n_jobs=threads),
        cluster.KMeans(2, random_state=0, n_init=1),
        neighbors.KNeighborsClassifier(algorithm="kd_tree"),
        xgboost.XGBClassifier(n_estimators=2, n_jobs=threads),
        lightgbm.LGBMClassifier(n_estimators=2, n_jobs=threads, verbose=-1),
    ):
        yield type(model).__name__, model.fit(x, y), lambda m: m.predict(x)
    texts = ["a cat sat", "the token ran", f"dog{seed}"]
    yield "tfidf", TfidfVectorizer(stop_words="english").fit(texts), lambda m: m.transform(texts)
    yield "scores", model_selection.cross_validate(linear_model.Ridge(), x, y), len
    yield "ols", (ols := sm.formula.ols("a ~ b + g", frame).fit()), lambda m: m.summary()
    yield "glm", sm.GLM(y, x, sm.families.Binomial()).fit(), lambda m: m.summary()
    arima = sm.tsa.ARIMA(frame.a, order=(1, 0, 0)).fit()
    yield "arima", arima, lambda m: (m.summary(), m.forecast(2))
    yield "summary", ols.summary(), str
    yield "summary2", ols.summary2(), str
    yield "matrix", xgboost.DMatrix(x, y), lambda m: m.num_row()
    yield "generator", rng, repr
    yield "distribution", stats.norm(seed), lambda d: d.rvs()
    yield "tree", spatial.KDTree(x), lambda t: t.query(x)
    yield "shape", shapely.Point(x[0]).buffer(1), lambda s: s.area
    yield "groupby", frame.groupby("g"), lambda g: (g.mean(), g.groups)
    yield "keys", pd.DataFrame({"n": 1, "y": y}).groupby("y")["n"], lambda g: (g.sum(), g.groups)
    yield "windows", pd.Series(range(80)).groupby(y).rolling(2), lambda g: g.sum()
    yield "rolling", pd.Series(rng.permutation(9)).rolling(2), lambda r: r.mean()
    yield "resampler", frame.a.resample("W"), lambda r: r.mean()
    yield "set", {"a", "b", frozenset("cd"), seed}, len


def hashes(seed, threads):
    found = {}
    for name, value, use in made(seed, threads):
        before = fingerprint(value)
        use(value)
        found[name] = [
            [f.data_hash, f.order_hash, f.exact_hash] for f in (before, fingerprint(value))
        ]
    return found


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    threads, *seeds = map(int, sys.argv[1:])
    json.dump([hashes(seed, threads) for seed in seeds], sys.stdout)
