"""Versions of a table share their columns, and none is ever the worse for it."""

import ast
import os
import shutil
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import FIXTURES
from support.commands import keep, program
from support.shared_columns import stored_versions

from ubunye_core import UbunyeError, read_table, task
from ubunye_core.adapters.eager import EagerAdapter
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Cell
from ubunye_core.plugins.registry import adapter_of
from ubunye_core.runtime.cell import CellBody
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.run import TaskRun
from ubunye_core.runtime.spec import TaskSpec
from ubunye_core.store import Store
from ubunye_core.store.snapshots.cache import SnapshotCache
from ubunye_core.store.snapshots.columns import SharedColumns
from ubunye_core.store.snapshots.folders import SnapshotFolders, bytes_under
from ubunye_core.store.snapshots.reading import Snapshot

TABLES = Path(".ubunye/private/tables")
ROWS = 12_500
COLUMN_BYTES = ROWS * 8


def frame(*seeds):
    return pd.DataFrame({f"c{n}": np.random.default_rng(n).random(ROWS) for n in seeds})


def files():
    return set(TABLES.glob("columns/*"))


def run_cell(value):
    namespace, spec = {}, TaskSpec(TaskName("cells", "nb", "c"), cell=Cell(number=1))
    run = TaskRun(
        spec, Context(), CellBody("x = 0", ast.parse("x = 0").body, namespace, {}), Plan()
    )
    run.prepare()
    namespace["x"] = value
    run.finish(None)
    return run.receipt.outputs[0]


def assert_same(back, value):
    assert type(back) is type(value)
    if isinstance(value, pd.DataFrame):
        pd.testing.assert_frame_equal(back, value, check_exact=True)
    elif isinstance(value, pa.Table):
        assert back.equals(value, check_metadata=True)
    else:
        assert back.equals(value)


@pytest.mark.parametrize("convert", [pd.DataFrame, pa.table, pl.from_pandas])
def test_five_tasks_that_each_add_a_column_take_little_more_than_one_copy(convert):
    versions = [convert(frame(*range(width))) for width in range(12, 18)]
    for number, version in enumerate(versions):
        keep(version, f"t{number}")
    assert len(files()) == 17
    assert bytes_under(TABLES) < 1.6 * 12 * COLUMN_BYTES
    for number, version in enumerate(versions):
        assert_same(read_table(f"t{number}.out"), version)


def test_a_renamed_or_moved_column_is_not_written_again():
    keep(frame(1, 2))
    written = {path: path.stat().st_mtime_ns for path in files()}
    keep(moved := frame(2, 1).rename(columns=str.upper))
    assert {path: path.stat().st_mtime_ns for path in files()} == written
    assert_same(read_table("out"), moved)


@pytest.mark.parametrize("rows", [3, ROWS])
def test_columns_that_are_nearly_the_same_are_never_confused(rows):
    zeros, counts = np.zeros(rows), np.arange(rows)
    payload = np.full(rows, 0x7FF8000000000001, "u8").view("f8")
    twins = [zeros, -zeros, zeros.astype("i8"), zeros.astype("M8[ns]"), zeros.astype("m8[ns]")]
    twins += [counts, counts[::-1], counts.astype("u8"), zeros + np.nan, payload]
    for convert in (pd.DataFrame, pa.table):
        for twin in twins:
            keep(convert({"x": twin}))
            back = np.asarray(read_table("out")["x"])
            assert (back.dtype, back.tobytes()) == (twin.dtype, twin.tobytes())


def test_what_is_read_back_is_writable_and_shares_nothing(cli):
    original = frame(1).assign(twin=frame(1).c1, n=pd.array(range(ROWS), "Int64"))
    keep(original)
    back, other = read_table("out"), read_table("out")
    for name in ("c1", "n"):
        back[name].array[0] = -1  # in place, past pandas' copy on write
    assert (back.c1[0], back.n[0], back.twin[0]) == (-1, -1, original.c1[0])
    assert cli("verify").code == 0
    for path in files():
        with open(path, "r+b") as file:
            file.write(bytes(COLUMN_BYTES))
    assert_same(other, original)


@pytest.mark.parametrize("width", [200, 5000])
def test_a_wide_table_takes_few_files_and_comes_back_in_few_blocks(width):
    wide = pd.DataFrame(np.random.default_rng(0).random((3, width)))
    wide[70], wide[71], wide[130] = ["a", "b", None], [1, 2, 3], pd.Timestamp("2026-01-01")
    keep(wide)
    assert len(list(TABLES.rglob("*"))) < 15
    back = read_table("out")
    assert back.equals(wide)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        back["new"] = back.iloc[0, 0] = 1


def test_an_edit_to_a_wide_table_writes_only_the_columns_around_it():
    wide = pd.DataFrame(np.random.default_rng(0).random((200, 640)))
    keep(wide)
    wide[100] += 1
    keep(wide)
    assert len(files()) == 11
    assert read_table("out").equals(wide)


def test_no_table_takes_more_than_a_thousand_files():
    table = pa.table(dict.fromkeys(map(str, range(1500)), pa.array(np.zeros(ROWS))))
    assert not adapter_of(table).pack(table).columns


