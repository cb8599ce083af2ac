"""A run's model calls and trained models, and how those moved."""

import json
from collections import defaultdict

from ubunye_core.compare.models import Move, model_moves
from ubunye_core.gate.rules import list_price
from ubunye_core.model.errors import listed
from ubunye_core.model.receipt import ModelCall, Receipt
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.document import Document, Moved, Span, Table


def model_calls(receipt: Receipt) -> Document:
    groups: dict[tuple[str | None, ...], list[ModelCall]] = defaultdict(list)
    for call in receipt.llm_calls:
        groups[call.model, call.source, call.status].append(call)
    rows = [[*(Span(p or "-") for p in key), *_usage(calls)] for key, calls in groups.items()]
    numbers = ["Calls", "Tokens in", "Tokens out", "Cost"]
    return [Table(["Model", "Source", "Status", *numbers], rows, numbers)] if rows else []


def _usage(calls: list[ModelCall]) -> list[Span]:
    about, cost = "about " * any(call.tokens_estimated for call in calls), list_price(calls)
    cost = cost and (sum(call.cost_usd or 0 for call in calls) or cost)
    return [
        Span(formats.count(len(calls))),
        Span(about + formats.count(sum(call.input_tokens or 0 for call in calls))),
        Span(about + formats.count(sum(call.output_tokens or 0 for call in calls))),
        Span("no price", "unknown") if cost is None else Span(f"{about}${cost:.6f}"),
    ]


def trained_models(receipt: Receipt) -> Document:
    rows = [
        [
            Span(model.name),
            Span(listed([f"{name} {_text(value)}" for name, value in model.metrics.items()], 12)),
            Span(listed([f"{name}={_text(value)}" for name, value in model.params.items()], 12)),
            formats.short_hash(model.artifact_hash),
            formats.short_hash(model.mlflow_run_id),
        ]
        for model in receipt.models
    ]
    headers = ["Trained model", "Metrics", "Parameters", "Artifact", "MLflow run"]
    return [Table(headers, rows)] if rows else []


def moved_models(before: Receipt, after: Receipt) -> Document:
    rows = [
        [Span(move.model), Span(move.kind, "muted"), Span(move.name), *_move(move)]
        for move in model_moves(before, after)
    ]
    return [Table(["Model", "", "Name", "Value", "Moved by"], rows, ["Moved by"])] if rows else []


def _move(move: Move) -> list[Span]:
    if move.before == move.after:
        return [Span(_text(move.after)), Span("0" if move.by == 0 else "", "muted")]
    by = "" if move.by is None else f"{move.by:+.4g}"
    return [Moved.between(_text(move.before), _text(move.after)), Span(by, "strong")]


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return "none" if value is None else value
    return f"{value:.6g}" if isinstance(value, float) else json.dumps(value, ensure_ascii=False)
