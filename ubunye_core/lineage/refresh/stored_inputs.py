"""Reading a task's inputs back from the store, in a kernel that has not run its notebook."""

import builtins
from collections.abc import Iterator

from ubunye_core.lineage.inspector import Inspector
from ubunye_core.lineage.kernel import KernelState
from ubunye_core.lineage.refresh.actions import Action
from ubunye_core.model.errors import UbunyeError, listed
from ubunye_core.model.locations import MEMORY
from ubunye_core.store.history import History
from ubunye_core.store.snapshots.reading import read_snapshot


def restore_inputs(view: Inspector, kernel: KernelState, history: History) -> Iterator[Action]:
    """Give each missing variable its producer's last version. Stop if others are missing too."""
    run, namespace, task = history.latest(), kernel.namespace, history.task
    for link in view.graph.origins(run):
        name = link.producer.output if link.producer and link.is_part else link.read.name
        is_direct = link.read.location == MEMORY and not link.is_indirect
        if link.producer and is_direct and name.isidentifier() and name not in namespace:
            head = view.tables.of(link.producer).head
            try:
                namespace[name] = read_snapshot(view.store, str(head), head.dataset, namespace)
            except UbunyeError as error:
                yield Action(history.name, "skip", str(error), task=task)
            else:
                yield Action(history.name, "restore", f"{name} from {head}", task=task)
    if (source := view.store.private.source(run.source_hash)) is None:
        why = "Its code is not kept here, so what it needs is not known. Run the cells above it."
        yield Action(history.name, "stop", why, task=task)
        return
    code = kernel.parse(source.cell)
    needed = {read.path.name for read in code.usage.reads if not (read.in_sql_of or read.imported)}
    needed -= code.uncertain_reads | {read.name for read in run.inputs if read.location != MEMORY}
    if missing := sorted(needed - namespace.keys() - vars(builtins).keys()):
        why = f"It also needs {listed(missing)}, which no task has kept. Run the cells above it."
        yield Action(history.name, "stop", why, task=task)
