"""Edit three notebooks at random, and count the edits that the gate and nbval catch.

scripts/setup bench && .venv/bin/python -m benchmarks.mutations
"""

import argparse
import os
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor, as_completed
from functools import partial
from itertools import zip_longest
from multiprocessing import get_context
from pathlib import Path

from . import report, trials
from .cells import NOTEBOOKS, read_cells
from .data import write_data
from .edits import Edit, edits

# A mutant's name, such as weekly-7, and its edit.
Mutants = dict[str, Edit]


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser("python -m benchmarks.mutations", description=__doc__)
    add = flags.add_argument
    add("--mutants", type=int, default=120, help="how many, shared among the notebooks")
    add("--notebook", choices=NOTEBOOKS, help="only this notebook")
    add("--mutant", nargs="+", metavar="NAME", help="only these, such as weekly-7")
    add("--seed", type=int, default=0)
    add("--unchanged", type=int, help="gated runs of each original; 4, or 0 with --mutant")
    add("--cache", type=Path, help="keep the plain runs here; empty it when libraries change")
    add("--keep", type=Path, help="a new folder in which to leave each gated run and its gate.json")
    add("--fresh-store", action="store_true", help="give the gate only the exported baseline")
    add("--plain-only", action="store_true", help="only the ground truth and nbval")
    add("--list", action="store_true", help="print the edits, and run nothing")
    add("--jobs", type=int, default=os.cpu_count())
    return flags


def notebook_of(mutant: str) -> str:
    return mutant.partition("-")[0]


def every_mutant(notebooks: tuple[str, ...], seed: int) -> Mutants:
    """The notebooks take turns, so a shorter run is the start of a longer one."""
    named = (
        [(f"{name}-{number}", edit) for number, edit in enumerate(edits(read_cells(name), seed), 1)]
        for name in notebooks
    )
    return dict(mutant for turn in zip_longest(*named) for mutant in turn if mutant)


def run(setup: trials.Setup, names: list[str], mutants: Mutants, reruns: int, jobs: int) -> None:
    write_data(setup.data)
    # Idle BLAS threads spin, and would slow the other jobs.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    pool = ProcessPoolExecutor(jobs, get_context("spawn"))
    try:
        originals = {one.name: one for one in pool.map(partial(trials.prepare, setup), names)}
        quiet = {
            name: [pool.submit(trials.unchanged, setup, original, n) for n in range(reruns)]
            for name, original in originals.items()
        }
        started = [
            pool.submit(trials.mutant, setup, originals[notebook_of(name)], name, edit)
            for name, edit in mutants.items()
        ]
        for count, done in enumerate(as_completed(started), 1):
            print(f"{count}/{len(started)} {report.progress(done.result())}", file=sys.stderr)
        unchanged = {name: [job.result() for job in quiet[name]] for name in names}
    finally:
        pool.shutdown(cancel_futures=True)
    report.report(list(originals.values()), unchanged, [job.result() for job in started])


def main() -> None:
    given = parser().parse_args()
    notebooks = (given.notebook,) if given.notebook else NOTEBOOKS
    every = every_mutant(notebooks, given.seed)
    if unknown := [name for name in given.mutant or () if name not in every]:
        parser().error(f"There is no mutant {unknown[0]}. --list gives their names.")
    if given.keep and given.keep.exists():
        parser().error(f"{given.keep} exists. Give --keep a new folder.")
    mutants = {name: every[name] for name in given.mutant or list(every)[: given.mutants]}
    if given.list:
        for name, edit in mutants.items():
            print(f"{name}, {edit.describe(read_cells(notebook_of(name)))}")
        return
    names = list(dict.fromkeys(map(notebook_of, mutants)) if given.mutant else notebooks)
    reruns = (0 if given.mutant else 4) if given.unchanged is None else given.unchanged
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(given.keep or scratch).resolve()
        cache = Path(given.cache or work / "cache").resolve()
        setup = trials.Setup(work, cache, given.fresh_store, given.plain_only)
        run(setup, names, mutants, 0 if given.plain_only else reruns, given.jobs)


if __name__ == "__main__":
    main()
