"""Which exported receipt is a run's baseline, when tasks share a name or have moved."""

from collections.abc import Iterator, Mapping, Sequence

from ubunye_core.model.receipt import Receipt
from ubunye_core.store import Store
from ubunye_core.store.baseline import Exported, TaskIn
from ubunye_core.store.namesakes import has_line, history_of, is_in, likeness


def counterparts(
    store: Store, exported: Mapping[TaskIn, Exported], runs: Sequence[Receipt]
) -> dict[str, TaskIn]:
    """Return the exported task of each run that has one, by the run's id."""
    found = {run.run_id: task for run in runs if (task := TaskIn.of(run)) in exported}
    taken = set(found.values())
    free = {task: old.receipt for task, old in exported.items() if task not in taken}
    offers = [
        (score, run.run_id, task)
        for run in runs
        if run.run_id not in found
        for score, task in _offers(store, run, free)
    ]
    for _, run_id, task in sorted(offers, reverse=True):
        if run_id not in found and task in free:
            found[run_id] = task
            del free[task]
    return found


def _offers(
    store: Store, run: Receipt, free: Mapping[TaskIn, Receipt]
) -> Iterator[tuple[tuple[bool, ...], TaskIn]]:
    """Yield each exported task that may be the run's under an earlier name, with its likeness."""
    alike = {task: old for task, old in free.items() if task.task == run.task}
    namesakes = store.namesakes(run.task) if alike else []
    own = history_of(namesakes, run)
    for task, old in alike.items():
        if any(h is not own and is_in(h, old.notebook) and not h.has_left() for h in namesakes):
            continue
        was_own = old.notebook in own.notebooks
        # A clone has no history, so there only the notebook itself shows that it still has it.
        if was_own or not (
            own.notebook and old.notebook and has_line(store, old.notebook, run.task)
        ):
            is_same_code = old.code_hash == run.code_hash
            yield (was_own, *likeness(is_same_code, old.notebook, run.notebook)), task
