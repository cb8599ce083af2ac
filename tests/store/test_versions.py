"""Table versions: what reads back, what a reference means, and what gc may free."""

import datetime as dt
import enum
import shutil
import subprocess
import sys
import tracemalloc
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from support import FIXTURES
from support.commands import git, keep, receipt_file, record
from support.frames import pandas_rules
from support.vectors import DIGESTS, vector

from ubunye_core import UbunyeError, fingerprint, read_table, task
from ubunye_core.adapters.eager import adapt, storing
from ubunye_core.adapters.pandas import packing

TABLES = Path(".ubunye/private/tables")
SALES = pd.DataFrame(
    {
        "shop": pd.Categorical(["b", "a", "b"], ["c", "b", "a"], ordered=True),
        "at": pd.date_range("2026-10-25", periods=3, freq="h", tz="Europe/Berlin"),
        "qty": pd.array([1, None, 2**55 + 1], "Int64"),
        "eur": [-0.0, np.nan, 2.5],
    }
)
FRAMES = {
    "plain": SALES,
    "filtered": SALES[::-1][:2],
    "empty": SALES[:0],
    "no columns": SALES[[]],
    "series": SALES.set_index("at").eur,
    "cut": pd.cut(SALES.eur, [-1, 1, 3]).to_frame(),
    "pivot": SALES.pivot_table(["eur"], "shop", "at", ["sum", "count"], observed=False),
    "resampled": SALES.set_index("at").eur.resample("2h").sum().to_frame(),
    "periods": pd.DataFrame(
        {0: [1, 2], (1, "a"): [3, 4]}, pd.period_range("2026", periods=2, freq="Q")
    ),
    "repeated labels": pd.DataFrame([[1, "a"]], columns=["x", "x"]),
    "sparse": pd.DataFrame({"s": pd.arrays.SparseArray([0, 0, 7], fill_value=0)}),
    "texts": pd.DataFrame(
        {
            kind: pd.Series(["a", None], dtype=kind)
            for kind in ("string[python]", "string[pyarrow]", "str", "object")
        }
    ),
    "objects": pd.DataFrame(
        {
            "nan": ["a", np.nan],
            "money": [Decimal("1.50"), None],
            "days": [dt.date(1, 1, 1), None],
            "odd": ["\ud800", "b"],
            "bytes": [b"\0", b""],
            "arrays": [np.array([[1, 2]]), np.array(["a", None], object)],
            "pandas": [pd.Timestamp("2026-01-01 00:00:00.000000001", tz="Asia/Tokyo"), pd.NaT],
            "others": [pd.Interval(1, 2), pd.Period("2026-01")],
            "scalars": [np.float32(0.1), np.str_("")],
        },
        dtype=object,
    ),
    **{name: frame for name, (frame, _) in pandas_rules().items()},
}


def assert_identical(back, frame):
    check = pd.testing.assert_series_equal if frame.ndim == 1 else pd.testing.assert_frame_equal
    assert fingerprint(back).exact_hash == fingerprint(frame).exact_hash
    assert repr(back.to_numpy().tolist()) == repr(frame.to_numpy().tolist())
    check(back, frame, check_exact=True, check_index_type=True)


@pytest.fixture(params=["whole", "by column"])
def either_format(request, monkeypatch):
    if request.param == "by column":
        monkeypatch.setattr(storing, "_LEAST_BYTES", 1)


@pytest.mark.usefixtures("either_format")
@pytest.mark.parametrize("name", FRAMES)
def test_a_frame_reads_back_as_it_was(name):
    assert keep(FRAMES[name]).outputs[0].not_kept is None
    assert_identical(read_table("out@HEAD"), FRAMES[name])


@pytest.mark.usefixtures("either_format")
@pytest.mark.parametrize("name", DIGESTS)
def test_so_does_one_of_arrow_or_polars(name):
    table = vector(name)
    for frame in (table, table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table)):
        keep(frame)
        back = read_table("out")
        assert type(back) is type(frame)
        assert fingerprint(back) == fingerprint(frame)


