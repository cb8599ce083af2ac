"""The notebook gate: run the notebooks at the base, then in the working tree, and judge them."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ubunye_core.gate.base_and_head import Side, Sides, gate_sides
from ubunye_core.gate.verdicts import GateReport
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import MODE, mode
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_core.progress import working
from ubunye_core.runtime.spec import parse_variables
from ubunye_core.store import Store
from ubunye_core.store.selection import Selector
from ubunye_nb.ci.choice import Chooser, within
from ubunye_nb.ci.edits import edits_since
from ubunye_nb.ci.execution import Executor, Progress
from ubunye_nb.ci.project import Project
from ubunye_nb.ci.repository import Repository
from ubunye_nb.ci.scratch import scratch_for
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
        trees = Trees(repository, commit, [within(top, given) for given in policy.data])
        edits, inner = edits_since(repository, commit), within(top, str(root))
        refuses_writes = not policy.allow_external_writes
        with scratch_for(top, inner, refuses_writes, policy.allow_host) as scratch:
            with working(f"copy {self.base}"):
                trees.fill(scratch.tree, is_base=True)
            old = Project(scratch.tree, repository.files_at(commit))
            new = Project(top, repository.files())
            chooser = Chooser(old, new, edits, policy, self.base)
            choice = chooser.choose()
            for name in choice.after:
                read_notebook(top / name)  # a damaged one is refused before anything runs
            then, now = old.ordered(choice.before, {}), new.ordered(choice.after, {})
            all_cells = {name: chooser.records_all(name, choice) for name in (*then, *now)}
            executor = Executor(scratch, trees, policy, variables, self.progress)
            at_base, store, ran = replace(executor, base=self.base), scratch.store(), []

            def run(names: list[str], is_base: bool, refills: bool = True) -> Side:
                if refills:
                    with scratch.next_side(), working("copy the project"):
                        trees.fill(scratch.tree, is_base)
                side = [(at_base if is_base else executor).run(n, all_cells[n]) for n in names]
                if refills:
                    for receipt in ran:
                        store.receipts.save(receipt)
                ran.extend(receipt for outcome in side for receipt in outcome.receipts)
                return side

            def again(names: Collection[str]) -> Side:
                last = max((at for at, name in enumerate(then) if name in names), default=-1)
                return run(then[: last + 1], is_base=True)

            before, after = run(then, is_base=True, refills=False), run(now, is_base=False)
            base = self.base if commit.startswith(self.base) else f"{self.base} ({commit[:7]})"
            sides = Sides(
                base[:7] if base == commit else base,
                before,
                after,
                again if refuses_writes and not policy.allow_host else None,
                {Path(os.path.relpath(name, inner)).as_posix(): e for name, e in edits.items()},
                choice.earlier_names,
                choice.notes,
            )
            yield gate_sides(Selector(store, pattern), sides, policy), store
