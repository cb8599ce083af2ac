"""The notebook gate: run the notebooks at the base, then in the working tree, and judge them."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from ubunye_core.gate.base_and_head import NotebookOutcome, Sides, gate_sides
from ubunye_core.gate.verdicts import GateReport
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import MODE, mode
from ubunye_core.model.names import TaskPattern
from ubunye_core.model.policy import Policy
from ubunye_core.progress import working
from ubunye_core.runtime.spec import parse_variables
from ubunye_core.store import Store
from ubunye_core.store.selection import Selector
from ubunye_nb.ci.notebooks import earlier_names, matching, named_files, within
from ubunye_nb.ci.refusals import why_unjudged
from ubunye_nb.ci.repository import Repository
from ubunye_nb.ci.runner import CellProgress, Runner
from ubunye_nb.ci.scratch import Scratch, scratch_for
from ubunye_nb.ci.trees import Trees
from ubunye_nb.notebooks.files import read_notebook


@dataclass(frozen=True)
class NotebookGate:
    policy: Policy
    base: str
    progress: Callable[[str], AbstractContextManager[CellProgress]]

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
        wanted = [within(top, given) for given in policy.notebook]
        if absent := [given for given in policy.data if not Path(given).exists()]:
            raise UbunyeError(f"--data {absent[0]} does not exist. Check the path.")
        trees = Trees(repository, commit, [within(top, given) for given in policy.data])
        refuses_writes = not policy.allow_external_writes
        with scratch_for(top, within(top, str(root)), refuses_writes, policy.allow_host) as scratch:
            with working(f"copy {self.base}"):
                trees.fill(scratch.tree, is_base=True)
            then, now = self._names(wanted, repository, commit, scratch.tree)
            for name in now:
                read_notebook(top / name)  # a damaged one is refused before anything runs
            before = [self._run(scratch, name, variables, trees) for name in then]
            with scratch.next_side(), working("copy the working tree"):
                trees.fill(scratch.tree, is_base=False)
            after = [self._run(scratch, name, variables) for name in now]

            store = scratch.store()
            for outcome in before:
                for receipt in outcome.receipts:
                    store.receipts.save(receipt)
            base = self.base if commit.startswith(self.base) else f"{self.base} ({commit[:7]})"
            base = base[:7] if base == commit else base
            yield gate_sides(Selector(store, pattern), Sides(base, before, after), policy), store

    def _names(
        self, wanted: Sequence[str], repository: Repository, commit: str, base: Path
    ) -> tuple[list[str], list[str]]:
        """Return the notebooks to run at the base, and those to run in the working tree."""
        top = repository.top
        old, new = (
            [name for name in names if name.endswith(".ipynb") and ".ipynb_checkpoints" not in name]
            for names in (repository.files_at(commit), repository.files())
        )
        new = [name for name in new if (top / name).is_file()]
        then: list[str] = []
        now: list[str] = []
        for given, path in zip(self.policy.notebook, wanted, strict=True):
            was, found = matching(base, path, old), matching(top, path, new)
            if not (was or found):
                raise UbunyeError(
                    f"{given} names no notebook with a task, now or at {self.base}. Check the path."
                )
            for name in found:
                was += [] if (base / name).is_file() else earlier_names(name, top, base, old)
            then += was
            now += found
        return list(dict.fromkeys(then)), list(dict.fromkeys(now))

    def _run(
        self, scratch: Scratch, name: str, variables: Mapping[str, str], base: Trees | None = None
    ) -> NotebookOutcome:
        """Run one notebook in the scratch folder. `base` is given only for the base's side."""
        store, policy, env = scratch.store(), self.policy, scratch.environment()
        if policy.require_replay and not os.environ.get(MODE):
            env = env | {MODE: "replay"}
        runner = Runner(store, variables, policy.kernel, policy.timeout, policy.show_rows)
        runner = replace(runner, env=env, temporary=scratch.temporary, launcher=scratch.launcher)
        try:
            notebook = read_notebook(scratch.tree / name)
        except UbunyeError:
            return NotebookOutcome(name, [], "it is not a notebook that Jupyter can open")
        note = store.notebook_runs.begin(store.location(scratch.tree / name), str(uuid4()))
        with self.progress(f"{name} at {self.base}" if base else name) as progress:
            runs, error = runner.run(notebook, note, progress)
        error = error and error.replace(f"{scratch.tree}/", "")
        code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
        named = named_files(code, scratch.original)
        invalid = why_unjudged(
            scratch.settings.journal,
            lambda read: base.changed(scratch.tree, read + named) if base else [],
        )
        return NotebookOutcome(name, runs, error, invalid)
