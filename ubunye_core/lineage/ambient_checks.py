"""Whether the environment variables and the seed that a run took from its process have changed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from ubunye_core.lineage.task_status import TaskStatus
from ubunye_core.model.ambient import ENVIRONMENT_VARIABLE, is_ambient
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.runtime.ambient import Setting, settings
from ubunye_core.runtime.environment_variables import variable_digest
from ubunye_core.store.private import PrivateStore


def check_ambient(
    status: TaskStatus,
    private: PrivateStore,
    tasks: Sequence[TaskName],
    next_runs: Callable[[Receipt], Iterable[Receipt]],
) -> None:
    """Add to a task's status. `tasks` are this kernel's, in the order in which they first ran.

    Drawing moves the random state on, so only a task that seeds it can make another stale.
    """
    run = status.run
    assert run
    hidden, ran_here = _hidden(run), run.task in tasks
    above = tasks[: tasks.index(run.task)] if ran_here else ()
    for label in filter(is_ambient, [*run.parameters, *hidden]):
        of_label = [s for s in list(settings) if s.label == label and s.task in tasks]
        _check_setter(status, [s for s in of_label if s.task in above], run)
        if not label.startswith(ENVIRONMENT_VARIABLE):
            continue
        now = variable_digest(label.removeprefix(ENVIRONMENT_VARIABLE))
        keyed = private_digests_like(run, private, {label: now}).get(label)
        if keyed == hidden[label]:
            continue
        if not (ran_here and keyed):
            # The process that ran it may have had an environment of its own.
            status.unknown.append(f"cannot see {label} from here")
            continue
        # A notebook may set it anew for the cells below.
        is_set_below = any(s.digest == now and s.task not in above for s in of_label[-1:])
        if not (is_set_below or keyed in (_hidden(r).get(label) for r in next_runs(run))):
            status.stale.append(f"{label} has changed")


def _check_setter(status: TaskStatus, by_tasks_above: list[Setting], run: Receipt) -> None:
    if earlier := [setting for setting in by_tasks_above if setting.started < run.started]:
        then = earlier[-1]
        status.upstream.add(then.task)
        if [s.digest for s in by_tasks_above if s.task == then.task][-1] != then.digest:
            status.stale.append(f"{then.label} has changed")


def _hidden(run: Receipt) -> dict[str, str]:
    return run.private_digests.digests if run.private_digests else {}


def private_digests_like(
    run: Receipt, private: PrivateStore, digests: dict[str, str]
) -> dict[str, str]:
    """Return the digests to compare with the run's. There are none if its key is gone."""
    with suppress(OSError):
        then = run.private_digests
        if then and (now := private.private_digests(digests)).key_id == then.key_id:
            return now.digests
    return {}
