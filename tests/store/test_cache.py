"""Snapshots of unmarked cells are a cache. Those of marked tasks are not."""

import ast
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.commands import program

import ubunye_core
from ubunye_core import UbunyeError, read_table
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Cell
from ubunye_core.runtime.cell import CellBody
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.run import TaskRun
from ubunye_core.runtime.spec import TaskSpec
from ubunye_core.store import Store
from ubunye_core.store.snapshots.cache import SnapshotCache
from ubunye_core.store.snapshots.folders import SnapshotFolders


@pytest.fixture(autouse=True)
def room_for_four(monkeypatch):
    monkeypatch.setenv("UBUNYE_CELL_CACHE_MB", "1")


def content(seed, size=27_000):
    return np.random.default_rng(seed).random(size)


def run_cell(seed, size=27_000):
    namespace, spec = {}, TaskSpec(TaskName("cells", "nb", "c"), cell=Cell(number=1))
    body = CellBody("x = 0", ast.parse("x = 0").body, namespace, {})
    run = TaskRun(spec, Context(), body, Plan())
    run.prepare()
    namespace["x"] = content(seed, size)
    run.finish(None)
    return run.receipt.outputs[0]


def run_task(seed):
    with ubunye_core.task("marked") as run:
        run.output("y", content(seed))


def states(outputs):
    return [Store().snapshots.state(output.kept.key) for output in outputs]


def bytes_on_disk():
    return sum(file.stat().st_size for file in Path(".ubunye/private/tables").rglob("*"))


def test_the_oldest_go_first_and_say_so(cli):
    outputs = [run_cell(seed) for seed in range(4)]
    assert states(outputs) == ["here"] * 4
    run_cell(0)
    outputs.append(run_cell(4))
    assert states(outputs) == ["here", "evicted", "here", "here", "here"]
    with pytest.raises(
        UbunyeError, match=r"x@2.* was evicted from the cache.*UBUNYE_CELL_CACHE_MB"
    ):
        read_table("x@2")
    assert "evicted from the cache" in cli("history", "x").out
    assert cli("verify", "--json").json["problems"] == []
    run_cell(1)
    assert (read_table("x@2") == content(1)).all()


@pytest.mark.parametrize("order", ["task first", "cell first", "task of a release with no pins"])
def test_what_a_marked_task_shares_is_never_evicted(order):
    for run in (run_cell, run_task) if order == "cell first" else (run_task, run_cell):
        run(0)
        for pin in Path(".ubunye").rglob("*.pinned") if "no pins" in order else ():
            pin.unlink()
    assert states([run_cell(seed) for seed in range(1, 8)])[0] == "evicted"
    assert (read_table("y") == content(0)).all()


def test_a_task_that_keeps_a_snapshot_while_it_is_being_evicted_has_it(monkeypatch):
    outputs, set_aside = [run_cell(seed) for seed in range(4)], SnapshotFolders.set_aside
    monkeypatch.setattr(SnapshotFolders, "set_aside", lambda *a: (run_task(0), set_aside(*a)))
    run_cell(4)
    assert states(outputs[:1]) == ["here"]


def test_what_is_larger_than_the_budget_is_not_kept_and_evicts_nothing():
    small = run_cell(0)
    assert run_cell(1, size=200_000).not_kept == "it is over 1 MB (UBUNYE_CELL_CACHE_MB)"
    assert states([small]) == ["here"]


def test_a_full_cache_is_seldom_listed(monkeypatch):
    monkeypatch.setenv("UBUNYE_CELL_CACHE_MB", "0.8")
    listings, listed = [], SnapshotCache._current
    monkeypatch.setattr(SnapshotCache, "_current", lambda *a: listings.append(1) or listed(*a))
    for seed in range(80):
        run_cell(seed, size=1)
    assert 1 <= len(listings) <= 7


def test_a_lost_total_is_counted_again():
    outputs = [run_cell(seed) for seed in range(4)]
    Path(".ubunye/private/tables/.cache/.total").write_text("")
    run_cell(4)
    assert states(outputs) == ["evicted", "here", "here", "here"]


def in_script(code):
    return [sys.executable, "-c", f"from test_cache import *\n{code}"]


@pytest.fixture
def importable(monkeypatch):
    folders = [*map(str, Path(__file__).parents[:2]), *sys.path]
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(folders))


def test_kernels_and_gc_at_once_keep_the_budget_and_lose_nothing_marked(importable, cli):
    jobs = [
        "for n in range(25): run_cell(n)",
        "for n in range(25): run_cell(100 + n); run_task(n)",
        "from ubunye_nb.cli import execute\n"
        "for n in range(25): run_cell(200 + n); execute('gc -u cells --keep 3 --yes'.split())",
    ]
    assert [job.wait() for job in [subprocess.Popen(in_script(code)) for code in jobs]] == [0] * 3
    assert all((read_table(f"y@{n + 1}") == content(n)).all() for n in range(25))
    assert cli("verify", "--json").json["problems"] == []
    assert bytes_on_disk() < 25 * 225_000 + 1.1 * 2**20


def kill_at_each_moment_of_an_eviction():
    """Run in a process of its own, which can fork."""
    from ubunye_nb.cli import execute

    def die_at(moment):
        moments = iter(range(moment))

        def watch(frame, event, function):
            names = ("rename", "unlink", "rmdir", "write", "open")
            if event == "c_call" and function.__name__ in names and next(moments, None) is None:
                os._exit(9)

        trim = SnapshotCache.trim
        SnapshotCache.trim = lambda *a: (sys.setprofile(watch), trim(*a), os._exit(0))
        run_cell(1000 + moment)

    run_cell(0)
    run_task(0)
    for moment in range(200):
        while SnapshotCache(Store().snapshots).size() < 0.85 * 2**20:
            run_cell(int.from_bytes(os.urandom(4), "big"))
        if not (child := os.fork()):
            die_at(moment)
        was_killed = os.waitpid(child, 0)[1]
        assert execute(["verify"]).payload["problems"] == []
        run_cell(2000 + moment)
        if not was_killed:
            break
    assert 10 < moment < 199
    assert (read_table("y") == content(0)).all()
    assert bytes_on_disk() < 1.3 * 2**20


def test_a_kill_at_any_moment_of_an_eviction_damages_and_leaks_nothing(importable):
    done = program(*in_script("kill_at_each_moment_of_an_eviction()"))
    assert done.code == 0, done.err
