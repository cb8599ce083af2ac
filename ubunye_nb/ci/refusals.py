"""Why the gate cannot judge a run, from the guard's notes on it."""

import re
import shlex
from collections.abc import Callable

from ubunye_core.model.errors import listed
from ubunye_core.model.redaction import redacted
from ubunye_nb.ci.guard.journal import Journal, Kind


def why_unjudged(
    journal: str, outdated: Callable[[list[str]], list[str]], all_cells: bool = True
) -> str | None:
    """Read and empty the journal. `outdated` picks the files that the run must not have read."""
    notes = Journal(journal).take()

    def subjects(kind: Kind) -> list[str]:
        return list(dict.fromkeys(redacted(note.subject) for note in notes if note.kind == kind))

    if writes := subjects("write"):
        is_database = all(re.search(r" database[ ,]", write) for write in writes)
        advice = "Only read from it" if is_database else "Write to a relative path"
        if not all_cells:
            advice = "Pass --all-cells to have a plain cell's write diverted and compared"
        return (
            f"it tried to write to {listed(writes, 3)}, outside its scratch folder, and that "
            f"was refused. {advice}, or pass --allow-external-writes."
        )
    if stale := subjects("stale"):
        readers = [note.attempt for note in notes if note.kind == "stale" and note.attempt]
        then = f"runs {redacted(readers[0])}, which may read it" if readers else "may read it again"
        return (
            f"it writes {listed(stale, 3)}, and then {then}. The gate diverted the write, so that "
            "would find the old content. Write it last, or pass --allow-external-writes."
        )
    if hosts := subjects("host"):
        attempts = [f"{note.attempt} {note.subject}" for note in notes if note.kind == "host"]
        flags = " ".join(f"--allow-host {shlex.quote(host)}" for host in hosts[:3])
        return (
            f"it tried to {listed(attempts, 3)}. That could change something there, and was "
            f"refused. If it is safe to do twice, pass {flags}."
        )
    if programs := subjects("program"):
        return (
            f"it starts {listed(programs, 3)}, and that was refused: this machine has no sandbox "
            "to check another program's writes. Gate on Linux, or pass --allow-external-writes."
        )
    if imports := subjects("import"):
        return (
            f"it runs {listed(imports, 3)} from the working tree, and not from its own copy. "
            "Import it by name, or by a relative path."
        )
    if newer := outdated([note.subject for note in notes if note.kind == "read"]):
        return (
            f"it reads {listed(newer, 3)} from the working tree, where that has changed. "
            "Read it by a relative path."
        )
    if subjects("model"):
        return (
            "it calls a model outside a task, or in another process, where that cannot be "
            "replayed. The call was refused. Make it in a task's own process."
        )
    if not subjects("started"):
        return "its kernel did not load the gate's guard. Use one that keeps PYTHONPATH."
    return None
