import datetime as dt
import io
import itertools
import os
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import program
from support.frames import column, pandas_rules

from ubunye_core import UbunyeError, fingerprint, task
from ubunye_core.adapters.eager import adapt

SALES = pd.DataFrame(
    {
        "shop": ["N", "S", "N"],
        "day": pd.to_datetime(["2025-01-01", "2025-01-02", "2026-01-02"]),
        "kg": [4, 9, 2],
        "eur": [1.5, 2.5, 3.0],
    }
)


def data_hash(frame):
    found = fingerprint(frame)
    assert found.error is None
    return found.data_hash


@pytest.mark.parametrize(
    "frames",
    [
        [pd.DataFrame({name: [5, 8]}) for name in ("net", "gross")],
        [pd.DataFrame({name: []}) for name in ("net", "gross")],
        [column([1]), column([1, 1, 1])],
        [pd.DataFrame([row]) for row in [("ab", "c"), ("a", "bc"), (None, "x"), ("x", None)]],
        [column([value], object) for value in (None, "", "None")],
        [pd.DataFrame({"a": [1, 2], "b": b}) for b in ([3, 4], [4, 3])],
        [column([1, "1"]), column(["1", "1"]), column([True, "1"]), column([b"1", "1"])],
        [column([{1: "x"}]), column([{"1": "x"}])],
        [column([2**64 + n]) for n in (0, 1)],
        [column([2**55 + n, 0.5], object) for n in (1, 2)],
        [column(["\ud800"], object), column(["\ud801"], object)],
        [column([pd.Timestamp(n)], object) for n in (0, 1)],
        [column([dt.date(2026, 1, 1), dt.datetime(2026, 1, 1, hour)]) for hour in (1, 2)],
        [column([["ab"]]), column([["a", "b"]]), column(["ab"]), column([[b"ab"]])],
        [pd.DataFrame([row], columns=["a", "a"]) for row in ([1, 2], [2, 1])],
        [pd.DataFrame(index=range(rows)) for rows in (1, 2)],
    ],
)
def test_different_values_have_different_hashes(frames):
    assert len(set(map(data_hash, frames))) == len(frames)


def test_how_a_frame_came_about_does_not_matter():
    typed = pd.DataFrame({"kg": [4, 9]})
    script = "import pandas, ubunye_core as u; print(u.fingerprint(pandas.DataFrame({'kg': [4, 9]})).data_hash)"
    elsewhere = [
        program(sys.executable, "-c", script, env=os.environ | {"PYTHONHASHSEED": seed}).out.strip()
        for seed in "12"
    ]
    strided = pd.DataFrame(np.array([[4, 0], [9, 0]]), columns=["kg", "x"], copy=False)[["kg"]]
    big_endian = pd.DataFrame({"kg": np.array([4, 9], ">i8")})
    frames = [pd.DataFrame({"kg": [1, 4, 9]}).iloc[1:], typed.iloc[::-1], strided, big_endian]
    assert {*map(data_hash, frames), *elsewhere} == {data_hash(typed)}


def test_the_same_numbers_in_other_types_have_one_data_hash_and_other_schema_hashes():
    kinds = [column([1, 2], dtype) for dtype in ("int32", "uint8", "float64", "float16")]
    found = list(map(fingerprint, [*kinds, column([Decimal("1.00"), Decimal(2)])]))
    assert len({one.data_hash for one in found}) == 1
    assert len({one.schema_hash for one in found}) == len(found)


