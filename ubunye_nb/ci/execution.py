"""Running one notebook of one side in the scratch folder."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from uuid import uuid4

from ubunye_core.gate.base_and_head import NotebookOutcome
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import MODE
from ubunye_core.model.policy import Policy
from ubunye_nb.ci.refusals import why_unjudged
from ubunye_nb.ci.runner import CellProgress, Runner
from ubunye_nb.ci.scratch import Scratch
from ubunye_nb.ci.trees import Trees
from ubunye_nb.notebooks.files import read_alone
from ubunye_nb.notebooks.outline import is_left_out

Progress = Callable[[str], AbstractContextManager[CellProgress]]


@dataclass(frozen=True)
class Executor:
    scratch: Scratch
    trees: Trees
    policy: Policy
    variables: Mapping[str, str]
    progress: Progress
    # What to call the base. None on the side of the working tree.
    base: str | None = None
    # A folder of packages that take the place of the installed ones.
    packages: Path | None = None

    def run(self, name: str, all_cells: bool) -> tuple[NotebookOutcome, str]:
        """Return the outcome, and the whole message of any exception, which may quote rows."""
        scratch, policy = self.scratch, self.policy
        store, env = scratch.store(), scratch.environment()
        if policy.require_replay and not os.environ.get(MODE):
            env = env | {MODE: "replay"}
        if self.packages:
            env["PYTHONPATH"] += f"{os.pathsep}{self.packages}"
        runner = Runner(store, self.variables, policy.kernel, policy.timeout, policy.show_rows)
        runner = replace(runner, env=env, temporary=scratch.temporary, launcher=scratch.launcher)
        runner = replace(runner, all_cells=all_cells, is_seeded=True)
        try:
            notebook = read_alone(scratch.tree / name)
        except UbunyeError as problem:
            return NotebookOutcome(name, [], str(problem).replace(f"{scratch.tree}/", "")), ""
        cells = [c.source for c in notebook.cells if c.cell_type == "code" and c.source.strip()]
        note = store.notebook_runs.begin(store.location(scratch.tree / name), str(uuid4()))
        with self.progress(f"{name} at {self.base}" if self.base else name) as progress:
            runs, error = runner.run(notebook, note, progress)
        error = error and error.replace(f"{scratch.tree}/", "")
        named = _named_files("\n".join(cells), scratch.original)
        invalid = why_unjudged(
            scratch.settings.journal,
            lambda read: self.trees.changed(scratch.tree, read + named) if self.base else [],
            all_cells,
        )
        left_out = 0 if all_cells or error else sum(map(is_left_out, cells))
        shown = (output for cell in notebook.cells for output in cell.get("outputs", ()))
        raised = [f"{o.ename}: {o.evalue}" for o in shown if o.output_type == "error"]
        return NotebookOutcome(name, runs, error, invalid, left_out), "".join(raised[-1:])


def _named_files(code: str, top: Path) -> list[str]:
    """Return the working tree's files whose full paths are in the code, as it may read them."""
    names = re.findall(re.escape(str(top)) + r"""/([^\s"']{1,255})""", code)
    return [name for name in names if (top / name).is_file()]
