"""The flags, folders and processes that the mutation and refactor benchmarks share."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import TypeVar

from .data import write_data

_Trial = TypeVar("_Trial")


@dataclass(frozen=True)
class Setup:
    work: Path
    cache: Path
    plain_only: bool

    @property
    def data(self) -> Path:
        return self.work / "data"


def parser(name: str, description: str | None, trials: int) -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(f"python -m {name}", description=description)
    add = flags.add_argument
    add("--trials", type=int, default=trials, help="a shorter run is the start of a longer one")
    add("--only", nargs="+", metavar="NAME", help="only these trials, as --list names them")
    add("--seed", type=int, default=0)
    add("--cache", type=Path, help="keep the plain runs here; empty it when libraries change")
    add("--keep", type=Path, help="keep the verdicts here, and go on from those that it has")
    add("--plain-only", action="store_true", help="make the plain runs, and do not gate")
    add("--list", action="store_true", help="print the trials, and run nothing")
    add("--jobs", type=int, default=os.cpu_count())
    return flags


def chosen(given: argparse.Namespace, names: Sequence[str]) -> Sequence[str]:
    if unknown := [name for name in given.only or () if name not in names]:
        sys.exit(f"There is no trial {unknown[0]}. --list gives their names.")
    return given.only or names[: given.trials]


def notebook_of(trial: str) -> str:
    return trial.partition("-")[0]


@contextmanager
def started(given: argparse.Namespace) -> Iterator[tuple[Setup, Executor]]:
    # Idle BLAS threads spin, and would slow the other jobs.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(given.keep or scratch, f"seed{given.seed}").resolve()
        setup = Setup(work, Path(given.cache or work / "cache").resolve(), given.plain_only)
        if not setup.data.exists():
            write_data(setup.data)
        pool = ProcessPoolExecutor(given.jobs, get_context("spawn"))
        try:
            yield setup, pool
        finally:
            pool.shutdown(cancel_futures=True)


def run_all(pool: Executor, jobs: Sequence[Callable[[], _Trial]]) -> list[_Trial]:
    """Return the results in order, and print each as it comes."""
    futures = [pool.submit(job) for job in jobs]
    for count, done in enumerate(as_completed(futures), 1):
        print(f"{count}/{len(futures)} {done.result()}", file=sys.stderr)
    return [future.result() for future in futures]
