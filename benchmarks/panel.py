"""The side panel's routes over 10,000 receipts, against reading those files as plain JSON.

python benchmarks/panel.py
"""

import json
import os
import tempfile
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path
from uuid import uuid4

import pandas as pd

import ubunye_core
from ubunye_nb.lab.notebook import Cell
from ubunye_nb.lab.routes import ROUTES, Asked
from ubunye_nb.lab.workspace import Workspace

TASKS, RUNS = 100, 100


def fill(root: Path) -> None:
    for number in range(TASKS):
        with ubunye_core.task(f"t{number}") as run:
            run.output("out", pd.DataFrame({f"c{n}": [number] for n in range(8)}))
        receipt = run.receipt
        for back in range(1, RUNS):
            moment, run_id = (receipt.started - timedelta(hours=back)).isoformat(), str(uuid4())
            copy = receipt.to_dict() | {"run_id": run_id, "started_at": moment, "ended_at": moment}
            root.joinpath(".ubunye/lineage", *receipt.task, f"{run_id}.json").write_text(
                json.dumps(copy)
            )


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UBUNYE_DIR"] = folder
        fill(root := Path(folder))
        peer = seconds(lambda: [json.loads(path.read_bytes()) for path in root.rglob("*.json")])
        print(f"plain JSON     {peer * 1000:6.0f} ms")
        cells = [Cell(str(n), f"%%ubunye_task t{n}\nout = src") for n in range(20)]
        workspace, asked = Workspace(root), Asked(task="t0", cells=cells)
        first = seconds(partial(ROUTES["tasks"], workspace, asked))
        print(f"tasks, at first {first * 1000:5.0f} ms  {first / peer:.2f}x")
        for route in ("tasks", "cells", "runs", "stamp"):
            took = min(seconds(partial(ROUTES[route], workspace, asked)) for _ in range(3))
            print(f"{route:14} {took * 1000:6.0f} ms  {took / peer:.2f}x")


if __name__ == "__main__":
    main()
