"""Two runs: the gate's verdict and the cause, and then what differs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ubunye_core.compare.causes import environment_changes
from ubunye_core.compare.changes import DatasetChange, State, column_pairs
from ubunye_core.compare.comparison import Comparison, compare
from ubunye_core.gate.verdicts import Verdict, judge
from ubunye_core.lineage.export import export_run
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.banners import verdict_banner
from ubunye_nb.ui.documents.changes import STATES
from ubunye_nb.ui.documents.document import Badge, Block, Document, Line, Moved, Span, Table, line
from ubunye_nb.ui.documents.figures import Banner, Button, Heading, Later, Picker, Toolbar
from ubunye_nb.ui.documents.models import moved_models
from ubunye_nb.ui.documents.receipt import table_route
from ubunye_nb.ui.documents.routes import CodeAt, Compared, Export, RowDiff, Spread
from ubunye_nb.ui.pages.choices import damage, run_picker
from ubunye_nb.ui.pages.run import PRIVATE_CODE
from ubunye_nb.ui.pages.site import Site, run_in
from ubunye_nb.ui.pages.table import schema_table

_MOST_COLUMNS = 40
_PRIVATE_ROWS = "Rows are private, so they show only in a live notebook, or with `ubunye-nb diff`."


def compare_page(site: Site, route: Compared) -> Document:
    history = site.history(route.task)
    after = run_in(history, route.after)
    before = run_in(history, route.before) if route.before else history.previous(after)
    route = replace(route, before=before.run_id if before else "")
    first = run_picker("Before", route, "before", history)
    if before is None:
        first = replace(first, options={"": "none", **first.options})
    exported = Export(route.task, route.after) if after.status == "success" else None
    button = Button("Export as baseline", exported, "below")
    head = [
        Toolbar([Span(after.task.short, "strong")], [button]),
        Toolbar([], [first, run_picker("After", route, "after", history)]),
        *damage(history),
    ]
    if before is None:
        advice = line("No earlier run of this task succeeded. Run its cell again.")
        return [*head, Banner("unknown", "Nothing to compare with", [advice])]
    comparison = compare(before, after, site.values)
    try:
        verdict = judge(site.store, before, after, load_policy(site.store.root), count_rows=False)
        verdict = verdict.showing(site.shows)
    except UbunyeError as error:
        verdict = Verdict(route.task, error=str(error))
    return [*head, verdict_banner(verdict, comparison), *differences(comparison, route.output)]


def export_part(site: Site, route: Export) -> Document:
    (run,) = site.runs(route.task, route.run)
    if site.baseline is None:
        raise UbunyeError("This view has no baseline folder. Use `ubunye-nb lineage export`.")
    path = site.store.location(export_run(site.store, run, site.baseline).path)
    return [line(f"✓ Run {run.short_id} is now the baseline. Commit {path}.", "ok")]


def differences(comparison: Comparison, output: str | None) -> Document:
    """Return what differs. It details `output`, or else the first changed one; None means all."""
    before, after = comparison.before, comparison.after
    rows = _datasets(before.outputs, after, after.outputs, comparison.outputs)
    rows += _datasets(before.inputs, after, after.inputs, comparison.inputs)
    headers = ["", "Name", "State", "Rows", "Detail"]
    blocks: list[Block] = [Heading("Data"), Table(headers, rows, ["Rows"])] if rows else []

    if models := moved_models(before, after):
        blocks += [Heading("Models"), *models]

    changes = sorted(comparison.outputs.values(), key=lambda change: change.after.intermediate)
    changed = {change.after.name: change for change in changes if change.changed}
    chosen = [name for name in changed if output in (None, name)] or list(changed)[:1]
    for name in chosen:
        if len(changed) > 1:
            route = Compared(str(after.task), before.run_id, after.run_id, name)
            options = {other: other for other in changed}
            blocks.append(Toolbar([], [Picker("Changed output", route, "output", options)]))
        blocks += _output_detail(comparison, changed[name])
    blocks += [Heading("Code"), *_code(before, after)]
    return [*blocks, Heading("Packages"), _packages(before, after)]


def _datasets(
    old: Sequence[Dataset],
    run: Receipt,
    new: Sequence[Dataset],
    changes: Mapping[str, DatasetChange],
) -> list[list[Span]]:
    def row(dataset: Dataset, state: Span, detail: str, before: Dataset | None) -> list[Span]:
        is_gone = dataset is before
        route = None if is_gone or dataset.kind else table_route(run, dataset)
        count = Span("" if dataset.kind else formats.count(dataset.row_count))
        if before and before.row_count != dataset.row_count and not (before.kind or dataset.kind):
            count = Moved.between(formats.count(before.row_count), count.text)
        name = Span(dataset.name, opens=route)
        return [Span(dataset.direction, "muted"), name, state, count, Span(detail)]

    rows = []
    for dataset in new:
        if (change := changes.get(dataset.name)) is None:
            rows.append(row(dataset, Badge("+ new", "warn"), "", None))
            continue
        detail = "" if change.same else change.reason or change.describe()
        only_layout = change.layout and not change.changed
        state = Badge("≈ same values", "warn") if only_layout else STATES[change.state]
        rows.append(row(dataset, state, detail, change.before))
    gone = Badge("- missing", "warn") if run.status == "success" else STATES[State.UNKNOWN]
    why = "" if run.status == "success" else "the run did not succeed"
    return rows + [row(d, gone, why, d) for d in old if d.name not in changes]


def _output_detail(comparison: Comparison, change: DatasetChange) -> Document:
    blocks: list[Block] = []
    if edited := change.edited_columns:
        badges = [s for name in edited[:_MOST_COLUMNS] for s in (Badge(name, "warn"), Span(" "))]
        more = len(edited) - _MOST_COLUMNS
        rest = [Span(f"and {more:,} more", "muted")] * (more > 0)
        blocks += [Heading("Columns with other values"), Line(badges + rest)]
    pairs = column_pairs(change.before, change.after) if change.columns else []
    if reshaped := [pair for pair in pairs if pair.retyped or not (pair.old and pair.new)]:
        blocks += [Heading("Schema changes"), schema_table(reshaped, change)]
    if change.data is State.CHANGED and change.is_table:
        runs = str(comparison.after.task), comparison.before.run_id, comparison.after.run_id
        blocks += [
            Heading("Rows"),
            Later(RowDiff(*runs, change.after.name), [line(_PRIVATE_ROWS, "muted")]),
            Later(Spread(*runs, change.after.name), []),
        ]
    return blocks


def _code(before: Receipt, after: Receipt) -> Document:
    if not (before.code_hash and after.code_hash):
        return [line("? unknown: a run has no hash of its code", "unknown")]
    if (before.code_hash, before.source_hash) == (after.code_hash, after.source_hash):
        return [line("= unchanged", "muted")]
    same = line("Only its task line, comments or layout differ.", "muted")
    state = same if before.code_hash == after.code_hash else line("≠ changed", "warn")
    return [state, Later(CodeAt(str(after.task), after.run_id, before.run_id), [PRIVATE_CODE])]


def _packages(before: Receipt, after: Receipt) -> Block:
    rows = [
        [Span(name), Moved.between(old or "none", new or "none")]
        for name, (old, new) in environment_changes(before, after).items()
    ]
    if rows:
        return Table(["Package", "Version"], rows)
    if before.environment.python and after.environment.python:
        return line("= unchanged", "muted")
    return line("? unknown: a run has no environment", "unknown")
