"""The notebook gate: run the notebooks at the base and in the working tree, and judge them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ubunye_core.gate.acceptances import read_accepted
from ubunye_core.gate.base_and_head import Sides, gate_sides
from ubunye_core.gate.verdicts import GateReport, Outcome
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import MODE, mode
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_core.progress import working
from ubunye_core.runtime.spec import parse_variables
from ubunye_core.store import Store
from ubunye_core.store.selection import Selector
from ubunye_nb.ci.base_cache import BaseCache, is_repeated
from ubunye_nb.ci.both_sides import BothSides, WriterAdded
from ubunye_nb.ci.choice import Choice, Chooser, within
from ubunye_nb.ci.dependencies import dependency_files, read_dependencies
from ubunye_nb.ci.edits import edits_since
from ubunye_nb.ci.environments import Environments, build_environments
from ubunye_nb.ci.execution import Executor, Progress
from ubunye_nb.ci.project import Project
from ubunye_nb.ci.repository import Repository
from ubunye_nb.ci.scratch import scratch_for
from ubunye_nb.ci.side import SideRunner
from ubunye_nb.ci.trees import Trees
from ubunye_nb.notebooks.files import read_notebook


@dataclass(frozen=True)
class NotebookGate:
    policy: Policy
    base: str
    progress: Progress

    @contextmanager
    def run(self, root: Path, pattern: TaskPattern) -> Iterator[tuple[GateReport, Store]]:
        """Yield the verdict, and a temporary store with both sides' runs. Raises UbunyeError."""
        policy = self.policy
        variables = parse_variables(policy.var, policy.dt)
        if mode() == "record":
            raise UbunyeError(
                f"{MODE} is record, and the answers would go with the scratch folder. "
                "Record them with `ubunye-nb run`, and gate with replay."
            )
        repository = Repository.around(root if root.is_dir() else Path.cwd())
        top, commit = repository.top, repository.commit(self.base)
        if absent := [given for given in policy.data if not Path(given).exists()]:
            raise UbunyeError(f"--data {absent[0]} does not exist. Check the path.")
        data, inner = [within(top, given) for given in policy.data], within(top, str(root))
        edits = edits_since(repository, commit)
        edited = {Path(os.path.relpath(name, inner)).as_posix(): e for name, e in edits.items()}
        with scratch_for(
            top, inner, not policy.allow_external_writes, policy.allow_host
        ) as scratch:
            trees = Trees(repository, commit, data, scratch.folder)
            # This copy is only looked at, so it stays as it is while the sides run.
            old = Project(scratch.folder / "base" / top.name, repository.files_at(commit))
            with working(f"copy {self.base}"):
                repository.check_out(commit, old.tree, scratch.folder)
            new = Project(top, repository.files())
            chooser = Chooser(old, new, edits, trees.lacking, data, policy, self.base)
            choice = chooser.choose()
            environments = self._environments(chooser, choice, scratch.folder / "packages")
            choice.notes += environments.notes

            executor = Executor(scratch, trees, policy, variables, self.progress)
            store = scratch.store()
            judge = partial(gate_sides, Selector(store, pattern), policy=policy)
            sides = Sides(
                self._label(commit), [], [], None, edited, choice.earlier_names, choice.notes
            )
            sides = replace(sides, accepted=read_accepted(root, edited))
            report = None if choice.before or choice.after else judge(sides)
            while report is None:
                with suppress(WriterAdded):
                    both = self._both(chooser, choice, executor, environments, commit)
                    report = _judged(both, sides, judge)
            yield report, store

    def _label(self, commit: str) -> str:
        label = self.base if commit.startswith(self.base) else f"{self.base} ({commit[:7]})"
        return label[:7] if label == commit else label

    def _environments(self, chooser: Chooser, choice: Choice, folder: Path) -> Environments:
        sides, top = (chooser.base, chooser.head), chooser.head.tree
        if not (choice.before and choice.after and chooser.edited):
            return Environments()
        # Both sides look in the same folders, so that moving a notebook changes no package.
        files = dependency_files(sides[0].files | sides[1].files, [*choice.before, *choice.after])
        old, new = (read_dependencies(side.tree, files, top) for side in sides)
        return build_environments(old, new, self.base, folder, top, self.policy.kernel)

    def _both(
        self,
        chooser: Chooser,
        choice: Choice,
        executor: Executor,
        environments: Environments,
        commit: str,
    ) -> BothSides:
        policy, scratch = self.policy, executor.scratch
        for name in choice.after:
            read_notebook(chooser.head.tree / name)  # a damaged one is refused before anything runs
        all_cells = {n: chooser.records_all(n, choice) for n in (*choice.before, *choice.after)}
        # The user was told that what they allow happens twice.
        may_repeat = not (policy.allow_external_writes or policy.allow_host)
        at_base = replace(executor, base=self.base, packages=environments.base)
        at_head = replace(executor, packages=environments.head)
        base = SideRunner(at_base, chooser.base, all_cells, chooser.given, may_repeat)
        head = SideRunner(at_head, chooser.head, all_cells, chooser.given, may_repeat)

        # A report shows the base's code and rows, and old timings say little.
        needs_run = policy.report or policy.max_slowdown is not None
        if needs_run or policy.kernel or environments.base or not may_repeat:
            return BothSides(chooser, choice, base, head, None)
        flags = executor.variables, policy.require_replay, policy.timeout, chooser.given
        notebooks = [(name, all_cells[name]) for name in choice.before]
        place = scratch.original, scratch.root, scratch.is_sandboxed
        cache = BaseCache(commit, notebooks, flags, place, executor.trees.shared)
        return BothSides(chooser, choice, base, head, cache)


def _judged(both: BothSides, sides: Sides, judge: Callable[[Sides], GateReport]) -> GateReport:
    if cached := both.cached_base():
        sides = replace(sides, after=both.run_head(cached))
        if is_repeated(cached.side, sides.after):
            both.save(cached.side)
            with suppress(UbunyeError):
                if _is_clean(report := judge(replace(sides, before=cached.side))):
                    return report
        both.run_base()
    else:
        sides = replace(sides, after=both.run_head(both.run_base()))
    again = both.again if both.base.may_repeat else None
    return judge(replace(sides, before=both.before, again=again))


def _is_clean(report: GateReport) -> bool:
    findings = (finding for verdict in report.verdicts for finding in verdict.findings)
    return report.outcome is Outcome.PASSED and all(f.status == "ok" for f in findings)
