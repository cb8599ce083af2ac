"""Runs as a table, from their index entries alone."""

from collections.abc import Sequence

from ubunye_core.model.names import TaskName, shortened
from ubunye_core.store.index_entries import IndexEntry, from_micros
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Document, Span, Table, line


def run_list(runs: Sequence[tuple[IndexEntry, TaskName]]) -> Document:
    if not runs:
        return [line("No run matches.", "muted")]
    rows = [
        [
            Span(shortened(run.run_id), "code", full=run.run_id),
            Span(task.short),
            Span(run.version or "-"),
            Span(formats.instant(from_micros(run.started))),
            formats.STATUSES[run.status],
            Span(formats.duration(run.seconds)),
            Span(run.result),
        ]
        for run, task in runs
    ]
    headers = ["Run", "Task", "Version", "Started", "Status", "Time", "Result"]
    return [Table(headers, rows, ["Time"])]