def test_a_failed_run_leaves_no_column():
    with pytest.raises(KeyError), task("t") as run:  # noqa: PT012
        run.output("out", frame(1))
        raise KeyError
    assert not list(TABLES.rglob("*.arrow"))


def test_gc_frees_and_counts_only_the_columns_that_nothing_else_has(cli):
    for seeds in [(0, 1, 2), (0, 1, 3), (0, 4, 3)]:
        keep(frame(*seeds))
    foreseen, before = cli("gc", "--keep", "1", "--json").json["bytes"], bytes_under(TABLES)
    assert cli("gc", "--keep", "1", "--yes", "--json").json["bytes"] == foreseen
    assert before - bytes_under(TABLES) == foreseen
    assert len(files()) == 3
    assert_same(read_table("out"), frame(0, 4, 3))
    with pytest.raises(UbunyeError, match="out@1 was freed by gc"):
        read_table("out@1")


def test_gc_spares_a_column_that_a_running_task_relies_on(cli):
    keep(frame(1)), keep(frame(2))
    with task("slow") as run:
        run.output("both", frame(1, 3))
        assert cli("gc", "--keep", "1", "--yes", "--json").json["versions"] == ["t.out@1"]
    assert_same(read_table("both"), frame(1, 3))


@pytest.mark.parametrize("look", [1, 2])
def test_a_task_that_takes_up_a_column_in_the_middle_of_a_sweep_has_it(cli, monkeypatch, look):
    keep(frame(1)), keep(frame(2))
    sweep, looks = SharedColumns.sweep, []

    def interrupted(self, find_needed):
        def find():
            looks.append(needed := find_needed())
            if len(looks) == look:
                keep(frame(1, 3), "late")
            return needed

        sweep(self, find)

    monkeypatch.setattr(SharedColumns, "sweep", interrupted)
    cli("gc", "--keep", "1", "--yes")
    assert_same(read_table("late.out"), frame(1, 3))


@pytest.mark.parametrize("rows", [3, ROWS])
def test_a_snapshot_that_gc_sets_aside_while_it_is_being_read_is_read_whole(monkeypatch, rows):
    key, opened = keep(frame(1)[:rows]).outputs[0].kept.key, Snapshot.open

    def open_and_move(snapshot):
        found = opened(snapshot)
        Store().snapshots.set_aside([key])
        return found

    monkeypatch.setattr(Snapshot, "open", open_and_move)
    assert_same(read_table("out"), frame(1)[:rows])


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("spoil", [flip, Path.unlink, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize("seeds", [(1,), (1, 9)], ids=["a rerun", "another table"])
def test_a_damaged_column_is_named_for_each_version_and_any_run_with_it_mends_all(
    cli, spoil, seeds
):
    keep(frame(1))
    (shared,) = files()
    keep(frame(1, 2)), keep(frame(2))
    spoil(shared)
    with pytest.raises(UbunyeError, match=f"out@2 is damaged .*columns/{shared.name}"):
        read_table("out@2")
    assert "1 intact, 2 damaged" in cli("verify").out
    keep(frame(*seeds))
    assert cli("verify").out == "Kept versions: 4 intact.\n"


def test_a_new_version_is_not_built_on_a_column_that_was_damaged_unseen(cli):
    keep(frame(1))
    (shared,) = files()
    flip(shared)
    os.utime(shared, (1, 1))
    keep(frame(1, 2))
    assert cli("verify").code == 0


def test_the_disk_needs_room_only_for_the_new_columns(monkeypatch):
    keep(frame(*range(10)))
    usage = shutil.disk_usage(".")._replace(total=2**40, free=2**30 + 3 * COLUMN_BYTES)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert keep(frame(*range(11))).outputs[0].not_kept is None
    assert "free on the disk" in keep(frame(*range(15))).outputs[0].not_kept
    assert len(files()) == 11


@pytest.mark.parametrize(
    "command",
    [
        "cp -r .ubunye ../copy",
        "rsync -r .ubunye ../copy",
        "zip -qr ../store.zip .ubunye && unzip -q ../store.zip -d ../copy",
    ],
)
def test_a_copy_of_the_store_is_whole_and_no_larger(cli, project, monkeypatch, command):
    if not shutil.which(tool := command.split()[0]):
        pytest.skip(f"{tool} is not installed")
    for seed in (1, 2, 3):
        keep(frame(0, seed))
    size = bytes_under(TABLES)
    (copy := project.parent / "copy").mkdir()
    subprocess.run(command, shell=True, check=True)
    shutil.rmtree(".ubunye")
    monkeypatch.chdir(copy)
    assert bytes_under(TABLES) == size
    assert cli("verify").out == "Kept versions: 3 intact.\n"
    keep(frame(0, 4))
    assert len(files()) == 5
    cli("gc", "--keep", "1", "--yes")
    assert len(files()) == 2
    assert_same(read_table("out"), frame(0, 4))


@pytest.fixture
def room_for_ten(monkeypatch):
    monkeypatch.setenv("UBUNYE_CELL_CACHE_MB", "1")


def states(outputs):
    return [Store().snapshots.state(output.kept.key) for output in outputs]


@pytest.mark.usefixtures("room_for_ten")
def test_the_cache_counts_a_shared_column_once_and_evicts_it_with_its_last_snapshot():
    outputs = [run_cell(frame(0, 1, 2, 3, 4, seed)) for seed in range(10, 14)]
    assert states(outputs) == ["here"] * 4
    outputs.append(run_cell(frame(0, 1, 2, 3, 4, 14)))
    assert states(outputs) == ["evicted"] * 2 + ["here"] * 3
    assert len(files()) == 8
    assert_same(read_table("x@3"), frame(0, 1, 2, 3, 4, 12))
    run_cell(frame(*range(20, 28)))
    assert len(files()) == 8


@pytest.mark.usefixtures("room_for_ten")
def test_a_marked_tasks_column_counts_against_the_cache_only_once_gc_has_freed_it(cli):
    keep(frame(0, 1, 2))
    for seed in range(10, 22):
        run_cell(frame(0, 1, seed))
    assert_same(read_table("out"), frame(0, 1, 2))
    keep(frame(3))
    before = SnapshotCache(Store().snapshots).size()
    cli("gc", "-t", "t", "--keep", "1", "--yes")
    assert (SnapshotCache(Store().snapshots).size() - before) // COLUMN_BYTES == 2
    assert_same(read_table("x"), frame(0, 1, 21))


def in_script(code):
    return [sys.executable, "-c", f"from test_columns import *\n{code}"]


@pytest.fixture
def importable(monkeypatch):
    folders = [*map(str, Path(__file__).parents[:2]), *sys.path]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))


