"""The C extension against the portable path, and the threads that both run on."""

import datetime as dt
import os
import subprocess
import sys
import sysconfig
import threading
from decimal import Decimal
from unittest.mock import patch

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import REPOSITORY
from support.frames import VALUES
from xxhash import xxh64_intdigest

from ubunye_core import UbunyeError, fingerprint
from ubunye_core.adapters.pandas import float_lists
from ubunye_core.hashing import loops, rows_x1, workers
from ubunye_core.hashing.rows_x1 import Table, TypedColumn
from ubunye_core.hashing.tags import Tag
from ubunye_core.hashing.value_cells import value_cell
from ubunye_core.hashing.xxh64 import chain


def both_agree(frame, chunk_rows=rows_x1.CHUNK_ROWS):
    assert loops.native, "the C extension was not built: install a C compiler"
    with patch.object(rows_x1, "CHUNK_ROWS", chunk_rows):
        native = fingerprint(frame)
    rows_x1.forget()
    with patch.object(loops, "native", None):
        assert native == fingerprint(frame)
        assert native.error is None


@pytest.mark.parametrize("kind", VALUES, ids=str)
@given(data=st.data())
def test_twins_on_sliced_chunked_and_nullable_arrays(kind, data):
    values = st.lists(st.none() | VALUES[kind], max_size=9)
    chunks = [pa.array(data.draw(values), kind)[data.draw(st.integers(0, 3)) :] for _ in range(3)]
    both_agree(pa.table({"v": pa.chunked_array(chunks, kind)}), data.draw(st.integers(1, 30)))


@given(
    st.sampled_from(
        [
            st.text(st.characters(), max_size=70),
            st.dates(),
            st.floats(),
            st.integers(-(2**63), 2**63 - 1),
        ]
    ).flatmap(
        lambda values: (
            st.lists(values | st.sampled_from([None, np.nan, pd.NA]), max_size=20)
            | st.lists(values, max_size=20)
        )
    ),
    st.sampled_from([1, 2, -1]),
)
def test_twins_on_pandas_columns_in_any_layout(values, step):
    both_agree(
        pd.DataFrame(
            {"object": pd.Series(values, dtype=object), "inferred": pd.Series(values)}
        ).iloc[::step],
        7,
    )


def test_twins_on_every_day_of_four_centuries_and_on_floats_at_the_edges():
    both_agree(pd.Series([dt.date(1800, 1, 1) + dt.timedelta(n) for n in range(146_097)]))
    edges = [0.0, -0.0, 2.0**63, -(2.0**63), np.nextafter(2.0**63, 0), np.inf, -np.inf, 5e-324]
    both_agree(pd.Series(edges))
    unaligned = np.frombuffer(b"\0" + np.array(edges).tobytes(), np.float64, offset=1)
    both_agree(pd.Series(unaligned, copy=False))


@pytest.mark.parametrize("seed", range(4))
def test_twins_on_columns_long_enough_for_whole_blocks(seed):
    random, rows = np.random.default_rng(seed), 1500 + 77 * seed
    edges = [0.0, -0.0, 0.5, -1.5, 2.0**51, 2.0**51 - 1, 0.25 - 2.0**51, 2.0**52 + 1, np.inf]
    # Alike but for their length, or for one byte of any of the words that the memo compares.
    texts = [pad * n + end for n in range(34) for pad in "a\0" for end in ("", "b", "é")]
    texts = [random.choice(np.array(texts, object), rows), random.choice(texts[:9], rows)]
    table = pa.table(
        {
            "whole": random.integers(-(2**63), 2**63, rows),
            "small": np.round(random.normal(0, 50, rows), seed % 2),
            "scaled": np.trunc(random.normal(0, 2.0**48, rows) * 2) / 2,
            "bits": random.integers(0, 2**64, rows, np.uint64).view(np.float64),
            "edges": random.choice([*edges[: 3 * seed], np.nan, -np.nan], rows),
            "texts": pa.array(texts[0], pa.large_string()),
            "few": texts[1],
            "all different": [f"{n:x}" for n in range(rows)],
        }
    )
    both_agree(table[seed:])
    both_agree(table.to_pandas().astype({"texts": object, "few": object}), 700)


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_twins_and_arrow_on_times_before_1970_and_missing_ones(unit):
    ticks = np.random.default_rng(1).integers(-3000, 3000, 5000)
    ticks[:600] *= 1000
    ticks[700::97] = -(2**63)
    frame = pd.DataFrame({"at": ticks.view(f"M8[{unit}]")})
    both_agree(frame, 999)
    one_by_one = sum(map(value_cell, frame["at"])) % 2**64
    assert int(fingerprint(frame).columns[0].sum, 16) == one_by_one
    assert fingerprint(frame).data_hash == fingerprint(pa.table(frame)).data_hash


@given(
    st.lists(
        st.none() | st.lists(st.floats(), max_size=5) | st.tuples(st.floats()), max_size=30
    ).flatmap(lambda rows: st.sampled_from([rows, [*rows, [1.5, 2]], [*rows, [None]]]))
    | st.lists(st.none() | st.integers() | st.text() | st.booleans() | st.dates(), max_size=30)
)
def test_twins_and_single_values_on_lists_of_floats_and_on_mixed_values(values):
    column = pd.Series(values, dtype=object)
    with patch.object(float_lists, "MOST_ELEMENTS_AT_ONCE", 20):
        both_agree(column)
    assert int(fingerprint(column).columns[0].sum, 16) == sum(map(value_cell, values)) % 2**64


