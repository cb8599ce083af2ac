"""How much a difference matters: noise, types, order, times and ids, and what is volatile."""

import json
import shutil
import time
import uuid
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from sklearn.linear_model import Ridge
from support.commands import git, write_notebook

from ubunye_core import task
from ubunye_core.compare.comparison import compare
from ubunye_core.compare.weighing import weighed
from ubunye_core.hashing.coarse import OFFSETS, rounded_array, rounded_float
from ubunye_core.model.policy import load_policy
from ubunye_core.store import Store

SUM, NOISY = 0.3, 0.1 + 0.2
RANDOM = np.random.default_rng(7)


def run(make, **options):
    """Record a run whose output is the value, or what the function returns or writes."""
    with task("t", **options) as recorded:
        if (value := make() if callable(make) else make) is not None:
            recorded.output("out", value)
    return recorded.receipt


def weigh(old, new, *, twice=False, **options):
    before, after = run(old, **options), run(new, **options)
    store = Store()
    again = run(old, **options) if twice else None
    return weighed(compare(before, after), store, load_policy(store.root), again)


def weight(old, new, **options):
    (found,) = [*weigh(old, new, **options).differences.values()] or [None]
    return found.weight if found else "same"


def frame(**columns):
    return pd.DataFrame(columns)


def bars(*heights):
    figure = Figure()
    figure.subplots().bar(list("abc"), heights)
    return figure


def text_file(name, text):
    def write():
        Path(name).write_text(text() if callable(text) else text)

    return write


def ridge(scale):
    model = Ridge().fit([[0.0], [1.0], [3.0]], [0.1, 1.3, 2.9])
    model.coef_ = model.coef_ * scale
    return model


HOLDERS = {
    "number": lambda x: x,
    "container": lambda x: {"a": [1, (x, "b")], "c": None},
    "array": lambda x: np.array([[x, 1.0], [np.nan, np.inf]]),
    "pandas": lambda x: frame(k=["a", "b"], v=[x, np.nan]),
    "polars": lambda x: pl.DataFrame({"k": ["a", "b", "c"], "v": [x, None, float("nan")]}),
    "csv": lambda x: lambda: frame(k=["a"], v=[x]).to_csv("a.csv"),
    "parquet": lambda x: lambda: pl.DataFrame({"v": [x]}).write_parquet("a.parquet"),
    "json": lambda x: text_file("a.json", json.dumps({"total": x})),
    "text": lambda x: text_file("a.txt", f"total: {x}\n"),
}
NEED_SNAPSHOTS = {
    "figure": lambda x: bars(x, 1, 2),
    "model": lambda x: ridge(x / SUM),
    "records": lambda x: [{"n": n, "v": x} for n in range(3000)],
    "long list": lambda x: [x] * 3000,
}


@pytest.mark.parametrize("kind", HOLDERS | NEED_SNAPSHOTS)
def test_float_noise_is_harmless_and_a_little_more_is_a_change(kind):
    hold = (HOLDERS | NEED_SNAPSHOTS)[kind]
    assert weight(hold(SUM), hold(NOISY)) == "harmless"
    assert weight(hold(SUM), hold(SUM * (1 + 1e-11))) == "changed"


@pytest.mark.parametrize("kind", HOLDERS)
def test_without_snapshots_the_coarse_digest_decides(kind):
    hold = HOLDERS[kind]
    assert weight(hold(SUM), hold(NOISY), keep=False) == "harmless"
    assert weight(hold(SUM), hold(SUM * (1 + 2e-9)), keep=False) == "changed"


@pytest.mark.parametrize("keep", [True, False])
@pytest.mark.parametrize("kind", ["number", "array", "pandas", "text"])
def test_whole_numbers_are_never_noise(kind, keep):
    hold = HOLDERS[kind]
    assert weight(hold(1e15), hold(1e15 + 1), keep=keep) == "changed"
    assert weight(hold(100.0), hold(99.99999999999999), keep=keep) == "harmless"


@given(st.floats(1e-300, 1e300), st.sampled_from([-1, 1]), st.sampled_from(OFFSETS))
def test_rounding_keeps_apart_what_differs_by_over_a_billionth(size, sign, offset):
    values = [sign * size, sign * size * (1 + 1e-9)]
    rounded = [rounded_float(value, offset) for value in values]
    assert rounded[0] != rounded[1]
    assert rounded == rounded_array(np.array(values), offset).tolist()


