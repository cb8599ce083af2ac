"""`ubunye-nb run`."""

from dataclasses import replace
from pathlib import Path
from uuid import uuid4

import click

from ubunye_core.gate.review import is_unusual, review
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.runtime.spec import parse_variables
from ubunye_core.store import Store
from ubunye_nb.cli.options import FILE, is_ci, option, with_run_options, with_store
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.terminal import cell_progress
from ubunye_nb.ui.documents.card import card_line
from ubunye_nb.ui.documents.document import Line, line

_EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("run")
@click.argument("paths", metavar="NOTEBOOK...", nargs=-1, required=True, type=_EXISTING_FILE)
@with_run_options
@option("-o --output", "FILE", "Write the executed notebook here.", FILE)
@click.option("--all-cells", is_flag=True, help="Record the unmarked cells of a marked notebook.")
@click.option("--cache", is_flag=True, help="Skip each recorded cell whose results are known.")
@with_store
def run_command(
    store: Store,
    paths: tuple[Path, ...],
    dt: str | None,
    var: tuple[str, ...],
    output: Path | None,
    kernel: str | None,
    all_cells: bool,
    cache: bool,
) -> Result:
    """Run each notebook in a fresh kernel, in its own folder. The file is left untouched."""
    # Imported late, so that `--help` never loads Jupyter.
    from ubunye_nb.ci.runner import Runner
    from ubunye_nb.notebooks.files import (
        has_marked_task,
        is_runnable,
        read_notebook,
        write_notebook,
    )

    runner = Runner(store, parse_variables(var, dt), kernel, cache="all" if cache else "marked")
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
        if is_runnable(path)
    }
    if others := [path for location, path in paths_by_location.items() if location not in notes]:
        raise UbunyeError(f"{others[0]} is not a notebook. Give an .ipynb or a .py file.")
    notebooks = {location: read_notebook(path) for location, path in paths_by_location.items()}

    all_cells, results = all_cells or _policy_takes_all_cells(store), []
    for location, notebook in notebooks.items():
        is_whole = all_cells or not has_marked_task(paths_by_location[location])
        try:
            with cell_progress(location) as progress:
                runs, error = replace(runner, all_cells=is_whole).run(
                    notebook, notes[location], progress
                )
        finally:
            if output:
                write_notebook(notebook, output)
        last_runs = list({run.task: run for run in runs}.values())
        results.append((location, last_runs, error))

    failed = [f"{location}: {error}" for location, _, error in results if error]
    payload = {"ok": not failed, "notebooks": [_json(*result) for result in results]}
    lines = [shown for result in results for shown in _lines(store, *result)]
    if failed:
        return Result(lines, payload | {"error": failed[0]}, 1, failed[-1], failed[:-1])
    return Result(lines, payload)


def _policy_takes_all_cells(store: Store) -> bool:
    try:
        return load_policy(store.root).all_cells
    except UbunyeError:  # a notebook still runs, and the gate reports the error
        return False


def _lines(store: Store, notebook: str, runs: list[Receipt], error: str | None) -> list[Line]:
    values, cards = None if is_ci() else store.private.number, []
    for run in runs:
        history = store.history_of(run)
        if run.is_marked or is_unusual(store, history, run):
            cards.append(card_line(review(store, history, run, values, across_notebook_runs=True)))
    if error:
        return cards
    if not runs:
        return [line(f"{notebook} ran, and recorded nothing.", "warn")]
    tasks = sum(run.is_marked for run in runs)
    counts = ((tasks, "task"), (len(runs) - tasks, "cell"))
    what = " and ".join(counted(count, noun) for count, noun in counts if count)
    return [
        *cards,
        line(f"{notebook} ran {what}; receipts are in {store.location(store.lineage)}."),
    ]


def _json(notebook: str, runs: list[Receipt], error: str | None) -> dict[str, object]:
    tasks = [{"task": str(run.task), "run_id": run.run_id, "status": run.status} for run in runs]
    return {"notebook": notebook, "ok": not error, "error": error, "tasks": tasks}
