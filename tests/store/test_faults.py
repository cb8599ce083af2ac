"""Faults in and around the store. Nothing acknowledged is lost, and no gate passes falsely."""

import datetime as dt
import json
import os
import random
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import IN_CI
from support.commands import CHANGED, git, program, receipt_file, record
from support.repositories import commit

import ubunye_core
from ubunye_core.model.names import TaskName
from ubunye_core.store import Store, history, receipt_files
from ubunye_core.store.versions import Tables

RECORD = (
    "import pandas as pd, ubunye_core\n"
    "def record(ages):\n"
    "    with ubunye_core.task('adults') as run:\n"
    "        run.output('adults', pd.DataFrame({'age': ages}))\n"
    "    return run.receipt\n"
)


def numbers():
    return {v.run.run_id: v.number for t in Tables.in_store(Store()).all for v in t.versions}


@pytest.fixture
def opened(monkeypatch):
    """The receipts' files that have been read."""
    paths, read = [], receipt_files.read_or_damaged
    monkeypatch.setattr(receipt_files, "read_or_damaged", lambda p: paths.append(p) or read(p))
    return paths


@pytest.mark.parametrize("seed", range(8))
def test_kill_9_at_25_moments_of_recording_keeping_and_gc(seed):
    done = program(sys.executable, Path(__file__).with_name("killing.py"), seed, 25)
    assert done.code == 0, done.err


@pytest.mark.parametrize("backend", ["filesystem", "delta"])
def test_eight_processes_number_their_versions_once_and_for_all(monkeypatch, backend):
    monkeypatch.setenv("UBUNYE_LINEAGE_BACKEND", backend)
    script = RECORD + (
        "from ubunye_core.store import Store; from ubunye_core.store.versions import Tables\n"
        "record([0]); print(flush=True); input(); store = Store()\n"
        "for n in range(6):\n"
        "    run = record([n])\n"
        "    print(run.run_id, Tables.in_store(store).made_by(run, 'adults').number)"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(8)]
    for process in processes:
        process.stdout.readline()
    for process in processes:
        print(file=process.stdin, flush=True)
    rows = [row.split() for process in processes for row in process.communicate()[0].splitlines()]
    assert len(rows) == 48
    assert sorted(numbers().values()) == list(range(1, 57))
    assert {run: int(number) for run, number in rows}.items() <= numbers().items()


@pytest.mark.parametrize(("room", "status"), [(20_000, "success"), (2500, "interrupted")])
def test_a_disk_that_fills_up_loses_nothing_and_passes_no_gate(cli, room, status):
    before = [record().run_id for _ in range(2)]
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))\n"
    done = program(
        sys.executable,
        "-B",
        "-c",
        f"{RECORD}{limit}record(range(0, 10**9, 9973)); print('went on')",
    )
    assert done.out == "went on\n"
    assert ("has no receipt" in done.err) == (status != "success")
    runs = cli("lineage", "list", "--json").json
    assert [run["run_id"] for run in runs[:0:-1]] == before
    assert runs[0]["status"] == status
    assert all("cannot be written" in output["not_kept"] for output in runs[0]["outputs"])
    assert cli("verify").code == 0
    assert cli("gate").code == 1
    assert not list(Path(".ubunye").rglob("*.tmp"))


def test_a_read_only_store_can_be_read_and_says_that_it_cannot_be_written():
    for ages in [(34,)] * 30 + [CHANGED]:
        record(ages=ages)
    shutil.rmtree(".ubunye/private/index")
    subprocess.run(["chmod", "-R", "a-w", ".ubunye"], check=True)
    # Root writes anywhere, unless it gives up that right.
    plain = [shutil.which("setpriv"), "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    script = (
        f"{RECORD}from ubunye_nb.cli import execute\nrecord([1])\n"
        "print([int(execute(w.split()).exit_code) for w in ('gate', 'verify', 'lineage list', 'gc --keep 1 --yes', 'verify')])"
    )
    done = program(*plain, sys.executable, "-c", script)
    subprocess.run(["chmod", "-R", "u+w", ".ubunye"], check=True)
    assert done.out == "[1, 0, 0, 2, 0]\n", done
    assert "adults has no receipt: cannot write" in done.err, done


