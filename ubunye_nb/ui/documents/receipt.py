"""The views of one receipt."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.compare.comparison import Comparison
from ubunye_core.model.dependencies import BODY
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.locations import METRIC
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.changes import change_flags, change_span, words_for
from ubunye_nb.ui.documents.document import Document, Line, Span, Table, line
from ubunye_nb.ui.documents.figures import Box, Trace
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.models import model_calls, trained_models
from ubunye_nb.ui.documents.outputs import extent, folded, is_scratch, is_stored, unfolded
from ubunye_nb.ui.documents.routes import TableAt, Why
from ubunye_nb.ui.documents.timings import timed_steps

# What the run that another is compared with is called.
LAST_RUN, BASELINE = "last run", "baseline"


def trace(receipt: Receipt) -> Document:
    """Return a run's inputs and outputs, with the time of each step."""
    error = [line(receipt.error, "fail")] if receipt.error else []
    title = Line([Span(receipt.title, "strong"), DOT, formats.STATUSES[receipt.status]])
    steps = [f"{bar.label} {formats.duration(bar.seconds)}" for bar in timed_steps(receipt)]
    about = about_run(receipt, None) | {"Timings": listed(steps, 12)} | about_machine(receipt)
    return [title, *error, *_datasets(receipt), *checks(receipt), *facts(about)]


def shown(receipt: Receipt) -> Document:
    """Return the trace, followed by every hash in full and every column."""
    blocks = [*trace(receipt)]
    for dataset in (*receipt.inputs, *sorted(receipt.outputs, key=lambda o: o.intermediate)):
        columns = ", ".join(f"{column.name} {column.type}" for column in dataset.columns or ())
        hashes = {
            "What": dataset.kind and extent(dataset),
            "Data hash": dataset.data_hash and f"{dataset.data_hash} ({dataset.hash_method})",
            "Schema hash": dataset.schema_hash,
            "Columns": columns,
        }
        blocks += [line(f"{dataset.direction} {dataset.name}", "strong"), *facts(hashes)]
    return blocks


def summary(receipt: Receipt, comparison: Comparison | None, other: str = LAST_RUN) -> Document:
    """Return a row for each input and output, with those that differ first."""
    changes = comparison.outputs if comparison else {}
    listing = [*unfolded(receipt.outputs, changes), *receipt.inputs]
    rows = [[*_names(receipt, one), _note(one, comparison), _size(one)] for one in listing]
    rows += [
        [Span("output", "muted"), Span(gone.name), Span("gone", "warn"), _size(gone)]
        for gone in unfolded(comparison.missing_outputs if comparison else [], {})
        if receipt.status == "success"
    ]
    rows.sort(key=lambda row: row[2].tone not in ("warn", "unknown"))
    headers = ["", "Name", f"Since {other}" if comparison else "", "What"]
    return [*[Table(headers, rows)] * bool(rows), *folded(receipt.outputs, changes)]


def checks(receipt: Receipt) -> Document:
    return [*_expectations(receipt), *model_calls(receipt), *trained_models(receipt)]


def hashes(receipt: Receipt) -> Document:
    rows = [
        [Span(one.name), *map(formats.short_hash, (one.data_hash, one.schema_hash))]
        for one in (*unfolded(receipt.outputs, {}), *receipt.inputs)
    ]
    return [Table(["Name", "Data hash", "Schema hash"], rows)] if rows else []


def why_route(comparison: Comparison | None, dataset: Dataset) -> Why | None:
    change = comparison and dataset.direction == "output" and comparison.outputs.get(dataset.name)
    if not (comparison and change and change.changed):
        return None
    before, after = comparison.before, comparison.after
    return Why(str(after.task), before.run_id, after.run_id, dataset.name)


def drawn_trace(receipt: Receipt, comparison: Comparison | None, most: int) -> Trace:
    def side(datasets: Sequence[Dataset], changes: Mapping[str, DatasetChange]) -> list[Box]:
        def flags(dataset: Dataset) -> list[Span]:
            found = change_flags(changes[dataset.name]) if dataset.name in changes else []
            return [replace(flag, opens=why_route(comparison, dataset)) for flag in found]

        boxes = [
            Box(
                "file" if is_stored(dataset) else "table",
                dataset.name,
                extent(dataset),
                flags(dataset),
                table_route(receipt, dataset),
            )
            for dataset in datasets
        ]
        if len(boxes) <= most:
            return boxes
        boxes.sort(key=lambda box: not box.flags)
        return [*boxes[: most - 1], Box("variable", "…", f"{len(boxes) - most + 1:,} more")]

    took = formats.duration(receipt.duration_sec)
    outputs = [output for output in receipt.outputs if not is_scratch(output)] or receipt.outputs
    outputs = unfolded(outputs, {})
    return Trace(
        side(receipt.inputs, comparison.inputs if comparison else {}),
        Box("task", receipt.title, took, outcome_flags(receipt)),
        side(outputs, comparison.outputs if comparison else {}),
    )


