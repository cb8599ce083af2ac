"""Edit three notebooks at random, and count the edits that the gate and nbval catch.

scripts/setup bench && cd benchmarks && ../.venv/bin/python -m mutations
"""

from functools import partial
from itertools import zip_longest

from . import trials
from .cells import NOTEBOOKS, read_cells
from .edits import Edit, edits
from .harness import chosen, notebook_of, parser, run_all, started
from .report import report


def every_mutant(seed: int) -> dict[str, Edit]:
    """Return each edit by its name, such as weekly-7. The notebooks take turns."""
    named = (
        [(f"{name}-{number}", edit) for number, edit in enumerate(edits(read_cells(name), seed), 1)]
        for name in NOTEBOOKS
    )
    return dict(mutant for turn in zip_longest(*named) for mutant in turn if mutant)


def main() -> None:
    flags = parser("mutations", __doc__, trials=120)
    flags.add_argument("--unchanged", type=int, default=4, help="gated runs of each original")
    given = flags.parse_args()
    every = every_mutant(given.seed)
    mutants = {name: every[name] for name in chosen(given, list(every))}
    if given.list:
        for name, edit in mutants.items():
            print(f"{name}, {edit.describe(read_cells(notebook_of(name)))}")
        return
    names = dict.fromkeys(map(notebook_of, mutants))
    reruns = range(0 if given.plain_only or given.only else given.unchanged)
    with started(given) as (setup, pool):
        originals = {one.name: one for one in pool.map(partial(trials.prepare, setup), names)}
        unchanged = {
            name: run_all(pool, [partial(trials.unchanged, setup, original, n) for n in reruns])
            for name, original in originals.items()
        }
        jobs = [
            partial(trials.mutant, setup, originals[notebook_of(name)], name, edit)
            for name, edit in mutants.items()
        ]
        report(list(originals.values()), unchanged, run_all(pool, jobs))


if __name__ == "__main__":
    main()