@pytest.mark.parametrize(
    "make",
    [
        lambda df: df.pivot_table(index="day", columns="shop", values=["kg", "eur"]),
        lambda df: df.groupby("shop")[["kg"]].sum(),
        lambda df: df.groupby(["shop", "day"])["kg"].sum(),
        lambda df: df["shop"].value_counts(),
        lambda df: df.set_index("day")["kg"].resample("D").sum(),
        lambda df: pd.cut(df["kg"], [0, 5, 10], labels=sorted(set(df["shop"]))),
        lambda df: df.groupby(pd.cut(df["day"], 2), observed=True)["kg"].sum(),
        lambda df: df.groupby(df["day"].dt.to_period("D"))["kg"].sum(),
    ],
)
def test_changing_only_a_groups_label_changes_the_hash(make):
    relabelled = SALES.assign(shop=["N", "W", "N"], day=SALES["day"] + pd.Timedelta(days=1))
    assert data_hash(make(SALES)) != data_hash(make(relabelled))


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ([io.StringIO("secret")], "StringIO objects"),
        ([[object()]], "object objects"),
        ([{iter([])}], "set objects"),
        ([1j], "complex128"),
        ([dt.time(1, tzinfo=dt.timezone.utc)], "zone"),
        (pd.Categorical([object()]), "object objects"),
    ],
)
@pytest.mark.parametrize("method", ["rows-x1", "rows-v1"])
def test_a_column_with_no_value_to_hash_is_named_and_the_others_keep_their_sums(
    values, reason, method
):
    found = fingerprint(column(values).assign(kg=4), method)
    assert found.data_hash is None
    assert found.exact_hash is None
    assert found.row_count == 1
    assert found.error.startswith("column v ")
    assert reason in found.error
    assert [c.sum for c in found.columns] == [fingerprint(column([4])).columns[0].sum, None]


def test_a_value_that_contains_itself_is_an_error_not_a_hang():
    loop = []
    loop += [loop, loop]
    values = np.empty(1, object)
    values[0] = loop
    assert "contains itself" in fingerprint(column(values)).error


def test_polars_objects_are_not_hashed_by_address():
    assert "column v" in fingerprint(pl.DataFrame({"v": [object()]})).error


def test_dict_keys_that_vary_by_row_stay_out_of_the_type_name():
    assert (
        fingerprint(column([{"a@example.org": 1}, {"b@example.org": 1}])).columns[0].type == "mixed"
    )


def test_a_dictionary_larger_than_its_chunk_gives_its_values():
    names = pa.array([f"n{number}" for number in range(500)])
    encoded = pa.DictionaryArray.from_arrays([7, None, 499], names)
    assert data_hash(pa.table({"v": encoded})) == data_hash(column(["n7", None, "n499"]))


@pytest.mark.parametrize(
    ("change", "order_differs"),
    [
        (lambda df: df.iloc[::-1].reset_index(drop=True), True),
        (lambda df: df[df.columns[::-1]], True),
        (lambda df: df.set_axis([2024, 2025, 2026]), True),
        (lambda df: df.set_index("shop"), False),
        (lambda df: df.astype({"kg": "Int64"}), False),
        (lambda df: df.astype({"shop": "category"}), False),
        (lambda df: df.astype({"day": "datetime64[s]"}), False),
    ],
)
def test_the_exact_digest_sees_what_the_data_hash_ignores(change, order_differs):
    before, after = fingerprint(SALES), fingerprint(change(SALES))
    assert before.data_hash == after.data_hash
    assert before.schema_hash == after.schema_hash
    assert before.exact_hash != after.exact_hash
    assert (before.order_hash != after.order_hash) == order_differs
    assert fingerprint(SALES.copy()).exact_hash == before.exact_hash


@pytest.mark.parametrize(
    "frames",
    [
        [column(pd.Categorical(["a"], order)) for order in (["a", "b"], ["b", "a"])],
        [column(pd.to_datetime([0], utc=True).tz_convert(zone)) for zone in ("UTC", "Asia/Tokyo")],
        [column([1, 1.0], object), column([1.0, 1], object)],
        [pd.Series([1], name="v"), column([1])],
        [pd.DataFrame({0: [1]}), pd.DataFrame({"0": [1]})],
    ],
)
def test_the_exact_digest_sees_category_order_zones_and_python_types(frames):
    a, b = map(fingerprint, frames)
    assert a.data_hash == b.data_hash
    assert a.exact_hash != b.exact_hash


def test_only_an_index_other_than_row_positions_counts_as_ignored_labels():
    counted = SALES.set_axis([0, 1, 2])
    assert fingerprint(counted) == fingerprint(SALES)
    assert not fingerprint(counted).labels_ignored
    assert fingerprint(SALES.iloc[1:]).labels_ignored


