"""Time what the kernel's log adds to plain cells, and what `status` and `refresh` take.

scripts/setup bench && .venv/bin/python benchmarks/log.py
"""

import os
import statistics

from auto import run_alls, timed
from mutations.cells import NOTEBOOKS
from results import LOAD, kernel

CHAINS = (20, 100)


def plain_cells() -> None:
    print("| Notebook | Run All, plain | With the log | Added to the median cell |")
    print("|---" * 4 + "|")
    for name in NOTEBOOKS:
        _, medians = run_alls(name, LOAD)
        without, with_log = map(sum, zip(*medians, strict=True))
        added = statistics.median(b - a for a, b in medians)
        print(f"| {name} | {without:.2f} s | {with_log / without:.2f} | {added * 1000:.1f} ms |")


def chains() -> None:
    print("\n| Cells | Run All | `status` | `refresh` of every cell |\n" + "|---" * 4 + "|")
    for size in CHAINS:
        with kernel() as ours:
            ours.run(f"{LOAD}\nimport pandas as pd\nd0 = pd.DataFrame({{'a': range(1000)}})")
            cells = {"n": "n = 1"} | {
                f"id{i}": f"# ubunye: task t{i}\n" * (i % 2) + f"d{i} = d{i - 1} + n"
                for i in range(1, size)
            }
            for _ in range(2):
                run_all = sum(timed(ours, *cell) for cell in cells.items())
            status = min(timed(ours, "ask", "%ubunye status") for _ in range(3))
            timed(ours, "n", "n = 2")
            refresh = timed(ours, "ask", "%ubunye refresh")
        print(f"| {size} | {run_all:.2f} s | {status / run_all:.2f} | {refresh / run_all:.1f} |")


if __name__ == "__main__":
    # Idle BLAS threads spin, and would slow the other kernel.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    plain_cells()
    chains()
