"""Make one edit at a time, and count the changed outputs for which `why` names it and no other.

scripts/setup bench && cd benchmarks && ../.venv/bin/python -m mutations.why
"""

import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import nbformat

from ubunye_core.lineage.graph import Graph
from ubunye_core.model.policy import Policy
from ubunye_core.store import Store
from ubunye_core.store.versions import Tables
from ubunye_core.why.changes import move_between
from ubunye_core.why.explanation import Explainer, Explanation
from ubunye_core.why.makers import Made

from .causes import names_edit
from .cells import NOTEBOOKS, Cells, read_cells
from .data import write_data
from .edits import edits

EDITS, SEED = 8, 5


def run(cells: Cells, folder: Path) -> bool:
    made = [nbformat.v4.new_code_cell(text, id=f"id{n}") for n, text in enumerate(cells)]
    nbformat.write(nbformat.v4.new_notebook(cells=made), folder / "a.ipynb")
    command = [sys.executable, "-m", "ubunye_nb", "run", "a.ipynb"]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 0


def changed_results(folder: Path) -> Iterator[Explanation]:
    """Yield why each result of the last run differs from the first, unless the second did too."""
    store, policy = Store(folder), Policy()
    graph = Graph(Tables.in_store(store))
    explainer = Explainer(store, policy, graph)
    for table in graph.tables.all:
        if len(table.versions) < 3 or table.head.run != table.history.runs[-1]:
            continue
        first, second, *_, last = (Made(v.run, v.dataset) for v in table.versions)
        repeat, move = (move_between(store, policy, first, one) for one in (second, last))
        is_steady = repeat is None or repeat.is_harmless
        if is_steady and move and not (move.is_harmless or last.output.intermediate):
            yield from filter(None, [explainer.between(first, last)])


def main() -> None:
    count: Counter[str] = Counter()
    for name in NOTEBOOKS:
        with tempfile.TemporaryDirectory() as temporary:
            folder, cells = Path(temporary), read_cells(name)
            write_data(folder / "data")
            assert all(run(cells, folder) for _ in range(2))
            for edit in edits(cells, SEED)[:EDITS]:
                found = list(changed_results(folder)) if run(edit.apply(cells), folder) else []
                count["edits that changed a result"] += bool(found)
                for one in found:
                    causes = [cause.words.all for path in one.paths for cause in path.causes]
                    right = [names_edit(cause, edit, cells) for cause in causes]
                    outcome = "only" if all(right) else "with others" if any(right) else "missed"
                    count[outcome] += 1
                    if outcome != "only":
                        print(name, edit.describe(cells), one.result.name, causes, flush=True)
    print(dict(count))


if __name__ == "__main__":
    main()