@pytest.mark.usefixtures("room_for_ten", "importable")
def test_tasks_cells_and_gc_at_once_lose_no_column_that_is_needed(cli):
    keep(frame(0), "a"), keep(frame(0), "b")
    marked = (
        "for n in range(20):\n"
        "    keep(made := frame(n % 5, 5 + n % 3), '{0}')\n"
        "    assert_same(read_table('{0}.out'), made)"
    )
    jobs = [
        marked.format("a"),
        marked.format("b"),
        "from ubunye_nb.cli import execute\n"
        "for n in range(20):\n"
        "    run_cell(frame(n % 5, 100 + n, 200 + n))\n"
        "    assert execute('gc -u notebooks --keep 1 --yes'.split()).exit_code == 0",
    ]
    assert [job.wait() for job in [subprocess.Popen(in_script(code)) for code in jobs]] == [0] * 3
    assert cli("verify", "--json").json["problems"] == []


def kill_at_each_moment_of_a_sweep():
    """Run in a process of its own, which can fork."""
    from ubunye_nb.cli import execute

    def die_at(moment):
        moments = iter(range(moment))

        def watch(frame, event, function):
            is_change = event == "c_call" and function.__name__ in ("replace", "unlink")
            if is_change and function.__module__ == os.name and next(moments, None) is None:
                os._exit(9)

        sweep = SnapshotFolders.sweep_columns
        SnapshotFolders.sweep_columns = lambda s: (sys.setprofile(watch), sweep(s), os._exit(0))
        run_cell(frame(0, *range(1000 + moment * 10, 1007 + moment * 10)))
        os._exit(1)

    keep(frame(0))
    for moment in range(30):
        run_cell(frame(0, *range(1, 9)))
        if not (child := os.fork()):
            die_at(moment)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        # This takes up columns that the sweep had set aside.
        run_cell(made := frame(*range(9)).assign(n=moment))
        assert_same(read_table("x"), made)
        assert execute(["verify"]).payload["problems"] == []
        assert len(files()) == 10
        if code != 9:
            break
    assert (code, moment > 10) == (0, True)


@pytest.mark.usefixtures("room_for_ten", "importable")
def test_a_kill_at_any_moment_of_a_sweep_damages_and_leaks_nothing():
    done = program(*in_script("kill_at_each_moment_of_a_sweep()"))
    assert done.code == 0, done.err


def test_every_version_that_was_stored_by_column_opens_whole(cli):
    shutil.copytree(FIXTURES / "stores" / "format_1_columns", ".ubunye")
    for name, versions in stored_versions().items():
        for back, version in zip(read_table(f"{name}@1..HEAD"), versions, strict=True):
            assert_same(back, version)
    assert cli("verify").out == "Kept versions: 6 intact.\n"


def test_a_release_that_knows_no_shared_columns_says_to_upgrade(cli, monkeypatch):
    keep(frame(1)[:3]), keep(frame(1))
    monkeypatch.setattr(EagerAdapter, "snapshot_kinds", ("arrow",))
    assert_same(read_table("out@1"), frame(1)[:3])
    with pytest.raises(UbunyeError, match="kept by a newer release"):
        read_table("out@2")


def test_an_index_is_stored_by_column_under_a_kind_of_its_own():
    index = pd.Index(np.arange(ROWS) * 2.5)
    assert keep(index).outputs[0].kept.kind == "pandas-index-columns"
    assert list(read_table("out")) == list(index)
