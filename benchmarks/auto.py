"""Time Run All with and without `%ubunye auto`, and a cell's cost as the cache fills.

scripts/setup bench && .venv/bin/python benchmarks/auto.py
"""

import os
import statistics
from functools import partial

from mutations.cells import NOTEBOOKS, read_cells
from results import LOAD, RERUNS, Kernel, kernel
from timing import medians

AUTO = f"{LOAD}\n%ubunye auto"
# About 5,000 of the smallest snapshots fill this, so the last of the 6,000 are evicting.
SMALL_CACHE_MB, CELLS, VALUES = 80, 300, 20

# For each cell, its seconds in a plain kernel and in ours.
Times = list[tuple[float, float]]


def timed(one: Kernel, cell_id: str, code: str) -> float:
    one.client.session.metadata = {"cellId": cell_id}
    return one.time(code)


def run_alls(name: str, setup: str) -> tuple[Times, Times]:
    """Return the times of a notebook's first run, and the medians of its reruns."""
    cells = {f"id{number}": cell for number, cell in enumerate(read_cells(name))}
    with kernel() as plain, kernel() as ours:
        ours.run(setup)
        # The kernels take turns at each cell, so that a busy moment slows both alike.
        first, *reruns = [
            [(timed(plain, *cell), timed(ours, *cell)) for cell in cells.items()]
            for _ in range(1 + RERUNS)
        ]
    again = [
        (statistics.median(a for a, _ in runs), statistics.median(b for _, b in runs))
        for runs in zip(*reruns, strict=True)
    ]
    return first, again


def notebooks() -> None:
    print("| Notebook | Cells | Run All, plain | First run | Rerun | Median cell | Added to it |")
    print("|---" * 7 + "|")
    for name in NOTEBOOKS:
        first, again = run_alls(name, AUTO)
        ratios = (sum(b for _, b in run) / sum(a for a, _ in run) for run in (first, again))
        print(
            f"| {name} | {len(first)} | {sum(a for a, _ in again):.2f} s | "
            + " | ".join(f"{ratio:.2f}" for ratio in ratios)
            + f" | {statistics.median(b / a for a, b in again):.2f}"
            + f" | {statistics.median(b - a for a, b in again) * 1000:.0f} ms |"
        )


def full_cache() -> None:
    numbers = iter(range(0, 10**9, VALUES))

    def new_values(one: Kernel) -> None:
        start = next(numbers)
        timed(one, f"id{start}", "\n".join(f"v{n} = {start + n}" for n in range(VALUES)))

    os.environ["UBUNYE_CELL_CACHE_MB"] = str(SMALL_CACHE_MB)
    with kernel() as empty, kernel() as full:
        for one in (empty, full):
            one.run(AUTO)
        for _ in range(CELLS):
            new_values(full)
        took = medians({"empty": partial(new_values, empty), "full": partial(new_values, full)}, 30)
    ratio = took["full"] / took["empty"]
    print(f"\nAfter {CELLS * VALUES:,} snapshots, a cell takes {ratio:.2f} times as long.")


if __name__ == "__main__":
    # Idle BLAS threads spin, and would slow the other kernel.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    notebooks()
    full_cache()
