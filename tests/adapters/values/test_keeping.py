import datetime as dt
import io
import pickle
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from ubunye_core.model.errors import UbunyeError
from ubunye_core.plugins.registry import fingerprint


@dataclass
class Report:
    auc: float
    extra: object = None


@pytest.mark.parametrize(
    ("value", "needs_pickle"),
    [
        (0.5, False),
        (np.float32(0.5), False),
        ({"a": [1, None, float("nan"), "\ud800"]}, False),
        (np.arange(6).reshape(2, 3).T, False),
        (np.zeros(0), False),
        (sparse.csr_array(np.eye(2)), False),
        (pd.Index(["b", "a"], name="k"), False),
        (pd.MultiIndex.from_tuples([(1, "a")], names=[None, "k"]), False),
        ({1: (Decimal("1.10"), dt.date(2020, 1, 1))}, True),
        ([10**5000], True),
        (Report(0.5, [pd.DataFrame({"a": [1]}), np, np.ones((300, 300), order="F")]), True),
        (np.ma.array([1, 2], mask=[0, 1]), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_value_reads_back_as_it_was(value, needs_pickle, keep, restored):
    assert type(back := restored(value)) is type(value)
    assert fingerprint(back) == fingerprint(value)
    assert (keep(value).folder / "value.pickle").exists() == needs_pickle


def test_a_styler_is_its_data_and_is_never_rendered(restored):
    calls, frame = [], pd.DataFrame({"a": [1]})
    styler = frame.style.apply(calls.append).format(calls.append)
    assert fingerprint(styler) == fingerprint(frame) == fingerprint(restored(styler))
    assert calls == []


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        (lambda: 1, "cannot be pickled"),
        (io.StringIO(), "holds a StringIO"),
        ({"password": "x"}, "holds a secret"),
        (bytes(2 << 20), "over 1 MB"),
    ],
    ids=["lambda", "handle", "secret", "large"],
)
def test_a_value_that_is_only_described_is_still_explained(
    extra, reason, restored, explained, monkeypatch
):
    monkeypatch.setenv("UBUNYE_KEEP_MAX_MB", "1")
    with pytest.raises(UbunyeError, match=f"x@HEAD can be compared, but not read back.*{reason}"):
        restored(Report(0.5, extra))
    assert explained(Report(0.5, extra), Report(0.25, extra)).all == "auc 0.5 → 0.25"


LONG = list(range(1000))
CHANGES = [
    (0.881, np.float64(0.657), "fell 25%", "0.881 → 0.657", None),
    (1, 1.0, "integer → float", None, None),
    (None, 0.5, "None → float", "None → 0.5", None),
    ("Ann", "Bob", "other text", None, "'Ann' → 'Bob'"),
    (dt.date(2020, 1, 1), dt.date(2020, 1, 2), "another time", None, "2020-01-01 → 2020-01-02"),
    ({"auc": 2, "n": 1}, {"auc": 1, "n": 1}, "['auc'] fell 50%", "['auc'] 2 → 1", None),
    ({"Ann": 2}, {"Ann": 1}, "[…] fell 50%", "[…] 2 → 1", "['Ann'] 2 → 1"),
    ({1984: 1}, {}, "[…] removed", "[1984] removed", None),
    ([1, [2, 4]], [1, [2, 5]], "[1][1] rose 25%", "[1][1] 4 → 5", None),
    ([1, 2], [2, 1], "in another order", None, None),
    ({1: 1, 2: 2}, {2: 2, 1: 1}, "in another order", None, None),
    ([1], [1, 2], "1 → 2 items", None, None),
    ({"a", "b"}, {"a", "c", "d"}, "2 items added, 1 removed", None, None),
    (Report(2), Report(1), "auc fell 50%", "auc 2 → 1", None),
    (Report(1, 2), Report(1, 1), "an attribute fell 50%", "an attribute 2 → 1", "extra 2 → 1"),
    (
        LONG,
        [*LONG[:-1], 0],
        *(f"1 of 1,000 elements, at [999]: {m}" for m in ("fell 100%", "999 → 0")),
        None,
    ),
    (
        np.zeros(4),
        np.array([0, np.nan, 2, 3]),
        "3 of 4 elements",
        "3 of 4 elements, by up to 3",
        None,
    ),
    (
        np.array([-128, 0], "i1"),
        np.array([127, 1], "i1"),
        "2 of 2 elements",
        "2 of 2 elements, by up to 255",
        None,
    ),
    (np.zeros(4), np.zeros((2, 2), "f4"), "float64 4 → float32 2x2", None, None),
    (np.array(["Ann"]), np.array(["Bobby"]), "1 of 1 element", None, None),
    (sparse.eye(3), sparse.eye(3, k=1) * 2, "5 elements", "5 elements, by up to 2", None),
    ([pd.Series([1])], [pd.Series([1, 2])], "[0] table of 1 row → table of 2 rows", None, None),
]


@pytest.mark.parametrize(("old", "new", "none", "numbers", "everything"), CHANGES)
def test_a_change_is_worded_for_each_audience_without_unpickling(
    old, new, none, numbers, everything, explained, monkeypatch
):
    monkeypatch.delattr(pickle, "load")
    assert explained(old, new, {"auc"}) == (none, numbers or none, everything or numbers or none)
    assert explained(old, old) is None


def test_a_notebook_reads_back_a_number_an_array_and_a_model(kernel):
    kernel.ok("import numpy as np, ubunye_core\nfrom sklearn.linear_model import Ridge")
    kernel.task("auc = np.mean([0.5, 1])\nX = np.eye(2)\nmodel = Ridge().fit(X, [0, 1])")
    kinds = {name: kernel.dataset("outputs", name)["kind"] for name in ("auc", "X", "model")}
    assert kinds == {"auc": "value", "X": "array", "model": "object"}
    kernel.ok("a, x, m = (ubunye_core.read_table(f'{n}@HEAD') for n in ('auc', 'X', 'model'))")
    assert kernel.value("bool(a == auc and (m.predict(x) == model.predict(X)).all())")