PLAIN = st.recursive(
    st.one_of(
        st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.binary(), st.decimals(allow_nan=False),
        st.dates(), st.times(), st.timedeltas(), st.uuids(), st.just(pd.NA),
        st.datetimes(dt.datetime(1970, 1, 2), dt.datetime(2200, 1, 1), timezones=st.none() | st.just(dt.timezone.utc)),
    ),
    lambda inner: st.lists(inner, max_size=3) | st.tuples(inner) | st.dictionaries(st.text() | st.integers(), inner, max_size=2),
    max_leaves=4,
)  # fmt: skip


@st.composite
def columns(draw, rows):
    def numpy(*kinds):
        return draw(arrays.arrays(st.sampled_from(kinds), rows))

    def each(values):
        return draw(st.lists(st.none() | values, min_size=rows, max_size=rows))

    moments = st.datetimes(dt.datetime(1900, 1, 1), dt.datetime(2200, 1, 1))
    makers = [
        lambda: numpy("?", "i1", "u8", "i8", "f4", "f8"),
        lambda: pd.array(
            each(st.integers(0, 99)), draw(st.sampled_from(["Int8", "UInt64", "Float32"]))
        ),
        lambda: pd.array(each(st.booleans()), "boolean"),
        lambda: pd.array(each(st.text()), "string"),
        lambda: pd.Categorical(
            each(st.sampled_from("abc")), draw(st.permutations("abcd")), draw(st.booleans())
        ),
        lambda: (
            pd.to_datetime(each(moments), utc=True)
            .tz_convert(draw(st.sampled_from(["Europe/Dublin", None])))
            .array
        ),
        lambda: pd.to_timedelta(each(st.integers(-(10**15), 10**15))).array,
        lambda: np.fromiter(each(PLAIN), object, rows),
    ]
    values = draw(st.sampled_from(makers))()
    return pd.Series(values, dtype=values.dtype)


@st.composite
def frames(draw):
    rows = draw(st.integers(0, 5))
    frame = pd.concat(draw(st.lists(columns(rows), min_size=1, max_size=4)), axis="columns")
    labels = st.lists(
        st.integers(0, 2) | st.sampled_from("ab"), min_size=frame.shape[1], max_size=frame.shape[1]
    )
    frame.columns = (
        pd.MultiIndex.from_arrays([draw(labels), draw(labels)])
        if draw(st.booleans())
        else draw(labels)
    )
    index = draw(columns(rows))
    if draw(st.booleans()):
        frame.index = pd.Index(index, dtype=index.dtype, name=draw(st.none() | st.text()))
    return frame


@given(frames(), st.sampled_from([1, 20, 1000]), st.sampled_from([0, 256]))
def test_any_frame_reads_back_equal(tmp_path_factory, frame, least_shared, wide):
    with patch.object(storing, "_LEAST_BYTES", least_shared), patch.object(packing, "_WIDE", wide):
        packed, folder = adapt(frame).pack(), tmp_path_factory.mktemp("version")
    packed.write(folder)
    shared = []
    for column in packed.columns:
        column.write(path := folder / f"{len(shared)}.shared")
        shared.append(memoryview(bytearray(path.read_bytes())))
    back = adapt(frame).from_arrow(
        packed.layout, storing.read_tables(folder, packed.layout, shared)
    )
    assert fingerprint(back) == fingerprint(frame)
    for one, other in ((back, frame), (back.index.to_frame(), frame.index.to_frame())):
        assert list(one.dtypes) == list(other.dtypes)
        assert repr(one.astype(object).to_numpy().tolist()) == repr(
            other.astype(object).to_numpy().tolist()
        )
    assert list(back.columns) == list(frame.columns)
    assert back.index.name == frame.index.name