def test_noise_passes_in_shuffled_rows_whose_floats_tie():
    old = frame(a=np.repeat(RANDOM.random(20), 10), b=RANDOM.random(200))
    new = (old * (1 + RANDOM.normal(0, 1e-15, old.shape))).sample(frac=1, ignore_index=True)
    assert weight(old, new) == "harmless"
    assert weight(old, new.assign(b=new["b"].to_numpy()[::-1])) == "changed"


def test_a_float32_has_fewer_bits():
    one = np.float32(0.3)
    for hold in (lambda x: x, lambda x: np.array([x]), lambda x: frame(v=[x])):
        assert weight(hold(one), hold(np.nextafter(one, np.float32(1)))) == "harmless"
        assert weight(hold(one), hold(one * np.float32(1.00001))) == "changed"
    assert weight(1000000.25, 1000000.5) == "changed"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"a": SUM, "b": "x" * 300 + "1"}, {"a": NOISY, "b": "x" * 300 + "2"}),
        ((SUM, "x" * 300 + "1"), (NOISY, "x" * 300 + "2")),
        ((SUM, b"1"), (NOISY, b"2")),
        ((SUM, 1), (NOISY, True)),
        ((SUM, np.sin), (NOISY, np.cos)),
        ([SUM, 1.5], [1.5, NOISY]),
        ({"a": SUM}, {"a": NOISY, "b": 1}),
        (frame(v=[SUM], w=[None]), frame(v=[NOISY], w=[0.0])),
        (frame(v=[SUM, np.inf]), frame(v=[NOISY, -np.inf])),
        (np.array([SUM, 1.5]), np.array([[NOISY, 1.5]])),
        (text_file("a.txt", f"{SUM} 1.50"), text_file("a.txt", f"{NOISY} 1.5")),
    ],
)
@pytest.mark.parametrize("keep", [True, False])
def test_noise_hides_no_other_change(old, new, keep):
    assert weight(old, new, keep=keep) == "changed"


def test_types_count_only_where_they_are_stored():
    old = frame(k=["a", "b"], n=[1, 2])
    new = pl.DataFrame({"k": ["a", "b"], "n": pl.Series([1, 2], dtype=pl.UInt32)})
    assert weight(old, new) == weight(old, new, keep=False) == "harmless"
    assert weight(np.arange(3), np.arange(3, dtype="uint32")) == "harmless"
    assert weight(np.arange(2), np.array([False, True])) == "changed"
    writes = lambda: old.to_parquet("a.parquet"), lambda: new.write_parquet("a.parquet")
    assert weight(*writes) == "changed"
    assert (
        weight(lambda: old.to_csv("a.csv"), lambda: old.astype({"n": float}).to_csv("a.csv"))
        == "changed"
    )
    times = frame(at=pd.to_datetime(["2020-01-01"]))
    assert weight(times, times.assign(at=times["at"].dt.tz_localize("UTC"))) == "changed"


def test_a_csv_is_the_same_whichever_library_wrote_it():
    days = pd.to_datetime(["2020-01-01", "2020-01-02"])
    old = frame(day=days, code=["1", "2"], v=[SUM, 2.0])

    def by_polars(value):
        rows = {"day": days.date.tolist(), "code": [1, 2], "v": [value, 2.0]}
        return lambda: pl.DataFrame(rows).write_csv("a.csv")

    def by_pandas():
        old.to_csv("a.csv", index=False)

    assert weight(by_pandas, by_polars(SUM), keep=False) == "harmless"
    assert weight(by_pandas, by_polars(NOISY)) == "harmless"
    assert weight(by_pandas, by_polars(0.4)) == "changed"


@pytest.mark.parametrize("options", [{"index": True}, {"sep": ";"}, {"float_format": "%.1f"}])
def test_the_same_frame_in_another_file_is_a_change(options):
    rows = {"k": ["a"], "v": [0.25]}
    old = lambda: frame(**rows).to_csv("a.csv", **{"index": False} | options)  # noqa: E731
    assert weight(old, lambda: pl.DataFrame(rows).write_csv("a.csv")) == "changed"


def printed():
    started = datetime.now()
    sum(range(int(RANDOM.integers(1e3, 1e5))))
    return f"took {datetime.now() - started}, at {started!r}, elapsed {datetime.now() - started!r}"


def loaded(stamp=pd.Timestamp.now, **others):
    return lambda: frame(**{"k": [1, 2, 3], "v": [5, 6, 7], "at": stamp()} | others)


def timed(auc, key="elapsed"):
    def make():
        started = time.perf_counter()
        stamps = {"at": datetime.now(), "run": str(uuid.uuid4()), "epoch": time.time()}
        return {"auc": auc, key: time.perf_counter() - started, **stamps}

    return make


def ids():
    return [f"row-{uuid.uuid4()}" for _ in range(3)]