def test_the_users_own_writes_get_the_disk_before_our_copies_do(project):
    script = (
        "import numpy as np, pandas as pd, ubunye_core\n"
        "frames = [pd.DataFrame({'n': np.random.default_rng(n).random(1_000_000)}) for n in (1, 2)]\n"
        "with ubunye_core.task('t') as run:\n"
        "    run.output('small', frames[0].head())\n"
        "    for n, frame in enumerate(frames):\n"
        "        frame.to_parquet(f'{n}.parquet')\n"
        "assert all(pd.read_parquet(f'{n}.parquet').equals(frame) for n, frame in enumerate(frames))\n"
        "print(*(output.not_kept for output in run.receipt.outputs), sep='\\n')"
    )
    # A real file system of 20 MB, which only this command sees.
    small_disk = 'mount -t tmpfs -o size=20m none "$PWD" && cd "$PWD" && exec "$@"'
    mounting = [shutil.which("unshare"), "--map-root-user", "--mount", "sh", "-c", small_disk, "sh"]
    if not IN_CI and program(*mounting, "true").code:
        pytest.skip("this user cannot mount a file system")
    done = program(*mounting, sys.executable, "-c", script)
    assert done.code == 0, done.err
    kept, *files = done.out.splitlines()
    assert kept == "None"
    assert files == ["it would leave under 23 MB free on the disk"] * 2


def test_a_copy_that_could_not_be_finished_is_gone_before_the_task_goes_on():
    script = RECORD + (
        "import pathlib, resource; resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))\n"
        "with ubunye_core.task('t') as run:\n"
        "    run.output('out', pd.DataFrame({'n': range(0, 10**9, 9973)}))\n"
        "    print(list(pathlib.Path('.ubunye').rglob('*.arrow')))"
    )
    assert program(sys.executable, "-B", "-c", script).out == "[]\n"


@pytest.mark.parametrize(
    "flags",
    ["", "-t t", "-t t --baseline receipts", "--baseline receipts/notebooks/default/t.json"],
)
def test_a_kernels_gate_cannot_judge_a_run_that_has_no_receipt(new_kernel, flags):
    kernel = new_kernel()
    kernel.task("out = src.head(1)")
    kernel.ok("%ubunye lineage export -o receipts")
    kernel.task("out = src.head(1)")
    limit = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({}, resource.RLIM_INFINITY))"
    )
    kernel.ok(limit.format(0))
    assert "no receipt" in kernel.task("out = src.head(2)").card
    kernel.ok(limit.format("resource.RLIM_INFINITY"))
    assert "The last run of t has no receipt" in kernel.run(f"%ubunye gate {flags}").evalue
    kernel.task("out = src.head(1)")
    kernel.ok(f"%ubunye gate {flags}")


INTERRUPT_AT = """
import signal, sys
def interrupt_at(step):
    def trace(frame, event, argument):
        global _steps
        if 'ubunye_' not in frame.f_code.co_filename:
            return None
        _steps += 1
        if _steps == step:
            sys.settrace(None)
            signal.raise_signal(signal.SIGINT)
        return trace
    global _steps
    _steps = 0
    sys.settrace(trace)
"""


def test_an_interrupt_at_any_line_of_ours_leaves_no_run_running(new_kernel):
    kernel = new_kernel()
    kernel.ok(f"{INTERRUPT_AT}code = pd.DataFrame.to_csv.__code__, pd.read_csv.__code__")

    def run(step):
        # A hook, so that the cell that sets it is not itself interrupted.
        kernel.ok(
            "def once():\n"
            f"    get_ipython().events.unregister('pre_execute', once); interrupt_at({step})\n"
            "get_ipython().events.register('pre_execute', once)"
        )
        kernel.run("%%ubunye_task t\nout = src.head(2)\nout.to_csv('a.csv')")
        statuses = {receipt["status"] for receipt in kernel.receipts()}
        assert statuses <= {"success", "interrupted"}, step
        kernel.run("counted = _steps; sys.settrace(None)")

    run(0), run(0)
    total = kernel.value("counted")
    for step in random.Random(7).sample(range(1, total), int(os.environ.get("EXAMPLES", "120"))):
        run(step)
    assert "interrupted" in {receipt["status"] for receipt in kernel.receipts()}
    assert kernel.value("code == (pd.DataFrame.to_csv.__code__, pd.read_csv.__code__)")
    assert "same as last run" in kernel.task("out = src.head(2)\nout.to_csv('a.csv')").card