@pytest.mark.usefixtures("either_format")
def test_identical_content_is_stored_once_and_near_twins_are_not_confused():
    first = keep(SALES).outputs[0]
    files = {path: path.stat().st_mtime_ns for path in TABLES.rglob("*.arrow")}
    assert keep(SALES.copy(), "other").outputs[0].kept == first.kept
    assert {path: path.stat().st_mtime_ns for path in TABLES.rglob("*.arrow")} == files
    for twins in ([[0.0], [-0.0]], [[[[1]]], [[(1,)]]], [["a", None, np.nan], ["a", np.nan, None]]):
        keys = [
            keep(pd.Series(v, dtype=None if v[0] == 0 else object)).outputs[0].kept.key
            for v in twins
        ]
        assert keys[0] != keys[1]


@pytest.mark.usefixtures("either_format")
def test_a_version_is_the_frame_when_it_was_hashed_and_edits_never_reach_it():
    frame = SALES.copy()
    with task("t") as run:
        run.output("out", frame)
        frame.loc[0, "eur"] = 9
    back = read_table("out")
    back.loc[1, ["eur", "qty"]] = 9
    assert_identical(read_table("out"), SALES)


class Size(enum.IntEnum):
    SMALL = 1


@pytest.mark.parametrize(
    ("frame", "options", "reason"),
    [
        (
            pd.DataFrame({"size": pd.Series([Size.SMALL], dtype=object)}),
            {},
            "column size holds values of type Size",
        ),
        (pd.DataFrame({"sets": [{1}]}), {}, "column sets holds values of type set"),
        (pd.DataFrame({"rest": [iter(())]}), {}, "it has no hash"),
        (pd.DataFrame({"n": range(1000)}), {}, "over 0.005 MB (UBUNYE_KEEP_MAX_MB)"),
        (SALES, {"keep": False}, "turned off"),
    ],
)
def test_what_is_not_kept_says_why(monkeypatch, frame, options, reason):
    monkeypatch.setenv("UBUNYE_KEEP_MAX_MB", "0.005")
    assert reason in keep(frame, **options).outputs[0].not_kept
    with pytest.raises(UbunyeError, match="out@1 has a receipt but was not kept") as raised:
        read_table("out")
    assert reason in str(raised.value)
    assert not list(TABLES.rglob("*.arrow"))


def test_a_failed_run_leaves_no_version_and_no_rows():
    with pytest.raises(KeyError), task("t") as run:  # noqa: PT012
        run.output("out", SALES)
        raise KeyError
    assert not list(TABLES.rglob("*.arrow"))
    with pytest.raises(UbunyeError, match="no task has made one"):
        read_table("out")


def test_rows_and_code_are_private_and_a_clone_says_that_it_has_none(project, monkeypatch, cli):
    git("init")
    record()
    Path(".ubunye/.gitignore").unlink()
    git("add", ".")
    git("commit", "-m", "receipts")
    assert "private" not in git("ls-files")
    git("clone", ".", "../clone")
    monkeypatch.chdir("../clone")
    with pytest.raises(UbunyeError, match="adults@1 has a receipt here but no rows"):
        read_table("adults")
    assert "not on this machine" in cli("history", "adults").out
    cli("history", "--code", "adults@1").refused("source is not here")
    assert cli("verify").code == 0
    assert cli("verify", "--json").json["unchecked"] == 1


@pytest.fixture
def runs():
    """Four versions of adults, whose one age is 21, 22, 23 and 24, and a failure among them."""
    return [
        record(ages=(21,)),
        record(ages=(22,)),
        record(fail=True),
        record(ages=(23,)),
        record(ages=(24,)),
    ]


def ages(reference):
    found = read_table(reference)
    return [frame.age[0] for frame in found] if isinstance(found, list) else found.age[0]


def test_references(runs):
    expected = {
        "HEAD": 24,
        "head^": 23,
        "HEAD^^": 22,
        "HEAD~3": 21,
        "HEAD~": 23,
        "3": 23,
        runs[1].run_id: 22,
        runs[0].short_id: 21,
    }
    expected |= {"HEAD~2..HEAD": [22, 23, 24], "1..1": [21]}
    assert {point: ages(f"adults@{point}") for point in expected} == expected
    assert ages("adults.adults@1") == ages("notebooks/default/adults.adults@1") == 21