def month_ago():
    return datetime.now() - timedelta(days=30)


def report(auc):
    return text_file(
        "a.txt", lambda: f"auc {auc} took {RANDOM.random() / 1e4:.9f} s\nat {datetime.now()}"
    )


def as_json(make):
    return text_file("a.json", lambda: json.dumps(make(), default=str))


def noisy(**columns):
    return lambda: frame(k=range(9), r=RANDOM.random(9), **columns)


def folds(values):
    return lambda: frame(k=range(30), v=values, fold=RANDOM.permutation(30) % 3)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (loaded(), loaded(), "harmless"),
        (loaded(month_ago), loaded(month_ago), "harmless"),
        (*[loaded(lambda: datetime.now().isoformat())] * 2, "harmless"),
        (*[loaded(time.time)] * 2, "harmless"),
        (*[loaded(ids)] * 2, "harmless"),
        (*[lambda: loaded()().to_csv("a.csv")] * 2, "harmless"),
        (*[lambda: pl.from_pandas(loaded()()).write_csv("a.csv")] * 2, "harmless"),
        (*[lambda: loaded()().to_parquet("a.parquet")] * 2, "harmless"),
        (loaded(), loaded(v=[5, 6, 8]), "changed"),
        (loaded(), loaded(v=[6, 5, 7]), "changed"),
        (loaded(), loaded(month_ago), "changed"),
        (loaded(time.time), loaded(lambda: time.time() - 3600), "changed"),
        (loaded(), loaded(lambda: str(datetime.now())), "changed"),
        (loaded(), loaded(lambda: pd.Timestamp.now().normalize()), "changed"),
        (loaded(), loaded(lambda: [datetime.now(), None, datetime.now()]), "changed"),
        (loaded(), lambda: loaded()().drop(columns="at"), "changed"),
        (loaded(ids), loaded(lambda: ids()[0]), "changed"),
        (timed(0.8), timed(0.8), "harmless"),
        (timed(0.8), timed(0.9), "changed"),
        (timed(0.8, "score"), timed(0.8, "score"), "volatile"),
        (as_json(timed(0.8)), as_json(timed(0.8)), "harmless"),
        (as_json(timed(0.8)), as_json(timed(0.9)), "changed"),
        (printed, printed, "harmless"),
        (report(0.81), report(0.81), "harmless"),
        (report(0.81), report(0.82), "changed"),
        (str(uuid.UUID(int=1, version=4)), str(uuid.UUID(int=2, version=4)), "changed"),
        (noisy(v=1), noisy(v=1), "volatile"),
        (noisy(v=1), noisy(v=2), "changed"),
        (folds(range(30)), folds(range(30)), "volatile"),
        (folds(range(30)), folds(range(29, -1, -1)), "changed"),
        (*[lambda: RANDOM.random(4)] * 2, "volatile"),
        (*[lambda: {"wait_time": RANDOM.random() / 1e6}] * 2, "volatile"),
        (*[lambda: RANDOM.permutation(20).tolist()] * 2, "volatile"),
        (lambda: RANDOM.permutation(20).tolist(), list(range(1, 21)), "changed"),
        (lambda: SUM * (1 + RANDOM.normal(0, 1e-14)), 0.4, "changed"),
    ],
)
def test_what_differs_in_the_baseline_is_left_out_and_the_rest_compared(old, new, expected):
    assert weight(old, new, twice=True) == expected


def test_a_change_is_described_without_the_parts_that_are_left_out():
    found = weigh(loaded(), loaded(v=[5, 6, 8]), twice=True)
    assert (
        found.differences["out"].note == "column v changed; times and ids are left out of column at"
    )
    assert found.row_diffs["out"].by_column == {"v": 1}
    assert weigh(timed(0.8), timed(0.9), twice=True).descriptions["out"].all.endswith(" 0.8 → 0.9")


def test_a_key_that_may_be_data_is_not_named():
    def make():
        return {"Ann Lee".upper(): RANDOM.random()}

    assert "ANN" not in weigh(make, make, twice=True).differences["out"].note


def entry(text):
    Path("ubunye.toml").write_text(f"[[outputs]]\n{text}")


def test_order_counts_where_the_policy_says_so():
    old = frame(k=[1, 2], v=[SUM, 1.5])
    reverse = frame(k=[2, 1], v=[1.5, SUM])
    assert weight(old, reverse) == "same"
    entry('output = "o*"\nordered = true')
    for keep in (True, False):
        assert weigh(old, reverse, keep=keep).differences["out"].note == "the order changed"
        assert weight(old, frame(k=[2, 1], v=[1.5, NOISY]), keep=keep) == "changed"
        assert weight(old, frame(k=[1, 2], v=[NOISY, 1.5]), keep=keep) == "harmless"
    entry('task = "other"\nordered = true')
    assert weight(old, reverse) == "same"


