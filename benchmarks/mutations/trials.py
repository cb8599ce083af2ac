"""The jobs that run side by side: an original notebook, an unchanged run and a mutant."""

from dataclasses import dataclass
from pathlib import Path

from . import product, truth
from .causes import wrong_cause
from .cells import read_cells
from .edits import Edit
from .plain import PlainRun, plain_run
from .product import Finding, Gated
from .truth import Effect, Place, Things

# With only one, a timer could by chance print the same twice.
_PLAIN_RERUNS = 2


@dataclass(frozen=True)
class Setup:
    work: Path
    cache: Path
    fresh_store: bool
    plain_only: bool

    @property
    def data(self) -> Path:
        return self.work / "data"


@dataclass(frozen=True)
class Original:
    name: str
    cells: list[str]
    run: PlainRun
    volatile: set[Place]
    # For each unchanged plain run.
    nbval_failed: list[bool]
    baseline: Path


@dataclass(frozen=True)
class Trial:
    name: str
    edit: str
    effect: Effect
    # The things that differ, or the error.
    evidence: list[str]
    nbval_failed: bool
    gated: Gated | None = None
    wrong_cause: Finding | None = None

    @property
    def caught(self) -> bool:
        return self.gated is not None and self.gated.exit_code == 1


def things(run: PlainRun) -> Things:
    return truth.shown(run.outputs) | run.files


def prepare(setup: Setup, name: str) -> Original:
    cells, cache = read_cells(name), setup.cache / name
    run = plain_run(cells, setup.data, None, cache)
    reruns = [plain_run(cells, setup.data, run, cache / f"rerun{n}") for n in range(_PLAIN_RERUNS)]
    if errors := [one.error for one in (run, *reruns) if one.error]:
        raise RuntimeError(f"{name} fails as it is: {errors[0]}")
    volatile = truth.volatile(things(run), [things(rerun) for rerun in reruns])
    baseline = setup.work / f"{name}-baseline"
    if not setup.plain_only:
        product.make_baseline(cells, setup.data, baseline)
    return Original(name, cells, run, volatile, [one.nbval_failed for one in reruns], baseline)


def unchanged(setup: Setup, original: Original, number: int) -> Gated:
    """Every second run finds the files and tables of an earlier one, as on an analyst's machine."""
    cells, baseline = original.cells, original.baseline
    folder = setup.work / f"{original.name}-unchanged{number}"
    if number % 2:
        return product.gated_rerun(cells, baseline, folder)
    return product.gated_run(cells, setup.data, baseline, folder, setup.fresh_store)


def mutant(setup: Setup, original: Original, name: str, edit: Edit) -> Trial:
    cells, described = edit.apply(original.cells), edit.describe(original.cells)
    run = plain_run(cells, setup.data, original.run, setup.cache / original.name)
    if run.error:
        return Trial(name, described, Effect.CRASHED, [run.error], run.nbval_failed)
    before, after = things(original.run), things(run)
    changed = truth.differing(before, after, original.volatile)
    effect = truth.effect(before, after, changed, edit.of_cosmetic)
    if setup.plain_only:
        return Trial(name, described, effect, changed, run.nbval_failed)
    folder = setup.work / name
    gated = product.gated_run(cells, setup.data, original.baseline, folder, setup.fresh_store)
    wrong = wrong_cause(edit, original.cells, changed, gated.failures) if gated.failures else None
    return Trial(name, described, effect, changed, run.nbval_failed, gated, wrong)
