"""A remembered hash must be the one that a full pass would give."""

import datetime as dt
import gc
import threading
import weakref
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from ubunye_core import fingerprint
from ubunye_core.hashing import loops, memory, rows_x1

ROWS = 700


@pytest.fixture(autouse=True, params=["C", "NumPy"])
def passes(request, monkeypatch):
    """Remember small tables too, and give the chunks that were hashed in full."""
    hashed, chunk = [], rows_x1._chunk
    monkeypatch.setattr(rows_x1, "_chunk", lambda *given: hashed.append(1) or chunk(*given))
    monkeypatch.setattr(rows_x1, "CHUNK_ROWS", 300)
    monkeypatch.setattr(rows_x1, "FEWEST_ROWS_REMEMBERED", 1)
    monkeypatch.setattr(rows_x1, "MOST_SPENT_FETCHING", 2)
    if request.param == "NumPy":
        monkeypatch.setattr(loops, "native", None)
    rows_x1.forget()
    return hashed


def cold(frame):
    with patch.object(rows_x1, "FEWEST_ROWS_REMEMBERED", 10**9):
        return fingerprint(frame)


def beneath(array):
    """Return the array that owns the memory. Writing to it goes round pandas' copy on write."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def make(random):
    """Return a frame, and for each column a function that writes to it behind pandas' back."""

    def integers(dtype, top=9):
        return random.integers(0, top, ROWS).astype(dtype)

    def objects(one):
        return np.fromiter(map(one, range(ROWS)), object, ROWS)

    def wrap(values):
        return pd.Series(values, dtype=values.dtype, copy=False)

    def put(array, *choices):
        return lambda row: array.__setitem__(row, choices[random.integers(len(choices))])

    whole, small, floats, arrow = integers("i8"), integers("i4"), integers("f8"), integers("i8")
    times, codes, masked, mask = (
        integers("M8[ns]"),
        integers("i1", 3),
        integers("i8"),
        integers("?"),
    )
    letters = integers("u1") + 97
    offsets = np.arange(ROWS + 1, dtype=np.int32)
    strings = pa.StringArray.from_buffers(ROWS, pa.py_buffer(offsets), pa.py_buffer(letters))
    texts, days = objects(str), objects(lambda n: dt.date(2026, 1, 1 + n % 9))
    lists, dicts = objects(lambda n: [n / 2]), objects(lambda n: {"k": n})
    columns = {
        "whole": (whole, put(whole, 1, -1)),
        "small": (small, put(small, 1, -1)),
        "floats": (floats, put(floats, np.nan, 0.0, -0.0, 0.5)),
        "times": (times, put(times, np.datetime64("NaT", "ns"), np.datetime64(-1, "ns"))),
        "category": (pd.Categorical.from_codes(codes, list("abc")), put(codes, -1, 0, 2)),
        "masked": (pd.arrays.IntegerArray(masked, ~mask), put(masked, 1, -1)),
        "mask": (pd.arrays.IntegerArray(masked, mask), put(mask, True, False)),
        "arrow": (pd.arrays.ArrowExtensionArray(pa.array(arrow)), put(arrow, 1, -1)),
        "letters": (pd.arrays.ArrowExtensionArray(strings), put(letters, 65, 66)),
        "bounds": (
            pd.arrays.ArrowExtensionArray(strings),
            lambda row: put(offsets, offsets[row])(row + 1),
        ),
        "texts": (texts, put(texts, "x", None, np.nan, pd.NA, 1)),
        "days": (days, put(days, dt.date(1999, 1, 1), None, dt.datetime(2026, 1, 1))),
        "lists": (lists, lambda row: lists[row].append(0.5)),
        "dicts": (dicts, lambda row: dicts[row].update(k=-1)),
    }
    chosen = random.choice(list(columns), 5, replace=False).tolist()
    frame = pd.DataFrame({name: wrap(columns[name][0]) for name in chosen}, copy=False)
    return frame, [columns[name][1] for name in chosen]