def outcome_flags(receipt: Receipt) -> list[Span]:
    if receipt.status == "success":
        return []
    if receipt.status == "running":
        return [Span("… running", "unknown")]
    return [Span("✗ failed" if receipt.status == "error" else "✗ interrupted", "fail")]


def table_route(receipt: Receipt, dataset: Dataset) -> TableAt | None:
    is_version = dataset.direction == "output" and receipt.status == "success"
    if not is_version or dataset.location == METRIC:
        return None
    return TableAt(str(receipt.task), receipt.run_id, dataset.name)


def _datasets(receipt: Receipt) -> Document:
    listing = [*receipt.inputs, *unfolded(receipt.outputs, {})]
    are_tables = not any(dataset.kind for dataset in listing)
    rows = [
        [*_names(receipt, dataset), *_measures(dataset, are_tables), _note(dataset, None)]
        for dataset in listing
    ]
    measures = ["Rows", "Columns", "Data hash", "Schema hash"] if are_tables else ["What", "Hash"]
    table = [Table(["", "Name", *measures, ""], rows, ["Rows", "Columns"])] if rows else []
    return [*table, *folded(receipt.outputs, {})]


def _names(receipt: Receipt, dataset: Dataset) -> list[Span]:
    is_elsewhere = is_stored(dataset) and dataset.location != dataset.name
    name = dataset.name + f" ({dataset.location})" * is_elsewhere
    role = "intermediate" if dataset.intermediate else dataset.direction
    return [Span(role, "muted"), Span(name, opens=table_route(receipt, dataset))]


def _measures(dataset: Dataset, are_tables: bool) -> list[Span]:
    width = None if dataset.columns is None else len(dataset.columns)
    data = formats.short_hash(dataset.data_hash)
    if are_tables:
        counts = (Span(formats.count(count)) for count in (dataset.row_count, width))
        return [*counts, data, formats.short_hash(dataset.schema_hash)]
    return [_size(dataset), data]


def _size(dataset: Dataset) -> Span:
    width = len(dataset.columns or ())
    return Span(extent(dataset) + (f", {counted(width, 'column')}" if width else ""))


def _note(dataset: Dataset, comparison: Comparison | None) -> Span:
    if dataset.source_changed:
        return Span(dataset.source_note or "its source changed before it was hashed", "warn")
    if comparison:
        changes = comparison.inputs if dataset.direction == "input" else comparison.outputs
        if change := changes.get(dataset.name):
            note = change_span(change, words_for(comparison, dataset))
            return replace(note, opens=why_route(comparison, dataset))
        return Span("new", "warn")
    error = dataset.hash_error
    return Span(error, "warn") if error else Span(dataset.source_note or "", "muted")


def _expectations(receipt: Receipt) -> Document:
    rows = [
        [
            Span(result.output),
            Span(result.rule if result.passed else result.describe()),
            Span("held", "ok")
            if result.passed
            else Span(result.severity, "fail" if result.severity == "fail" else "warn"),
        ]
        for result in receipt.expectations
    ]
    return [Table(["Frame", "Expectation", "Result"], rows)] if rows else []


def about_run(
    receipt: Receipt, comparison: Comparison | None, other: str = LAST_RUN
) -> dict[str, str | None]:
    variables = [f"{k}={v}" for k, v in receipt.variables.items() if v is not None]
    not_kept = [f"{o.name} ({o.not_kept})" for o in receipt.outputs if o.not_kept and o.row_buckets]
    return {
        "Run": _run(receipt),
        other.capitalize(): _run(comparison.before) if comparison else None,
        "Code": _hash_and_parts(receipt.code_hash, [p for p in receipt.code_parts if p != BODY]),
        "Config": _hash_and_parts(receipt.config_hash, list(receipt.parameters)),
        "Variables": listed(variables, 12),
        "Untracked": listed([f"{name} ({why})" for name, why in receipt.untracked.items()], 12),
        "Not kept": listed(not_kept, 12),
        "Notebook": receipt.notebook,
    }


def about_machine(receipt: Receipt) -> dict[str, str | None]:
    environment = receipt.environment
    packages = [f"{name} {version}" for name, version in environment.packages.items()]
    python = f"Python {environment.python} on {environment.platform}"
    return {
        "Environment": environment.python and listed([python, *packages], 12),
        "Identity": ", ".join(
            f"{key.replace('_', ' ')} {str(value)[: 12 if key == 'git_commit' else None]}"
            for key, value in environment.identity.items()
        ),
    }


def _run(receipt: Receipt) -> str:
    return f"{receipt.short_id}, version {receipt.version}, {formats.instant(receipt.started)}"


def _hash_and_parts(digest: str | None, parts: Sequence[str]) -> str | None:
    suffix = f", with {listed(parts, 12)}" if parts else ""
    return digest and formats.short_hash(digest).text + suffix


def facts(texts: Mapping[str, str | None]) -> Document:
    rows = [[Span(label, "muted"), Span(text)] for label, text in texts.items() if text]
    return [Table([], rows)] if rows else []