def test_a_clock_that_steps_back_reorders_nothing(cli, monkeypatch):
    class Behind(dt.datetime):
        @classmethod
        def now(cls, zone):
            return dt.datetime.now(zone) - dt.timedelta(hours=1)

    runs = [record(), record()]
    monkeypatch.setattr(history, "datetime", Behind)
    runs.append(record(ages=CHANGED))
    assert numbers() == {run.run_id: number for number, run in enumerate(runs, 1)}
    assert cli("gate").code == 1
    assert ubunye_core.read_table("adults@HEAD")["age"][0] == 35


@pytest.mark.parametrize("with_index", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "",
        lambda text: '{"cells": []}',
        lambda text: text.replace('"success"', '"fine"'),
        lambda text: text.replace('"task_name": "adults"', '"task_name": "other"'),
        lambda text: text.replace('"ubunye_nb_format": 1', '"ubunye_nb_format": 9'),
        lambda text: text.replace('"llm_budget": {}', f'"extra": {"[" * 70}{"]" * 70}'),
    ],
    ids=["truncated", "empty", "foreign", "edited", "misfiled", "newer", "deep"],
)
def test_a_spoilt_newest_receipt_is_named_and_stops_the_gate(cli, spoil, with_index):
    record(), record()
    path = receipt_file(record(ages=CHANGED))
    assert cli("gate").code == 1
    if not with_index:
        shutil.rmtree(".ubunye/private/index")
    path.write_text(spoil(path.read_text()))
    for words in ("gate", "gate -t adults", "lineage show", "lineage export -o x"):
        cli(*words.split()).refused(path.name, "is unreadable")
    assert path.name in cli("lineage", "list").err
    cli("gc", "--keep", "1", "--yes").refused("Nothing was freed")


def test_files_that_are_no_receipts_are_passed_over_or_named(cli):
    folder = receipt_file(record()).parent
    record()
    for name in (".DS_Store", "notes.txt", "../Thumbs.db", "../../../README.md"):
        (folder / name).write_bytes(b"\0")
    assert cli("gate").code == 0
    os.mkfifo(folder / "pipe.json")
    (folder / "folder.json").mkdir()
    (folder / "link.json").symlink_to("nowhere")
    assert cli("lineage", "list").err.count("is unreadable") == 3


