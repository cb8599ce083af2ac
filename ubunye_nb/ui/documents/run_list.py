"""Runs as a table, from their index entries alone."""

from collections.abc import Sequence

from ubunye_core.model.names import shortened
from ubunye_core.store.history import History
from ubunye_core.store.index_entries import IndexEntry, from_micros
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Document, Span, Table, line


def run_list(runs: Sequence[tuple[IndexEntry, History]]) -> Document:
    if not runs:
        return [line("No run matches.", "muted")]
    rows = [
        [
            Span(shortened(run.run_id), "code", full=run.run_id),
            Span(history.name),
            Span(run.version or "-"),
            Span(formats.instant(from_micros(run.started))),
            formats.STATUSES[run.status],
            Span(formats.duration(run.seconds)),
            Span(run.result),
        ]
        for run, history in runs
    ]
    headers = ["Run", "Task", "Version", "Started", "Status", "Time", "Result"]
    return [Table(headers, rows, ["Time"])]
