"""`ubunye-nb run`."""

from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import click

from ubunye_core.gate.review import review
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.runtime.spec import parse_variables
from ubunye_core.store import Store
from ubunye_nb.cli.options import FILE, is_ci, option, with_run_options, with_store
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.terminal import cell_progress
from ubunye_nb.ui.documents.card import card_line
from ubunye_nb.ui.documents.document import Line, line

if TYPE_CHECKING:
    from ubunye_nb.ci.runner import NotebookResult

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("run")
@click.argument("paths", metavar="NOTEBOOK...", nargs=-1, required=True, type=_EXISTING_FILE)
@with_run_options
@option("-o --output", "FILE", "Write the executed notebook here.", FILE)
@with_store
def run_command(
    store: Store,
    paths: tuple[Path, ...],
    dt: str | None,
    var: tuple[str, ...],
    output: Path | None,
    kernel: str | None,
) -> Result:
    """Run each notebook in a fresh kernel, in its own folder. The file is left untouched."""
    # Imported late, so that the other commands never load Jupyter.
    from ubunye_nb.ci.runner import Runner, read_notebook, write_notebook

    runner = Runner(store, parse_variables(var, dt), kernel)
    if output and len(paths) > 1:
        raise UbunyeError("-o takes one notebook. Run them one at a time.")
    if output and output.suffix.lower() != ".ipynb":
        raise UbunyeError(f"-o writes a notebook, and {output} is not one. End it in .ipynb.")
    if output and output.exists() and output.samefile(paths[0]):
        raise UbunyeError("-o would overwrite the notebook itself. Choose another file.")
    paths_by_location = {store.location(path): path for path in paths}
    store.begin()
    # Every run is noted first, so that if this command is stopped no older run can pass the gate.
    notes = {
        location: store.notebook_runs.begin(location, str(uuid4()))
        for location, path in paths_by_location.items()
        if path.suffix.lower() == ".ipynb"
    }
    if others := [path for location, path in paths_by_location.items() if location not in notes]:
        raise UbunyeError(f"{others[0]} is not a notebook. Give an .ipynb file.")
    notebooks = {location: read_notebook(path) for location, path in paths_by_location.items()}

    results = []
    for location, notebook in notebooks.items():
        try:
            with cell_progress(location) as progress:
                results.append(runner.run(notebook, notes[location], progress))
        finally:
            if output:
                write_notebook(notebook, output)

    failed = [f"{result.notebook}: {result.error}" for result in results if result.error]
    payload = {"ok": not failed, "notebooks": [_result_json(result) for result in results]}
    lines = [shown for result in results for shown in _result_lines(result, store)]
    if failed:
        return Result(lines, payload | {"error": failed[0]}, 1, failed[-1], tuple(failed[:-1]))
    return Result(lines, payload)


def _result_lines(result: "NotebookResult", store: Store) -> list[Line]:
    values, cards = None if is_ci() else store.private.number, []
    for run in result.receipts:
        history = store.receipts.history(run.task)
        cards.append(card_line(review(store, history, run, values, across_notebook_runs=True)))
    if result.error:
        return cards
    if not cards:
        return [line(f"{result.notebook} ran, and has no %%ubunye_task cell.", "warn")]
    tasks, where = counted(len(cards), "task"), store.location(store.lineage)
    return [*cards, line(f"{result.notebook} ran {tasks}; receipts are in {where}.")]


def _result_json(result: "NotebookResult") -> dict[str, object]:
    tasks = [{"task": str(r.task), "run_id": r.run_id, "status": r.status} for r in result.receipts]
    error = result.error
    return {"notebook": result.notebook, "ok": not error, "error": error, "tasks": tasks}
