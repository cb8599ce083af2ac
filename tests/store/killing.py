"""Kill a recording or a `gc` at seeded moments, in a store in the working folder.

A script, because each victim is forked from a process that has loaded everything and has no thread.
"""

import os
import random
import signal
import sys

import numpy as np
import pandas as pd

import ubunye_core
from ubunye_core.model.names import TaskName
from ubunye_core.store import Store
from ubunye_nb.cli import execute

# A moment is just before or after one of these.
CHANGES = {
    "open",
    "write",
    "flush",
    "fsync",
    "close",
    "replace",
    "rename",
    "mkdir",
    "unlink",
    "rmdir",
    "utime",
    "flock",
}
COMMANDS = [
    "lineage list",
    "lineage show",
    "history out",
    "status",
    "gc --keep 1",
    "show",
    "table out",
]


def frame(value):
    """Its columns are large enough to be shared: one by all, one by some, and one by none."""
    rows = np.arange(9000)
    return pd.DataFrame({"n": rows + value, "some": rows * -(value % 2 + 1), "all": rows / 7})


def record(value):
    with ubunye_core.task("t", variables={"value": str(value)}) as run:
        run.output("out", frame(value))
        run.output("steady", pd.DataFrame({"n": [0]}))
    return run.receipt.run_id


def collect(value):
    assert execute(["gc", "--keep", "1", "--yes"]).exit_code == 0
    return ""


def in_a_child(work, value, moment):
    """What it acknowledged, if it lived to; and how many moments it had."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        count = 0

        def watch(frame, event, function):
            nonlocal count
            name = function.__name__ if event.startswith("c_") else frame.f_code.co_name
            if name in CHANGES and (count := count + 1) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.setprofile(watch)
        run_id = work(value)
        sys.setprofile(None)
        os.write(writing, f"{run_id} {count}".encode())
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        run_id, _, count = pipe.read().partition(" ")
    assert os.waitpid(child, 0)[1] in (0, signal.SIGKILL)
    return run_id, int(count or 0)


def check(acknowledged):
    history = Store().receipts.history(TaskName.parse("t"))
    successes = [run for run in history.runs if run.status == "success"]
    assert not history.damaged
    assert acknowledged <= {run.run_id for run in successes}
    assert all(run.status in ("success", "interrupted") for run in history.runs)
    assert ubunye_core.read_table("out@HEAD").equals(frame(int(successes[-1].variables["value"])))
    assert ubunye_core.read_table("steady@HEAD")["n"][0] == 0
    for words in ("verify", *COMMANDS):
        result = execute(words.split())
        assert result.exit_code == 0, (words, result)
    is_same = (
        history.runs[-1] is successes[-1] and successes[-1].variables == successes[-2].variables
    )
    assert (execute(["gate"]).exit_code == 0) == is_same


def main(seed, kills):
    chance, acknowledged = random.Random(seed), {record(value) for value in range(3)}
    check(acknowledged)
    moments = {work: in_a_child(work, 3, None)[1] for work in (collect, record)}
    while kills:
        work = chance.choice([record, record, collect])
        if work is collect:
            acknowledged |= {record(chance.randrange(4)) for _ in range(2)}
        run_id, count = in_a_child(work, chance.randrange(4), chance.randint(1, moments[work]))
        acknowledged |= {run_id} - {""}
        kills -= not count
        check(acknowledged)
    record(0), collect(0)
    assert len(Store().snapshots.columns.sizes()) == 3


main(*map(int, sys.argv[1:]))