def edit(frame, random):
    """Return the frame, changed through pandas or through an array that it hands out."""
    row, other = random.integers(ROWS, size=2).tolist()
    at = int(random.integers(frame.shape[1]))
    name, column = frame.columns[at], frame.iloc[:, at]
    match random.integers(9):
        case 0:
            frame.index = pd.Index(random.permutation(ROWS), name=random.choice([None, "id"]))
        case 1:
            frame.columns = [f"{random.choice(list('az'))}{label}" for label in frame.columns]
        case 2:
            return frame.iloc[::-1] if row % 2 else frame.sample(frac=1, random_state=row)
        case 3:
            frame.insert(0, name, frame.pop(name))
        case 4 if isinstance(column.dtype, np.dtype):
            owner = beneath(column.values if row % 2 else column.to_numpy())
            if owner.flags.writeable:
                owner.flat[row] = owner.flat[other]
        case 5 if column.dtype == "category":
            frame[name] = column.cat.rename_categories(list(random.permutation(list("abc"))))
        case 6 if column.dtype in ("int32", "int64"):
            frame[name] = column.astype("int64" if column.dtype == "int32" else "int32")
        case 7 if column.dtype != object:
            frame.iloc[row, at] = column.iloc[other]
        case 8 if not isinstance(frame.index, pd.RangeIndex):
            if (labels := beneath(frame.index.to_numpy())).flags.writeable:
                labels[[row, other]] = labels[[other, row]]
    return frame


@pytest.mark.parametrize("seed", range(12))
def test_a_remembered_hash_is_the_cold_one_after_any_edit(seed, passes):
    random = np.random.default_rng(seed)
    frame, writers = make(random)
    seen, recalled = set(), 0
    for step in range(30):
        passes.clear()
        found = fingerprint(frame)
        recalled += not passes
        assert found == cold(frame)
        assert found.error is None
        seen.add(found.exact_hash)
        if step < 12 or step % 2:
            writers[step % len(writers)](int(random.integers(ROWS)))
        else:
            frame = edit(frame, random)
    assert len(seen) > 5
    assert recalled


def test_a_copy_under_other_names_and_types_is_not_hashed_again_and_has_its_own_digests(passes):
    frame = pd.DataFrame({"a": np.arange(ROWS), "b": "text"})
    other = frame.astype({"a": "int32"}).rename(columns={"b": "c"})
    first = fingerprint(frame)
    passes.clear()
    second = fingerprint(other)
    assert not passes
    assert first != second == cold(other)


def test_the_same_bytes_as_another_kind_of_value_are_not_mistaken():
    bits = np.arange(1, ROWS + 1)
    kinds = [pd.Series(bits.view(kind)) for kind in ("i8", "f8", "M8[ns]", "M8[us]", "m8[us]")]
    kinds += [pa.table({"value": pa.array(["a"] * ROWS, kind)}) for kind in ("string", "binary")]
    assert len({fingerprint(one).data_hash for one in kinds}) == len(kinds)


def test_every_bit_and_the_order_of_words_count_in_a_checksum():
    words = np.zeros(100, np.uint64)
    found = {loops.checksum([words], 100)}
    for at, bit in np.ndindex(100, 64):
        words[at] = 1 << bit
        found.add(loops.checksum([words], 100))
        words[at] = 0
    assert len(found) == 6401


def test_a_write_during_a_hash_leaves_no_wrong_memory(monkeypatch):
    monkeypatch.setattr(rows_x1, "CHUNK_ROWS", 32_768)
    values, done = np.zeros(30_000), threading.Event()
    frame = pd.Series(values, copy=False)

    def flicker():
        while not done.wait(0.00001):
            values[-1] = 1 - values[-1]

    (writer := threading.Thread(target=flicker)).start()
    pairs = set()
    try:
        for _ in range(200):
            cells = loops.float_cells(values, 0)
            sums, checksum = loops.fold(np.zeros(len(values), np.uint64), [cells], True)
            pairs.add((checksum, *sums))
            fingerprint(frame)
    finally:
        done.set()
        writer.join()
    assert len(pairs) == len(dict(pairs)) <= 2
    assert fingerprint(frame) == cold(frame)


def test_the_memory_is_bounded_and_keeps_no_frame_alive(monkeypatch, passes):
    monkeypatch.setattr(memory, "MOST_RESULTS", 2)
    values = np.arange(ROWS)
    for shift in range(3):
        fingerprint(pd.Series(values + shift))
    passes.clear()
    fingerprint(pd.Series(values, copy=False))
    assert passes
    alive = weakref.ref(values)
    del values
    gc.collect()
    assert alive() is None
