"""Bringing back a notebook's variables after a restart, each from the last task that bound it."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from ubunye_core.lineage.executions.code import CellCode
from ubunye_core.lineage.executions.execution import Execution, Run
from ubunye_core.lineage.executions.measures import Measures, Part, by_variable
from ubunye_core.lineage.executions.ties import Ties
from ubunye_core.lineage.executions.variables import note_values
from ubunye_core.lineage.flow.steps import Step
from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.page import PageCell
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.names import root_of
from ubunye_core.model.receipt import Receipt
from ubunye_core.store.history import History
from ubunye_core.store.namesakes import is_in
from ubunye_core.store.snapshots.reading import read_snapshot


@dataclass
class Restored:
    # The version that each variable has come from.
    variables: dict[str, str] = field(default_factory=dict)
    # The variables that were there already, and have been left alone.
    kept: list[str] = field(default_factory=list)
    # The cells that must still be run, each with why.
    to_run: list[tuple[str, str]] = field(default_factory=list)


def restore(
    view: Inspector, kernel: KernelState, only: History | None, overwrite: bool
) -> Restored:
    """Restore the variables of the notebook's tasks, or of one. Raises UbunyeError."""
    cells = [
        (step, run) for step, run in _cells(view, kernel) if not only or (run and only.has(run))
    ]
    if not any(run for _, run in cells):
        raise UbunyeError("No task of this notebook has left anything to restore. Run its cells.")
    last_binder = {name: run for _, run in cells if run for name in _variables(run)}
    done, live = Restored(), set(kernel.namespace)
    codes = {step: (run and _code_of(view, run, kernel)) or step.code for step, run in cells}
    deleted, aliases = _outdated(list(codes.values()))
    for step, run in cells:
        if run is None:
            done.to_run += [(step.name, "it is not recorded")] if _is_due(step) else []
            continue
        own = [name for name in _variables(run) if last_binder[name] is run and name not in deleted]
        done.kept += [name for name in own if name in live and not overwrite]
        wanted = [name for name in own if name not in done.kept]
        values, problems = _read(view, run, [n for n in wanted if n not in aliases], kernel)
        problems += [
            f"{n} is another name for a value that changes later" for n in wanted if n in aliases
        ]
        kernel.namespace.update({name: value for name, (value, _) in values.items()})
        done.variables |= {name: version for name, (_, version) in values.items()}
        code = codes[step]
        if lacking := sorted(code.usage.bound - {*_variables(run), *kernel.namespace, *deleted}):
            problems.append(f"it also makes {listed(lacking, 3)}")
        elif not problems and len(values) == len(own) and not step.last:
            _log(run, code, step.cell.id, set(values), kernel)
        status = view.status(view.tables.history_of(run))
        problems += [f"it is stale: {listed(status.reasons, 2)}"] if status.state == "stale" else []
        done.to_run += [(run.title, "; ".join(problems))] if problems and not step.last else []
    return done


def _cells(view: Inspector, kernel: KernelState) -> list[tuple[Step, Receipt | None]]:
    """Return the notebook's cells in order, each with its last successful run if it has any."""
    notebook, runs = kernel.here().notebook, list[Receipt]()
    for history in view.tables.histories:
        is_own = is_in(history, notebook) if notebook else history.notebook is None
        if is_own and (successes := history.successes()):
            runs.append(history.runs.load(successes[-1].run_id))
    runs = [run for run in sorted(runs, key=lambda run: run.started) if BODY in run.code_parts]
    if not (steps := [step for step in view.linked_cells().steps if step.is_on_page]):
        return [
            (Step(run.task, PageCell(None, ""), CellCode("", task=run.task)), run) for run in runs
        ]
    by_task = {run.task: run for run in runs}
    by_id = {(run.cell and run.cell.id) or run.task.task: run for run in runs if not run.is_marked}
    last_of = {step.code.task: step for step in steps}
    marked = {last_of[task]: by_task[task] for task in by_task.keys() & last_of.keys()}
    return [(s, marked.get(s) if s.code.task else by_id.get(s.cell.id or "")) for s in steps]


def _outdated(cells: list[CellCode]) -> tuple[set[str], set[str]]:
    """Return the names that end up deleted, and those whose value changes through another name."""
    deleted, aliases, ties = set[str](), set[str](), Ties()
    for part in (part for code in cells for part in code.each_statement):
        aliases = (aliases | ties.of(part.changes | part.may_change)) - part.binds
        deleted = (deleted - part.writes) | part.deletes
        ties.update((part.binds - part.changes) | part.deletes, part.aliases)
    return deleted, aliases


def _variables(run: Receipt) -> list[str]:
    return list(
        dict.fromkeys(root_of(made.name) for made in run.outputs if made.location == MEMORY)
    )


def _is_due(step: Step) -> bool:
    return not (step.last or step.code.is_command) and bool(step.forecast)


def _read(
    view: Inspector, run: Receipt, names: list[str], kernel: KernelState
) -> tuple[dict[str, tuple[Any, str]], list[str]]:
    """Return each value with its version, and why the others cannot be had."""
    values, problems = {}, []
    for name in names:
        version = view.tables.made_by(run, name)
        if not version or version.dataset.kind == "figure":
            problems.append(f"{name} is not kept whole")
            continue
        try:
            value = read_snapshot(view.store, str(version), version.dataset, kernel.namespace, True)
            values[name] = value, str(version)
        except UbunyeError as error:
            problems.append(str(error).rstrip("."))
    return values, problems


def _code_of(view: Inspector, run: Receipt, kernel: KernelState) -> CellCode | None:
    source = view.store.private.source(run.source_hash)
    return kernel.parse(source.cell) if source else None


def _log(
    run: Receipt, code: CellCode, cell_id: str | None, names: set[str], kernel: KernelState
) -> None:
    """Log the run as if it had been this kernel's, so that the cells below need not wait for it."""
    given = by_variable(run.inputs)
    digests: Measures = {Part("parameter", label): v for label, v in run.parameters.items()}
    digests |= {Part("code", label): v for label, v in run.code_parts.items() if label != BODY}
    for part, value in digests.items():
        given.setdefault(root_of(part.label), {})[part] = value
    execution = Execution(code, datetime.now(timezone.utc), cell_id, is_from_store=True)
    execution.run = Run(run.task, run.run_id, run.title)
    execution.given, execution.made = given, by_variable(run.outputs)
    execution.reads, execution.bound = set(filter(str.isidentifier, given)), set(_variables(run))
    execution.appends = set(run.appends)
    note_values(execution, kernel.namespace, names)
    kernel.witness.add(execution)
