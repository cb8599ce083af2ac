"""Refactor four notebooks at random, and count the harmless refactors that the gate passes.

scripts/setup bench && cd benchmarks && ../.venv/bin/python -m refactors
"""

from collections.abc import Sequence
from functools import partial

from mutations.harness import chosen, notebook_of, parser, run_all, started
from mutations.markdown import print_list, print_table, share

from .choice import KINDS, refactors
from .trials import Trial, prepare, trial


def report(trials: Sequence[Trial]) -> None:
    harmless = [one for one in trials if not one.harm]
    groups = {kind: [one for one in harmless if one.refactor.kind == kind] for kind in KINDS}
    groups["all"] = harmless
    groups["with cell ids"] = [one for one in harmless if one.refactor.with_ids]
    groups["without"] = [one for one in harmless if not one.refactor.with_ids]
    print_table(
        "Refactor | Harmless | Gate passed | But warned | Failed | Exit 2",
        *(f"{title} | {len(group)} | {_score(group)}" for title, group in groups.items()),
    )
    gated = [(one, one.gated) for one in harmless if one.gated]
    print_list("Not passed", (str(one) for one, run in gated if run.exit_code != 0))
    print_list("Warned", (str(one) for one, run in gated if run.exit_code == 0 and run.warnings))
    print_list("Not harmless, by a plain run", (str(one) for one in trials if one.harm))


def _score(trials: Sequence[Trial]) -> str:
    runs = [one.gated for one in trials if one.gated]
    codes = [run.exit_code for run in runs]
    warned = sum(run.exit_code == 0 and bool(run.warnings) for run in runs)
    return (
        f"{share([code == 0 for code in codes])} | {warned} | {codes.count(1)} | {codes.count(2)}"
    )


def main() -> None:
    given = parser("refactors", __doc__, trials=112).parse_args()
    every = {one.name: one for one in refactors(given.seed, given.trials)}
    picked = [every[name] for name in chosen(given, list(every))]
    if given.list:
        print(*(f"{one.name}, {one.described}" for one in picked), sep="\n")
        return
    names = list(dict.fromkeys(notebook_of(one.name) for one in picked))
    with started(given) as (setup, pool):
        runs = dict(zip(names, pool.map(partial(prepare, setup), names), strict=True))
        jobs = [partial(trial, setup, runs[notebook_of(one.name)], one) for one in picked]
        report(run_all(pool, jobs))


if __name__ == "__main__":
    main()
