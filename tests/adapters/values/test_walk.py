import copy
import datetime as dt
import enum
import hashlib
import io
import sqlite3
import threading
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ubunye_core.plugins.registry import adapter_of, fingerprint

Point = namedtuple("Point", "x y")
Colour = enum.IntEnum("Colour", "RED GREEN", module=__name__)


@dataclass(frozen=True, slots=True)
class Score:
    auc: float


class Box:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Metres(float):
    pass


def data(value):
    found = fingerprint(value)
    assert found.error is None
    return found.data_hash


def ring(*labels):
    boxes = [Box(label=label) for label in labels]
    for box, following in zip(boxes, boxes[1:] + boxes[:1], strict=True):
        box.following = following
    return boxes[0]


DIFFERENT = [
    *(None, True, False, 0, 1, 1.0, 1.5, 2**70, 1j, "", "1", "None", b"1", float("nan"), pd.NA),
    *(Decimal("1.5"), Decimal("1." + "0" * 40 + "1"), Decimal(1), Fraction(1, 3), Path("1")),
    *(dt.date(2020, 1, 1), dt.datetime(2020, 1, 1), dt.time(1), dt.timedelta(1), pd.NaT),
    *(pd.Timestamp("2020-01-01 00:00:00.000000001"), pd.Timestamp("2020-01-01", tz="UTC")),
    *(pd.Timedelta(1), pd.Timedelta(2), pd.Period("2020"), range(2), slice(2), Colour.RED),
    *(
        [],
        (),
        {},
        set(),
        [[]],
        [1, 2],
        [2, 1],
        (1, 2),
        {1, 2},
        {1: 2},
        {2: 1},
        {"1": 2},
        deque([1]),
    ),
    *(["a,b"], ["a", "b"], ["a','b"], Point(1, 2), Score(0.5), Score(0.6), {1: 2}.keys()),
    *(OrderedDict(a=1, b=2), OrderedDict(b=2, a=1), [0.5] * 99, [0.5] * 98 + [0.6], [1] * 99),
    *([True] * 99, ["ab", "c"] * 50, ["a", "bc"] * 50, [(1, 2)] * 99, [[1, 2]] * 99),
    *([{"a": 1}] * 99, [{"b": 1}] * 99, [2**70] * 99, {"time": 1}, {"time": 2}, {"id": 1}),
    *({"pass": 1}, {"pass": 2}, {"fit_time": 1, "score_time": 1}, {"fit_time": 2, "score_time": 1}),
]


def test_different_values_have_different_hashes():
    assert {adapter_of(value).kind for value in DIFFERENT} == {"value"}
    assert len(set(map(data, DIFFERENT))) == len(DIFFERENT)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1.5, np.float64(1.5)),
        (1.5, np.float32(1.5)),
        (3, np.uint8(3)),
        (True, np.True_),
        ("a", np.str_("a")),
        (float("nan"), -np.float64("nan")),
        (Decimal("1.50"), Decimal("1.5")),
        (dt.datetime(2020, 1, 2), pd.Timestamp("2020-01-02")),
        (dt.datetime(2020, 1, 2), np.datetime64("2020-01-02", "ns")),
        (dt.timedelta(seconds=1), np.timedelta64(10**9, "ns")),
        ({1, 2}, frozenset([2, 1])),
        ({"a": 1}, defaultdict(int, a=1)),
        ({"a": 1}, Counter("a")),
        ([0.0, float("nan")] * 50, [np.float64(-0.0), -float("nan")] * 50),
        (list(range(99)), list(np.arange(99))),
    ],
)
def test_equal_values_that_are_stored_differently_differ_only_in_the_exact_hash(one, other):
    first, second = fingerprint(one), fingerprint(other)
    assert (first.data_hash, first.order_hash) == (second.data_hash, second.order_hash)
    assert first.exact_hash != second.exact_hash


@pytest.mark.parametrize("wrap", [lambda d: d, lambda d: [d] * 99, lambda d: Box(held=d)])
def test_the_order_of_a_dict_is_not_data(wrap):
    first, second = (fingerprint(wrap(d)) for d in ({"a": 1, "b": 2}, {"b": 2, "a": 1}))
    assert first.data_hash == second.data_hash
    assert first.order_hash != second.order_hash
    assert first.exact_hash != second.exact_hash


SCALARS = st.none() | st.integers(-2, 2) | st.text("a,':#", max_size=2) | st.just(0.5)
VALUES = st.recursive(
    SCALARS, lambda v: st.lists(v, max_size=3) | st.tuples(v) | st.dictionaries(SCALARS, v)
)


@given(VALUES, VALUES, st.sampled_from([1, 70]))
def test_hashes_are_equal_exactly_when_the_values_are(one, other, times):
    assert data([one] * times) == data([copy.deepcopy(one) for _ in range(times)])
    assert (data([one] * times) == data([one] * (times - 1) + [other])) == (one == other)


