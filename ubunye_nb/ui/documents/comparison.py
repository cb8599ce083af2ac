"""`lineage compare`, for people and as the engine's JSON."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import NamedTuple

from ubunye_core.compare.causes import environment_changes
from ubunye_core.compare.changes import DatasetChange, State
from ubunye_core.compare.comparison import Comparison
from ubunye_core.compare.models import model_moves
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.changes import change_span, words_for
from ubunye_nb.ui.documents.document import Block, Document, Line, Span, Table, line
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.models import moved_models
from ubunye_nb.ui.documents.outputs import extent, folded, unfolded


def comparison_document(comparison: Comparison) -> Document:
    before, after = comparison.before, comparison.after
    runs = Span(f"{before.short_id} → {after.short_id}")
    outputs = _pairs(before.outputs, after.outputs)
    either = [pair.either for pair in outputs.values()]
    listed = [outputs[output.name] for output in unfolded(either, comparison.outputs)]
    listed += _pairs(before.inputs, after.inputs).values()
    are_tables = not any(side and side.kind for pair in listed for side in pair)
    rows = [_row(pair, comparison, are_tables) for pair in listed]
    blocks: list[Block] = [Line([Span(after.title, "strong"), DOT, runs])]
    if rows:
        counts = ["Rows before", "Rows after"]
        sizes = counts if are_tables else ["Before", "After"]
        blocks.append(Table(["", "Name", *sizes, "Change"], rows, counts))
    blocks += folded(either, comparison.outputs)
    blocks += moved_models(before, after)
    labels = ["Status", "Version", "Started", "Time", "Code", "Config", "Environment"]
    columns = [Span(label, "muted") for label in labels], _facts(before), _facts(after)
    blocks.append(Table(["", "Before", "After"], list(zip(*columns, strict=True))))
    if any(change.changed for change in comparison.outputs.values()):
        blocks.append(line(comparison.blame.describe(), "warn"))
    elif comparison.blame.causes:
        blocks.append(line(f"Also differs: {'; '.join(c.text for c in comparison.blame.causes)}"))
    return blocks


def _facts(run: Receipt) -> list[Span]:
    texts = (run.version or "-", formats.instant(run.started), formats.duration(run.duration_sec))
    hashes = (run.code_hash, run.config_hash, run.environment_hash)
    return [formats.STATUSES[run.status], *map(Span, texts), *map(formats.short_hash, hashes)]


class _Pair(NamedTuple):
    old: Dataset | None
    new: Dataset | None
    either: Dataset


def _pairs(before: Sequence[Dataset], after: Sequence[Dataset]) -> dict[str, _Pair]:
    old, new = ({dataset.name: dataset for dataset in side} for side in (before, after))
    return {
        name: _Pair(old.get(name), new.get(name), new.get(name) or old[name]) for name in new | old
    }


def _row(pair: _Pair, comparison: Comparison, are_tables: bool) -> list[Span]:
    name, direction = pair.either.name, pair.either.direction
    note = Span("new" if pair.new else "missing", "warn")
    if change := (comparison.outputs if direction == "output" else comparison.inputs).get(name):
        note = change_span(change, words_for(comparison, pair.either))
    size = (lambda side: formats.count(side.row_count)) if are_tables else extent
    sizes = (Span(size(side) if side else "-") for side in (pair.old, pair.new))
    return [Span(direction, "muted"), Span(name), *sizes, note]


def comparison_json(comparison: Comparison) -> dict[str, object]:
    before, after = comparison.before, comparison.after
    fields = ("status", "version", "duration_sec", "config_hash", "code_hash", "environment_hash")
    changes = environment_changes(before, after)
    return {
        "task": str(after.task),
        "a": before.model_dump(include={"run_id", "started_at", "status"}),
        "b": after.model_dump(include={"run_id", "started_at", "status"}),
        **{field: _pair(getattr(before, field), getattr(after, field)) for field in fields},
        "environment_changes": {name: {"a": a, "b": b} for name, (a, b) in changes.items()},
        "inputs": _datasets_json(before.inputs, after.inputs, comparison.inputs),
        "outputs": _datasets_json(before.outputs, after.outputs, comparison.outputs),
        "models": [asdict(move) | {"by": move.by} for move in model_moves(before, after)],
        "causes": [asdict(cause) for cause in comparison.blame.causes],
        "untracked": comparison.blame.untracked,
    }


def _pair(a: object, b: object) -> dict[str, object]:
    return {"a": a, "b": b, "changed": None if a is None and b is None else a != b}


def _datasets_json(
    before: Sequence[Dataset], after: Sequence[Dataset], changes: Mapping[str, DatasetChange]
) -> dict[str, object]:
    old, new = ({dataset.name: dataset for dataset in side} for side in (before, after))
    return {n: _dataset_json(old.get(n), new.get(n), changes.get(n)) for n in old | new}


def _dataset_json(a: Dataset | None, b: Dataset | None, change: DatasetChange | None) -> object:
    state = change.data if change else State.UNKNOWN
    return {
        "kind": _pair(a and (a.kind or "table"), b and (b.kind or "table")),
        "row_count": _pair(a and a.row_count, b and b.row_count),
        "schema_hash": _pair(a and a.schema_hash, b and b.schema_hash),
        "data_hash": {
            "a": a and a.data_hash,
            "b": b and b.data_hash,
            "method_a": a and a.hash_method,
            "method_b": b and b.hash_method,
            "state": state.value,
            "changed": {State.SAME: False, State.CHANGED: True}.get(state),
        },
        "detail": change.describe() if change else "new" if b else "missing",
        "columns": asdict(change.columns) if change and change.columns else None,
        "rows_at_least": change.rows_at_least if change and state is State.CHANGED else None,
    }