@pytest.mark.parametrize(
    ("reference", "phrase"),
    [
        ("adults@HEAD~4", "It has 4 versions: @4 (run "),
        ("adults@0", "does not exist"),
        ("adults@abcdef12", "does not exist"),
        ("adults@3..2", "older version first"),
        ("adults@yesterday", "is not a reference"),
        ("adlts@HEAD", "Did you mean adults?"),
    ],
)
def test_an_unknown_reference_lists_what_exists(runs, reference, phrase):
    with pytest.raises(UbunyeError) as raised:
        read_table(reference)
    assert phrase in str(raised.value)


def test_a_name_that_two_tasks_make_needs_its_task_or_a_run_id():
    first, _ = (
        record("eu/a.b", (30,), outputs=["out.csv"]),
        record("other", (40,), outputs=["out.csv"]),
    )
    with pytest.raises(UbunyeError, match=r"Choose one: other\.out\.csv, eu/a\.b\.out\.csv"):
        read_table("out.csv@HEAD")
    assert ages("a.b.out.csv@HEAD") == ages(f"out.csv@{first.run_id}") == 30


def test_a_damaged_receipt_is_never_counted_past(runs):
    path = receipt_file(runs[3])
    path.write_bytes(path.read_bytes()[:200])
    assert ages("adults@HEAD") == 24
    assert ages("adults@2") == 22
    assert ages(f"adults@{runs[0].run_id}") == 21
    for point in ("HEAD~1", "3", "4", "1..HEAD", runs[3].short_id):
        with pytest.raises(UbunyeError, match=path.name):
            read_table(f"adults@{point}")


def test_head_is_fixed_when_a_run_starts_and_the_version_is_an_input():
    first = record(ages=(21,))
    with task("reader") as run:
        record(ages=(22,))
        assert ages("adults@HEAD") == 21
    (read,) = run.receipt.inputs
    assert read.name == "adults@HEAD"
    assert read.version_of == f"adults.adults@{first.run_id}"


def test_four_processes_make_four_versions_in_one_order():
    script = (
        "import os, pandas as pd, ubunye_core\n"
        "with ubunye_core.task('t') as run:\n"
        "    run.output('own', pd.DataFrame({'pid': [os.getpid()]})); run.output('shared', pd.Series([1]))"
    )
    children = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(4)]
    assert [child.wait() for child in children] == [0] * 4
    assert sorted(frame.pid[0] for frame in read_table("own@1..4")) == sorted(
        c.pid for c in children
    )
    assert [list(series) for series in read_table("shared@1..4")] == [[1]] * 4


def test_verify_names_damage_and_a_rerun_mends_it(runs, cli):
    assert cli("verify").out == "Kept versions: 4 intact.\n"
    flipped, lost = (TABLES / runs[number].outputs[0].kept.key for number in (0, 1))
    (file,) = flipped.glob("0.arrow")
    file.write_bytes(file.read_bytes().replace(b"ARROW1", b"ARROW2", 1))
    shutil.rmtree(lost)
    checked = cli("verify")
    assert checked.code == 1
    assert all(
        text in checked.out
        for text in ("adults@1 is damaged", "adults@2 is missing", "2 intact, 2 damaged")
    )
    with pytest.raises(UbunyeError, match="damaged"):
        read_table("adults@1")
    record(ages=(21,)), record(ages=(22,))
    assert cli("verify").code == 0
    assert ages("adults@1..2") == [21, 22]


def test_verify_hashes_the_rows_and_does_not_only_trust_the_files(runs, cli):
    one, other = (TABLES / runs[number].outputs[0].kept.key for number in (0, 1))
    shutil.rmtree(one)
    shutil.copytree(other, one)
    assert "adults@1 does not have its receipt's hash" in cli("verify").out