def test_a_damaged_version_is_never_read_or_forgiven_and_a_rerun_mends_it(cli):
    record()
    key = record(ages=CHANGED).outputs[0].kept.key
    rows = max(Path(".ubunye/private/tables", key).glob("*.arrow"), key=os.path.getsize)
    content = bytearray(rows.read_bytes())
    content[len(content) // 2] ^= 1
    rows.write_bytes(content)
    with pytest.raises(ubunye_core.UbunyeError, match="is damaged"):
        ubunye_core.read_table("adults@HEAD")
    assert cli("verify").code == 1
    assert cli("gate", "--atol", "5").code == 1
    record(ages=CHANGED)
    assert cli("verify").code == 0


@pytest.mark.parametrize(
    "spoil",
    [
        Path.unlink,
        lambda p: p.write_bytes(b""),
        lambda p: p.write_text(p.read_text().replace("success", "error  ")),
    ],
)
def test_the_index_is_only_a_cache(cli, opened, spoil):
    runs = [record(ages=(n + 18,)) for n in range(30)]
    listed = cli("lineage", "search").out
    opened.clear()
    assert cli("lineage", "search").out == listed
    assert opened == []

    spoil(*Path(".ubunye/private/index").iterdir())
    assert cli("lineage", "search").out == listed
    copied = runs[-1].to_dict() | {"run_id": "by-hand", "started_at": "2999-01-01T00:00:00+00:00"}
    receipt_file(runs[0]).with_name("by-hand.json").write_text(json.dumps(copied))
    receipt_file(runs[3]).unlink()
    found = [run["run_id"] for run in cli("lineage", "search", "--json").json]
    assert found == ["by-hand", *(run.run_id for run in runs[::-1] if run is not runs[3])]


@pytest.mark.parametrize(
    ("command", "phrase"),
    [
        ("diff adults@2 adults@HEAD", "1 row changed"),
        ("lineage plan adults@7", "adults@7"),
        ("status", "adults"),
        ("graph", "adults"),
        ("gate --allow-data-change", "passes"),
    ],
)
def test_a_command_reads_only_the_receipts_that_it_needs(cli, opened, command, phrase):
    for n in range(25):
        record(ages=(n + 18,))
    shutil.rmtree(".ubunye/private/index")
    first = cli(*command.split()).out
    opened.clear()
    assert cli(*command.split()).out == first
    assert phrase in first
    assert len(opened) <= 2


def test_a_receipt_that_is_edited_or_put_back_overrules_the_index(cli):
    run = [record() for _ in range(3)][1]
    for status in ("error", "success", "interrupted"):
        receipt_file(run).write_text(json.dumps(run.to_dict() | {"status": status}))
        for _ in range(2):  # the second time from the index
            listed = cli("lineage", "list").out.splitlines()
            assert len(listed) == 4
            assert status in listed[2]


def test_ctrl_c_while_receipts_are_read_loses_none(monkeypatch):
    runs, store, read = [record().run_id for _ in range(4)], Store(), receipt_files.read_or_damaged
    shutil.rmtree(".ubunye/private/index")
    steps = iter([read, read, lambda path: signal.default_int_handler(2, None)])
    with monkeypatch.context() as patch:
        patch.setattr(receipt_files, "read_or_damaged", lambda path: next(steps)(path))
        with pytest.raises(KeyboardInterrupt):
            store.receipts.history(TaskName.parse("adults"))
    assert [run.run_id for run in store.receipts.history(TaskName.parse("adults")).runs] == runs


def test_a_store_that_was_moved_works_as_before(cli, project, monkeypatch):
    for ages in [(34,)] * 30 + [CHANGED]:
        record(ages=ages)
    before = numbers()
    project.rename(moved := project.with_name("elsewhere"))
    monkeypatch.chdir(moved)
    assert numbers() == before
    assert cli("verify").code == 0
    assert cli("gate").code == 1
    assert "1 row" in cli("diff", "adults@HEAD^", "adults@HEAD").out


def test_two_clones_receipts_merge_with_no_conflict_and_no_rows(
    cli, project, tmp_path, monkeypatch
):
    git("init", "-b", "main")
    runs = [record()]
    Path(".ubunye/.gitignore").unlink()
    commit()
    git("clone", project, tmp_path / "clone")
    runs.append(record())
    commit()
    monkeypatch.chdir(tmp_path / "clone")
    runs.append(record(ages=CHANGED))
    commit()
    monkeypatch.chdir(project)
    git("pull", "--no-rebase", "--no-edit", tmp_path / "clone")
    assert "private" not in git("ls-files")
    assert [run.run_id for run in Store().receipts.history(TaskName.parse("adults")).runs] == [
        r.run_id for r in runs
    ]
    assert cli("verify").code == 0
    assert cli("gate").code == 1
    with pytest.raises(ubunye_core.UbunyeError, match="stay on the machine that ran the task"):
        ubunye_core.read_table("adults@HEAD")


def test_a_commit_or_a_new_branch_between_two_runs_is_in_the_second_receipt():
    git("init", "-b", "main")
    for change in (
        ["commit", "--allow-empty", "-m", "a"],
        ["pack-refs", "--all"],
        ["commit", "--allow-empty", "-m", "b"],
        ["switch", "-c", "x/y"],
        ["reset", "HEAD~1"],
    ):
        git(*change)
        identity = record().environment.identity
        assert identity["git_commit"] == git("rev-parse", "HEAD")
        assert identity["git_branch"] == git("branch", "--show-current")