class Name(str):
    pass


@pytest.mark.parametrize("usual", ["text", dt.date(2026, 1, 1)])
@pytest.mark.parametrize(
    "odd", [1.5, 7, np.nan, pd.NaT, Name("x"), "\ud800", Decimal("NaN"), dt.datetime(2026, 1, 1)]
)
def test_twins_see_one_odd_value_wherever_it_is(usual, odd):
    """Whether or not it is among the values that are sampled to guess the column's type."""
    frames = [pd.Series([usual] * 600, dtype=object) for _ in range(3)]
    frames[0][0] = frames[1][599] = odd
    first, last, without = map(fingerprint, frames)
    both_agree(frames[1], 100)
    assert first.data_hash == last.data_hash
    assert first.schema_hash == last.schema_hash
    assert last.data_hash not in (None, without.data_hash)


def test_a_decimal_nan_among_numbers_is_never_null():
    with_nan, without = (pd.Series([Decimal(1), v, pd.NA]) for v in (Decimal("NaN"), pd.NA))
    assert fingerprint(with_nan).data_hash != fingerprint(without).data_hash


def test_twins_and_the_reference_at_every_length_up_to_a_buffers_last_byte():
    for size in range(200):
        data = np.frombuffer(bytes(range(size)), np.uint8).copy()
        (cell,) = loops.computed(
            loops.span_cells(Tag.BYTES, data.data, np.array([0, size], np.int32))
        )
        assert cell == xxh64_intdigest(data, chain(Tag.BYTES))


@pytest.mark.parametrize("bounds", [[0, 4], [2, 1], [-1, 1]])
def test_twins_never_read_past_a_buffer_whose_offsets_are_wrong(bounds):
    with pytest.raises(ValueError, match="do not fit"):
        loops.computed(loops.span_cells(Tag.BYTES, memoryview(b"abc"), np.array(bounds, np.int64)))


@pytest.mark.sanitizer
def test_the_same_under_the_address_sanitizer(tmp_path):
    library = tmp_path / "_native.so"
    flags = [
        "-shared",
        "-fPIC",
        "-O1",
        *["-DPy_LIMITED_API=0x030B0000"] * (sys.version_info >= (3, 11)),
        "-g",
        "-fsanitize=address,undefined",
        "-fno-sanitize-recover=all",
    ]
    source = REPOSITORY / "ubunye_core/hashing/_native.c"
    subprocess.run(
        [
            "gcc",
            *flags,
            "-Wall",
            "-Werror",
            "-I",
            sysconfig.get_path("include"),
            source,
            "-o",
            library,
        ],
        check=True,
    )
    runtime = [
        subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    script = (
        "import importlib.util as u, sys, pytest; from ubunye_core.hashing import loops\n"
        f"loops.native = u.module_from_spec(u.spec_from_file_location('_native', {str(library)!r}))\n"
        f"sys.exit(pytest.main([{__file__!r}, '-q', '-s', '-k', 'twins', '-p', 'no:cacheprovider']))"
    )
    # The system's allocator everywhere, or the sanitizer would not know where a buffer ends.
    settings = {
        "LD_PRELOAD": " ".join(runtime),
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
    }
    settings |= {"ARROW_DEFAULT_MEMORY_POOL": "system", "PYTEST_ADDOPTS": "", "EXAMPLES": "12"}
    done = subprocess.run(
        [sys.executable, "-c", script], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "150000 100000"}, 1),
        ({"cpu.max": "300000 100000"}, 3),
        ({"cpu.max": "max 100000"}, 6),
        ({"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 6),
    ],
)
def test_threads_keep_to_a_containers_limit(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(6), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(f"{text}\n")
    assert workers.worker_count(tmp_path) == expected


def test_the_number_of_threads_can_be_set_and_changes_no_digest(monkeypatch):
    frame, found = pd.DataFrame({"n": range(200_000), "s": "a"}), set()
    for count in (1, 3):
        monkeypatch.setenv("UBUNYE_HASH_WORKERS", str(count))
        together = threading.Barrier(count, timeout=60)
        used = workers.in_order(
            lambda rows, stopped, b=together: (b.wait(), threading.get_ident())[1], [slice(0)] * 6
        )
        assert len(set(used)) == count
        rows_x1.forget()
        found.add(fingerprint(frame))
    assert len(found) == 1
    monkeypatch.setenv("UBUNYE_HASH_WORKERS", "many")
    with pytest.raises(UbunyeError, match="UBUNYE_HASH_WORKERS is not a number"):
        fingerprint(frame)


@pytest.mark.posix
def test_ctrl_c_stops_a_hash_at_the_next_column(monkeypatch):
    monkeypatch.setenv("UBUNYE_HASH_WORKERS", "2")
    calls = []

    def cells(rows):
        calls.append(rows)
        if len(calls) == 5:
            threading.Thread(target=os.kill, args=(os.getpid(), 2)).start()
        threading.Event().wait(0.01)
        return np.zeros(rows.stop - rows.start, np.uint64)

    table = Table(10**7, [TypedColumn(str(n), "int64", cells) for n in range(5000)])
    with pytest.raises(KeyboardInterrupt):
        rows_x1.rows_x1(table)
    assert len(calls) < 2500  # of 5,000 in each of 306 chunks
    assert not any(thread.name.startswith("ubunye-hash") for thread in threading.enumerate())