def test_cycles_count_by_what_they_hold_and_not_by_identity():
    assert data(ring("a", "b")) == data(ring("a", "b", "a", "b"))
    rings = [ring("a", "b"), ring("b", "a"), ring(*"aab"), ring(*"aaab"), ring(*"aaaab")]
    assert len(set(map(data, rings))) == len(rings)
    first = ring(*"abc")
    second = first.following
    assert data({"x": first, "y": second}) == data({"y": second, "x": first})


def test_deep_and_densely_linked_values_are_measured():
    def nested(bottom):
        for _ in range(5000):
            bottom = [bottom, bottom]
        return bottom

    def clique(last):
        boxes = [Box(number=number) for number in [*range(30), last]]
        for box in boxes:
            box.others = set(boxes)
        return boxes[0]

    assert data(nested(1)) != data(nested(2))
    assert data(clique(-1)) == data(clique(-1)) != data(clique(-2))
    loop = []
    loop.append(loop)
    assert data([loop] * 99)


def test_a_value_past_the_limit_is_unmeasured():
    assert "too many parts" in fingerprint([None] * 5_000_001).error


def test_the_frames_in_a_container_make_one_digest():
    frames = {number: pd.DataFrame({"kg": [number]}) for number in range(101)}
    before = data(frames)
    frames[100] = pd.DataFrame({"kg": [0]})
    assert data(frames) != before


def test_a_lazy_table_in_a_container_is_not_computed():
    calls = []
    lazy = pl.LazyFrame({"a": [1]}).map_batches(calls.append)
    assert "lazy LazyFrame" in fingerprint({"plan": lazy}).error
    assert calls == []


def test_no_code_of_the_users_is_run(keep):
    calls = []

    class Watched(list):
        __slots__ = ("__dict__", "unset")
        size = property(lambda self: calls.append("property"))
        total = cached_property(lambda self: calls.append("cache"))

        def __getattr__(self, name):
            calls.append(name)

        def __iter__(self):
            calls.append("iter")

    class Pickled:
        def __getstate__(self):
            calls.append("getstate")

    items = iter([1, 2])
    for value in (Watched([1]), Pickled(), Box(items=items)):
        assert data(value)
        keep(value)
    assert (calls, list(items)) == ([], [1, 2])


class Lazy(Box):
    token = cached_property(lambda self: "hunter2hunter2")


def test_a_filled_cache_does_not_count_and_is_not_kept(restored):
    before = fingerprint(box := Lazy(a=1))
    assert box.token
    assert fingerprint(box) == before
    assert vars(restored(box)) == {"a": 1}


def test_the_attributes_of_a_subclass_of_a_number_count():
    short, long, marked = Metres(1), Metres(2), Metres(1)
    marked.error = 0.1
    assert len({data(short), data(long), data(marked)}) == 3


def test_functions_count_by_their_code_and_what_they_close_over():
    def scaled(factor):
        return lambda x: x * factor

    functions = [scaled(1), scaled(2), lambda x: x + 1, np.mean, np.ma.mean, np.log, np.exp, len]
    functions += [int, float, partial(round, ndigits=1), partial(round, ndigits=2), [1].count]
    functions += [[2].count, np, pd, str.upper, str.lower, list[int], list[str]]
    assert len({data([function]) for function in functions}) == len(functions)
    assert data([scaled(1)]) == data([scaled(1)])


def test_a_handle_inside_counts_by_type_and_is_flagged_if_it_can_be_read():
    assert data([io.StringIO("a")]) == data([io.StringIO("b")])
    db = sqlite3.connect(":memory:")
    assert fingerprint(Box(db=db)).holds_handle
    db.close()
    assert not fingerprint(Box(lock=threading.Lock(), f=len)).holds_handle


@pytest.mark.parametrize(
    "make",
    [
        lambda secret: f"postgresql://me:{secret}@db/x",
        lambda secret: {"api_key": secret},
        lambda secret: Box(credentials=("me", secret)),
        lambda secret: [{"password": secret}] * 99,
        lambda secret: [f"password={secret}"] * 99,
        lambda secret: np.array([{"token": secret.encode()}]),
    ],
)
def test_a_secret_is_neither_hashed_nor_kept(make, keep):
    assert fingerprint(make("hunter2")) == fingerprint(make("swordfish"))
    files = list(keep(make("hunter2")).folder.iterdir())
    assert files
    assert not any(b"hunter2" in path.read_bytes() for path in files)


def test_a_path_in_the_project_is_the_same_wherever_the_project_lies(tmp_path, monkeypatch):
    found = []
    for name in ("here", "there"):
        (folder := tmp_path / name).mkdir()
        monkeypatch.chdir(folder)
        found.append(fingerprint([Path.cwd() / "a.csv", str(Path.cwd())]))
    assert found[0].data_hash == found[1].data_hash != data([Path.cwd() / "b.csv", str(Path.cwd())])
    assert found[0].exact_hash != found[1].exact_hash


def test_state_that_cannot_be_read_is_unmeasured():
    assert fingerprint([hashlib.sha256()]).error == "the state of a HASH cannot be read"
