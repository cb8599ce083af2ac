"""Time what recording adds to a cell in a real kernel, for three notebooks and for large results.

scripts/setup bench && .venv/bin/python benchmarks/results.py
"""

import json
import os
import statistics
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager
from mutations.cells import NOTEBOOKS, read_cells
from mutations.data import write_data
from timing import seconds

RERUNS, ROUNDS = 5, 3
LOAD = "%load_ext ubunye_nb"
IMPORTS = """
import pickle, time, joblib, numpy as np
from sklearn.ensemble import RandomForestRegressor
x, y = np.random.default_rng(0).random((2, 2200))
"""
LARGE = {
    "an array": "np.random.default_rng({seed}).random(12_500_000)",
    "a forest of 500 trees": "RandomForestRegressor(500, random_state={seed}).fit(x[:, None], y)",
}
# The cell times its own work, so the rest of its time is what recording took.
TIMED = "_start = time.perf_counter()\nvalue = {}\n_work = time.perf_counter() - _start"


@dataclass(frozen=True)
class Kernel:
    client: BlockingKernelClient
    folder: Path

    def run(self, code: str, answer: str = "0") -> str:
        reply = self.client.execute_interactive(
            code, user_expressions={"answer": answer}, output_hook=lambda _: None
        )["content"]
        if reply["status"] != "ok":
            sys.exit(f"{code}\nfailed with {reply['ename']}: {reply['evalue']}")
        return str(reply["user_expressions"]["answer"]["data"]["text/plain"])

    def time(self, code: str) -> float:
        return seconds(partial(self.run, code))

    def number(self, expression: str) -> float:
        return float(self.run("", expression))


@contextmanager
def kernel() -> Iterator[Kernel]:
    """This Python's, in a new folder that has the notebooks' data."""
    with tempfile.TemporaryDirectory() as folder:
        write_data(Path(folder, "data"))
        manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        manager.transport, manager.ip = "ipc", str(Path(folder, "kernel"))
        manager.start_kernel(cwd=folder, env=os.environ | {"UBUNYE_DIR": folder})
        client = manager.blocking_client()
        try:
            client.start_channels()
            client.wait_for_ready(60)
            yield Kernel(client, Path(folder))
        finally:
            client.stop_channels()
            manager.shutdown_kernel()


@dataclass(frozen=True)
class Cost:
    """One cell's seconds: plain, and what the task line adds at first and on a rerun."""

    plain: float
    first: float
    again: float


def cell_costs(notebook: str) -> list[Cost]:
    cells = read_cells(notebook)
    marked = [f"%%ubunye_task cell_{n:02}\n{cell}" for n, cell in enumerate(cells, 1)]
    with kernel() as plain, kernel() as ours:
        ours.run(LOAD)
        # The kernels take turns at each cell, so that a busy moment slows both alike.
        passes = [
            [(plain.time(a), ours.time(b)) for a, b in zip(cells, marked, strict=True)]
            for _ in range(1 + RERUNS)
        ]
    return [
        Cost(
            statistics.median(without for without, _ in reruns),
            first[1] - first[0],
            statistics.median(recorded - without for without, recorded in reruns),
        )
        for first, *reruns in zip(*passes, strict=True)
    ]


def cells() -> None:
    print("| Notebook | Cells | Median cell | Added, first run | Added, rerun | Most, rerun |")
    print("|---" * 6 + "|")
    costs = {notebook: cell_costs(notebook) for notebook in NOTEBOOKS}
    costs["all"] = [cost for found in costs.values() for cost in found]
    for name, found in costs.items():
        times = [statistics.median(getattr(c, key) for c in found) for key in vars(found[0])]
        worst = max(found, key=lambda cost: cost.again)
        shown = " | ".join(f"{took * 1000:,.1f} ms" for took in (*times, worst.again))
        place = "" if name == "all" else f", cell {found.index(worst) + 1}"
        print(f"| {name} | {len(found)} | {shown}{place} |")


def recording(ours: Kernel, task: str, expression: str) -> float:
    took = ours.time(f"%%ubunye_task {task}\n{TIMED.format(expression)}") - ours.number("_work")
    for path in ours.folder.glob(f".ubunye/lineage/*/*/{task}/*.json"):
        outputs = json.loads(path.read_bytes())["outputs"]
        if not any(one["name"] == "value" and one.get("data_hash") for one in outputs):
            sys.exit(f"{expression} was not hashed, so the times mean nothing.")
    return took


def large() -> None:
    print("\n| Seconds per 100 MB | Size | First time | Unchanged | joblib.hash | joblib.dump |")
    print("|---" * 6 + "|")
    for number, (label, expression) in enumerate(LARGE.items()):
        with kernel() as ours:
            ours.run(f"{LOAD}\n{IMPORTS}")
            # The first task of a kernel also imports what recording needs.
            recording(ours, "warm", "np.zeros(1)")
            rounds = []
            for seed in range(ROUNDS):
                task = partial(recording, ours, f"t{number}_{seed}", expression.format(seed=seed))
                peers = ("joblib.hash(value)", "joblib.dump(value, 'peer.joblib')")
                rounds.append([task(), task(), *map(ours.time, peers)])
            size = ours.number("len(pickle.dumps(value))") / 1e6
        times = (statistics.median(taken) * 100 / size for taken in zip(*rounds, strict=True))
        print(f"| {label} | {size:.0f} MB | {' | '.join(f'{took:.3f}' for took in times)} |")


if __name__ == "__main__":
    # Idle BLAS threads spin, and would slow the other kernel.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    cells()
    large()
