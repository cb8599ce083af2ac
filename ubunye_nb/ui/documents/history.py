"""The versions of an output, and of a task's code."""

import difflib
from collections.abc import Mapping, Sequence

from ubunye_core.compare.changes import ColumnChanges
from ubunye_core.compare.evolution import CodeVersion, TableStep
from ubunye_core.model.errors import counted
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.store import Store
from ubunye_core.store.private import Source
from ubunye_core.store.versions import TableVersion
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.changes import change_span
from ubunye_nb.ui.documents.document import Code, Document, Line, Span, Table, line
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.outputs import extent

NO_SOURCE = "Its source is not here: code stays in the private store of the machine that ran it."
UNSEEN_CHANGE = "The change is in code that has no source."

_SNAPSHOT_STATES = {
    "here": "kept",
    "freed": "freed by gc",
    "evicted": "evicted from the cache",
    "lost": "missing",
    "absent": "not on this machine",
}


def table_history(steps: Sequence[TableStep], store: Store, words: Mapping[int, str]) -> Document:
    """`words` has what its adapter says of the change in a version, by that one's number."""
    are_tables = not any(step.version.dataset.kind for step in steps)
    size = (lambda dataset: formats.count(dataset.row_count)) if are_tables else extent
    has_dt = any(step.version.run.variables.get("dt") for step in steps)
    rows = [
        [
            Span(f"@{step.version.number}", "strong"),
            *([Span(str(step.version.run.variables.get("dt") or ""))] if has_dt else []),
            Span(step.version.run.short_id, "code", full=step.version.run.run_id),
            Span(formats.instant(step.version.run.started)),
            Span(size(step.version.dataset)),
            Span(str(step.code_version)),
            Span(storage_status(step.version.dataset, store), "muted"),
            change_span(step.change, words.get(step.version.number))
            if step.change
            else Span("first version", "muted"),
        ]
        for step in reversed(steps)
    ]
    count = Span(counted(len(steps), "version"), "muted")
    title = Line([*table_title(steps[-1].version), DOT, count])
    what = "Rows" if are_tables else "What"
    headers = ["Version", *["dt"] * has_dt, "Run", "Started", what, "Code", "Data"]
    return [title, Table([*headers, "Since the one before"], rows, ["Rows", "Code"])]


def table_title(version: TableVersion) -> list[Span]:
    """Return the output's name. An unmarked cell's full name is only for typing."""
    if version.run.is_marked:
        return [Span(version.table, "strong")]
    name = Span(f"{version.output} of {version.run.title}", "strong")
    return [name, DOT, Span(version.table, "muted")]


def table_history_json(steps: Sequence[TableStep], store: Store) -> list[dict[str, object]]:
    def entry(step: TableStep) -> dict[str, object]:
        version, columns = step.version, (step.change and step.change.columns) or ColumnChanges()
        return {
            "version": version.number,
            "reference": version.permanent,
            "run_id": version.run.run_id,
            "dt": version.run.variables.get("dt"),
            "date": version.entry.date,
            "started_at": version.run.started_at,
            "kind": version.dataset.kind or "table",
            "about": version.dataset.about,
            "row_count": version.dataset.row_count,
            "data_hash": version.dataset.data_hash,
            "code_version": step.code_version,
            "data": storage_status(version.dataset, store),
            "columns": {key: getattr(columns, key) for key in ("added", "removed", "retyped")},
        }

    return list(map(entry, reversed(steps)))


def storage_status(dataset: Dataset, store: Store) -> str:
    kept = dataset.kept
    if kept is None:
        return f"not kept: {dataset.not_kept}" if dataset.not_kept else "not kept"
    if kept.kind == "delta":
        return f"Delta version {kept.version}"
    state = store.snapshots.state(kept.key or "")
    return f"at {kept.uri}" if kept.uri and state != "freed" else _SNAPSHOT_STATES[state]


def code_diff(old: Source, new: Source) -> str:
    lines = difflib.unified_diff(old.text.splitlines(), new.text.splitlines(), lineterm="")
    return "\n".join(list(lines)[2:])


def code_change(old: Source | None, new: Source | None) -> str | None:
    """Return the diff of two sources, or the new one's text if there is no old one."""
    if old and new:
        return code_diff(old, new) or UNSEEN_CHANGE
    return new.text if new else None


def code_history(
    versions: Sequence[CodeVersion], firsts: Sequence[Receipt], changes: Sequence[str | None]
) -> Document:
    blocks: list[Line | Code] = []
    for version, first, change in reversed(list(zip(versions, firsts, changes, strict=True))):
        about = f"{counted(len(version.run_ids), 'run')} from {first.short_id}, "
        about += formats.instant(first.started)
        title = Span(f"Code version {version.number}", "strong")
        blocks.append(Line([title, DOT, Span(about, "muted")]))
        blocks.append(Code(change, change.startswith("@@")) if change else line(NO_SOURCE, "muted"))
    return blocks