def test_gc_frees_old_rows_but_no_receipt_no_head_and_nothing_shared(runs, cli):
    record("other", ages=(21,), outputs=["copy"])
    assert "would free" in cli("gc", "--keep", "2").out
    assert ages("adults@2") == 22
    assert cli("gc", "--older-than", "1h", "--yes").out == "There is nothing to free.\n"
    assert cli("gc", "--keep", "2", "--yes", "--json").json["versions"] == ["adults@2"]
    assert cli("gc", "--older-than", "2999-01-01", "--yes", "--json").json["versions"] == [
        "adults@3"
    ]
    assert ages("adults@1") == 21
    assert ages("adults@HEAD") == 24
    assert cli("verify").code == 0
    with pytest.raises(UbunyeError, match="adults@2 was freed by gc"):
        read_table("adults@2")
    assert [row["data"] for row in cli("history", "adults", "--json").json] == [
        "kept",
        "freed by gc",
        "freed by gc",
        "kept",
    ]


def test_gc_spares_what_a_running_task_is_about_to_share(runs, cli):
    with task("slow") as run:
        run.output("same", pd.DataFrame({"age": [21]}))
        run.output("new", pd.DataFrame({"age": [99]}))
        assert cli("gc", "--keep", "1", "--yes", "--json").json["versions"] == [
            "adults@2",
            "adults@3",
        ]
    assert ages("same") == 21
    assert ages("new") == 99


def test_gc_refuses_to_guess(runs, cli):
    cli("gc", "--yes").refused("--keep N")
    cli("gc", "--keep", "0").refused("--keep")
    cli("gc", "--older-than", "30").refused("not an age or a date")
    receipt_file(runs[4]).write_text("{")
    cli("gc", "--keep", "1", "--yes").refused("Nothing was freed", "unreadable")


def test_kept_rows_and_code_of_format_1_open_whole(cli):
    shutil.copytree(FIXTURES / "stores" / "format_1_kept", ".ubunye")
    back = read_table("sales")
    assert back.shop.cat.categories.tolist() == ["c", "b", "a"]
    assert back.qty[2] == 2**55 + 1
    assert str(back["at"].dt.tz) == "Europe/Berlin"
    assert back.mixed.tolist() == [(1, "a"), UUID(int=7), None]
    assert cli("verify").out == "Kept versions: 1 intact.\n"
    assert 'run.output("sales", sales)' in cli("history", "--code", "sales@1").out


def test_gc_leaves_the_newest_version_that_has_rows(runs, cli):
    record(ages=(25,), keep=False)
    cli("gc", "--keep", "1", "--yes")
    assert ages("adults@4") == 24


def test_gc_deletes_no_folder_on_a_receipts_word(runs, cli, project):
    (project / "precious").mkdir()
    path = receipt_file(runs[0])
    path.write_text(path.read_text().replace('"arrow"', f'"spark", "uri": "{project}/precious"'))
    assert "adults@1" in cli("gc", "--keep", "1", "--yes").out
    assert (project / "precious").exists()


def test_a_sparse_frame_is_hashed_and_kept_without_being_made_dense():
    rows, columns = 100_000, 200
    column = pd.arrays.SparseArray(np.where(np.arange(rows) % 9973, 0.0, 1.5), fill_value=0.0)
    frame = pd.DataFrame({f"c{n}": column for n in range(columns)})
    tracemalloc.start()
    keep(frame, reads={"given": frame})
    back, peak = read_table("out"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    pd.testing.assert_frame_equal(back, frame)
    # Its dense form would be 160 MB.
    assert peak < rows * columns * 8 / 5


def test_a_bare_name_means_the_table_when_another_task_has_a_number_of_that_name():
    with task("select") as run:
        run.output("adults", pd.DataFrame({"age": [34]}))
    with task("count") as run:
        run.output("adults", 1)
    assert read_table("adults@HEAD").age.tolist() == [34]
    assert read_table("count.adults@HEAD") == 1
