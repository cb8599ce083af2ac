"""The jobs that run side by side: an original notebook, an unchanged run and a mutant."""

from dataclasses import dataclass

from . import truth
from .causes import names_edit
from .cells import Notebook, read_cells
from .edits import Edit
from .harness import Setup
from .plain import PlainRun, plain_run
from .product import Gated, gate
from .truth import Effect, Place, Things

# With only one, a timer could by chance print the same twice.
_PLAIN_RERUNS = 2


@dataclass(frozen=True)
class Original:
    name: str
    cells: list[str]
    run: PlainRun
    volatile: set[Place]
    # For each unchanged plain run.
    nbval_failed: list[bool]


@dataclass(frozen=True)
class Trial:
    name: str
    edit: str
    effect: Effect
    # The things that differ, or the error.
    evidence: list[str]
    nbval_failed: bool
    gated: Gated | None = None
    # For each root cause that the gate shows, whether it is the edit.
    right_roots: tuple[bool, ...] = ()

    def __str__(self) -> str:
        gated = f"; {self.gated.verdict}" if self.gated else ""
        doubt = f"; causes: {self.gated.roots}" if self.gated and not all(self.right_roots) else ""
        nbval = "failed" if self.nbval_failed else "passed"
        return f"{self.name}, {self.edit}: {self.effect.name.lower()}; nbval {nbval}{gated}{doubt}"

    @property
    def caught(self) -> bool:
        return self.gated is not None and self.gated.exit_code == 1


def things(run: PlainRun) -> Things:
    return truth.shown(run.outputs) | run.files


def prepare(setup: Setup, name: str) -> Original:
    notebook, data, cache = Notebook.of(read_cells(name)), setup.data, setup.cache / name
    run = plain_run(notebook, data, None, cache)
    reruns = [plain_run(notebook, data, run, cache / f"rerun{n}") for n in range(_PLAIN_RERUNS)]
    if errors := [one.error for one in (run, *reruns) if one.error]:
        raise RuntimeError(f"{name} fails as it is: {errors[0]}")
    volatile = truth.volatile(things(run), [things(rerun) for rerun in reruns])
    return Original(name, notebook.sources, run, volatile, [one.nbval_failed for one in reruns])


def unchanged(setup: Setup, original: Original, number: int) -> Gated:
    notebook = Notebook.of(original.cells)
    return gate(setup, f"{original.name}-unchanged{number}", notebook, notebook, number % 2 == 0)


def mutant(setup: Setup, original: Original, name: str, edit: Edit) -> Trial:
    head, described = Notebook.of(edit.apply(original.cells)), edit.describe(original.cells)
    run = plain_run(head, setup.data, original.run, setup.cache / original.name)
    if run.error:
        return Trial(name, described, Effect.CRASHED, [run.error], run.nbval_failed)
    before, after = things(original.run), things(run)
    changed = truth.differing(before, after, original.volatile)
    effect = truth.effect(before, after, changed, edit.of_cosmetic)
    if setup.plain_only:
        return Trial(name, described, effect, changed, run.nbval_failed)
    # Every second mutant is in the old format, which has no cell ids.
    gated = gate(setup, name, Notebook.of(original.cells), head, int(name[-1]) % 2 == 0)
    right = tuple(names_edit(root, edit, original.cells) for root in gated.roots)
    return Trial(name, described, effect, changed, run.nbval_failed, gated, right)