@pytest.mark.parametrize("rule", pandas_rules())
def test_rows_v1_gives_the_engines_digest_or_an_error_never_a_third(rule):
    from ubunye.lineage.content_hash import fingerprint as engine_fingerprint

    frame = pandas_rules()[rule][0]
    ours = fingerprint(frame, "rows-v1")
    refused = {"intervals", "periods", "uuids", "repeated_labels", "mixed", "sparse"}
    if rule in refused:
        assert ours.data_hash is None
        assert "column" in ours.error
    else:
        theirs = engine_fingerprint(
            pd.DataFrame(frame.rename(frame.name or "value") if frame.ndim == 1 else frame)
        )
        assert ours.error is None
        assert ours.data_hash == theirs.data_hash
        assert ours.schema_hash == theirs.schema_hash


@pytest.mark.parametrize("first", ["a first", "a null"])
def test_rows_v1_is_the_engines_over_several_chunks_of_repeated_and_distinct_values(first):
    from ubunye.lineage.content_hash import fingerprint as engine_fingerprint

    random, rows = np.random.default_rng(7), 34_000
    kinds = {
        "whole": lambda n: n,
        "money": lambda n: n / 4,
        "tiny": lambda n: n / 1e9 or -0.0,
        "text": lambda n: f"é{n}",
        "quoted": lambda n: f'"{n}\n',
        "day": lambda n: dt.date.min + dt.timedelta(n * 90),
    }
    columns = {first: [None if first == "a null" and n % 3 else 1.5 for n in range(rows)]}
    for (name, value), count in itertools.product(kinds.items(), (5, 40_000)):
        values = [*map(value, random.integers(0, count, rows).tolist())]
        columns[f"{name} {count}"] = values
        columns[f"{name} {count} with nulls"] = [*values[:-9], *[None] * 9]
    frame = pd.DataFrame(columns).astype({"text 5": "category", "quoted 5": object})
    assert fingerprint(frame, "rows-v1").data_hash == engine_fingerprint(frame).data_hash


def test_an_unknown_method_is_refused():
    with pytest.raises(UbunyeError, match="Use rows-x1 or rows-v1"):
        fingerprint(SALES, "md5")


@given(
    cells=st.lists(st.sampled_from([0, 1, 2]), max_size=12),
    kinds=st.sampled_from(
        [(0, 5, 7), (np.nan, 0.0, 1.5), (0.0, np.nan, 2.0), (False, True, True), ("", "a", "b")]
    ),
)
def test_a_sparse_column_hashes_as_its_dense_form_does(cells, kinds):
    dense = pd.Series(
        [kinds[0], *(kinds[n] for n in cells)], dtype=object if kinds[0] == "" else None
    )[1:]
    sparse = dense.astype(pd.SparseDtype(dense.dtype, kinds[0]))
    assert fingerprint(sparse).data_hash == fingerprint(dense).data_hash
    assert fingerprint(sparse).order_hash == fingerprint(dense).order_hash


def test_a_polars_frame_that_arrow_cannot_hold_does_not_fail_its_task():
    # The code does not spell the output's name, so the task looks for it among the cells.
    huge = pl.Series("n", [1], pl.Int128)
    with task("t") as run:
        run.output("huge".upper(), huge)
    (output,) = run.receipt.outputs
    assert "holds values of type Int128" in output.hash_error


def test_a_tall_frames_sample_has_the_text_of_evenly_spaced_rows_of_every_chunk():
    rows = 100_000
    words = pa.array([f"w{n}" for n in range(rows)], pa.large_string())
    chunked = pa.chunked_array([words[:50], words[:0], words[50:70_001], words[70_001:]])
    frame = pd.DataFrame({"n": range(rows), "objects": pd.Series(words.to_pylist(), dtype=object)})
    frame["arrow"] = pd.arrays.ArrowExtensionArray(chunked)
    frame["text"] = pd.arrays.ArrowStringArray(chunked)
    frame["category"] = frame["objects"].astype("category")
    frame.index = pd.Index(frame["objects"], name="label")
    wanted = {"w0", "w50", "w51", "w70050", "w99950"}
    found = dict(adapt(adapt(frame).sample()).find_texts(wanted))
    assert found == dict.fromkeys(["label", *frame.columns[1:]], wanted - {"w51"})