def test_a_tolerance_can_be_for_one_column_or_key():
    entry('task = "t"\ncolumn = "a"\nrtol = 0.01')
    for hold in (dict, lambda **cells: pd.DataFrame([cells])):
        assert weight(hold(a=1.5, b=1.5), hold(a=1.501, b=1.5)) == "harmless"
        assert weight(hold(a=1.5, b=1.5), hold(a=1.6, b=1.5)) == "changed"
        assert weight(hold(a=1.5, b=1.5), hold(a=1.5, b=1.501)) == "changed"


@pytest.mark.parametrize("keep", [True, False])
def test_an_ignored_column_does_not_hide_rows_that_were_mixed_up(keep):
    entry('column = "tag"\nignore = true')
    old = frame(k=[1, 2], v=[5, 6], tag="a")
    assert weight(old, old.assign(tag="b"), keep=keep) == "harmless"
    assert weight(old, old.assign(tag="b", v=[6, 5]), keep=keep) == "changed"


def test_a_column_counts_again_once_the_policy_no_longer_ignores_it(cli):
    entry('column = "tag"\nignore = true')
    run(frame(k=[1], tag="a"))
    assert cli("lineage", "export", "-o", "base").code == 0
    shutil.rmtree(".ubunye")
    run(frame(k=[1], tag="b"))
    assert cli("gate", "--baseline", "base").code == 0
    Path("ubunye.toml").unlink()
    assert cli("gate", "--baseline", "base").code == 1


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("[[outputs]]\nignore = true", "should name a notebook"),
        ("[[outputs]]\noutput = 'a'", "should set ignore"),
        ("[[outputs]]\ncolum = 'a'\nignore = true", "column"),
        ("[[outputs]]\ncolumn = 'a'\nordered = true", "whole output"),
        ("[outputs]\noutput = 'a'", "two brackets"),
    ],
)
def test_a_wrong_entry_is_refused(cli, text, phrase):
    run(1)
    Path("ubunye.toml").write_text(text)
    cli("gate").refused("outputs", phrase)


RANKINGS = [
    "pd.DataFrame({{'k': list('abc'), 'v': [3.5, 2.5, {0}]}})[::{1}].reset_index(drop=True)",
    "pd.Series({{'a': 3.5, 'b': 2.5, 'c': {0}}})[::{1}]",
    "[3.5, 2.5, {0}][::{1}]",
    "dict([('a', 3.5), ('b', 2.5), ('c', {0})][::{1}])",
    "for _v in [3.5, 2.5, {0}][::{1}]:\n    print(_v)",
]


@pytest.mark.parametrize("code", RANKINGS)
def test_a_shown_ranking_may_be_noisy_and_may_not_be_reversed(kernel, cli, monkeypatch, code):
    monkeypatch.chdir(kernel.folder)
    kernel.task(code.format(SUM, 1))
    for value, step, expected in ((NOISY, 1, 0), (SUM, -1, 1), (SUM, 1, 1)):
        kernel.task(code.format(value, step))
        assert cli("gate").code == expected


def test_the_same_table_may_be_shown_by_another_library(kernel, cli, monkeypatch):
    monkeypatch.chdir(kernel.folder)
    kernel.ok("import polars as pl; rows = {'k': list('abb')}")
    kernel.task("pd.DataFrame(rows).groupby('k', as_index=False).size().sort_values('size')[::-1]")
    kernel.task("pl.DataFrame(rows).group_by('k').len('size').sort('size', descending=True)")
    assert cli("gate").code == 0


def test_the_gate_leaves_out_a_notebooks_times_and_ids(cli):
    def write(total):
        write_notebook(
            "nb.ipynb",
            "import json, time, uuid\nt0 = time.time()",
            f"df = pd.DataFrame({{'v': [{total}], 'at': pd.Timestamp.now()}})",
            "df",
            "with open('a.json', 'w') as file:\n"
            "    json.dump({'seconds': time.time() - t0, 'id': str(uuid.uuid4())}, file)",
        )

    git("init", "-b", "main")
    write("0.3")
    git("add", "nb.ipynb")
    git("commit", "-m", "base")
    write("0.1 + 0.2")
    gated = cli("gate", "--notebook", "nb.ipynb", "--base", "main", "--json")
    assert gated.code == 0
    assert {f["status"] for one in gated.json["tasks"] for f in one["findings"]} == {"ok"}
