"""What differs between two runs: a row for each input and output, and then the details."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ubunye_core.compare.causes import environment_changes
from ubunye_core.compare.changes import DatasetChange, State, column_pairs
from ubunye_core.compare.comparison import Comparison
from ubunye_core.compare.value_diffs import with_descriptions
from ubunye_core.model.locations import MEMORY
from ubunye_core.model.receipt import Dataset, Receipt
from ubunye_core.model.wording import Shown
from ubunye_core.store import Store
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.changes import STATES, showing, words_for
from ubunye_nb.ui.documents.document import (
    Badge,
    Block,
    Document,
    Line,
    Link,
    Moved,
    Span,
    Table,
    line,
)
from ubunye_nb.ui.documents.figures import Heading, Later, Picker, Toolbar
from ubunye_nb.ui.documents.models import moved_models
from ubunye_nb.ui.documents.outputs import extent, folded, unfolded
from ubunye_nb.ui.documents.receipt import table_route, why_route
from ubunye_nb.ui.documents.routes import CodeAt, Compared, RowDiff, Sides, Spread
from ubunye_nb.ui.pages.contents import SHOWN_WHOLE
from ubunye_nb.ui.pages.table import schema_table

PRIVATE_CODE = line("Code is private, so it shows only in a live notebook.", "muted")

_MOST_COLUMNS, _MOST_DESCRIBED, _MOST_AT_ONCE = 40, 50, 6
_PRIVATE_ROWS = "Rows are private, so they show only in a live notebook, or with `ubunye-nb diff`."
_PRIVATE_SIDES = "Pictures and text are private, so they show only in a live notebook."


def described(comparison: Comparison, store: Store, shown: Shown) -> Comparison:
    """Return it with what the adapters say of the changed outputs that a view lists."""
    changes = comparison.outputs
    listed = (output.name for output in unfolded(comparison.after.outputs, changes))
    names = [name for name in listed if name in changes and changes[name].changed]
    return showing(with_descriptions(comparison, store, names[:_MOST_DESCRIBED]), shown)


def differences(comparison: Comparison, output: str | None) -> Document:
    """Return what differs. Of the changed tables, it details `output` or else the first one.
    None means all."""
    before, after = comparison.before, comparison.after
    gone = comparison.missing_outputs
    outputs, inputs = unfolded([*after.outputs, *gone], comparison.outputs), list(after.inputs)
    inputs += [dataset for dataset in before.inputs if dataset.name not in comparison.inputs]
    are_tables = not any(dataset.kind for dataset in (*outputs, *inputs))
    rows = _rows(outputs, comparison, comparison.outputs, are_tables)
    rows += _rows(inputs, comparison, comparison.inputs, are_tables)
    headers = ["", "Name", "State", "Rows" if are_tables else "What", "Detail", ""]
    blocks: list[Block] = [Heading("Data"), Table(headers, rows, ["Rows"])] if rows else []
    blocks += folded([*after.outputs, *gone], comparison.outputs)
    if models := moved_models(before, after):
        blocks += [Heading("Models"), *models]
    blocks += [*_details(comparison, output), Heading("Code"), *_code(before, after)]
    return [*blocks, Heading("Packages"), _packages(before, after)]


def _rows(
    datasets: Sequence[Dataset],
    comparison: Comparison,
    changes: Mapping[str, DatasetChange],
    are_tables: bool,
) -> list[list[Span]]:
    def size(dataset: Dataset) -> str:
        return formats.count(dataset.row_count) if are_tables else extent(dataset)

    run = comparison.after
    present = set(map(id, (*run.inputs, *run.outputs)))
    rows = []
    for dataset in datasets:
        what, detail, route = Span(size(dataset)), "", table_route(run, dataset)
        why = why_route(comparison, dataset)
        if change := changes.get(dataset.name):
            if not change.same:
                detail = words_for(comparison, dataset) or change.reason or change.describe()
            only_layout = change.layout and not change.changed
            state = Badge("≈ same values", "warn") if only_layout else STATES[change.state]
            state = replace(state, opens=why)
            if change.is_table and change.before.row_count != dataset.row_count:
                what = Moved.between(size(change.before), what.text)
        elif id(dataset) in present:
            state = Badge("+ new", "warn")
        elif run.status == "success":
            state, route = Badge("- missing", "warn"), None
        else:
            state, detail = STATES[State.UNKNOWN], "the run did not succeed"
        role = Span("intermediate" if dataset.intermediate else dataset.direction, "muted")
        link = Link("", opens=why, label="Why?") if why else Span("")
        rows.append([role, Span(dataset.name, opens=route), state, what, Span(detail), link])
    return rows


def _details(comparison: Comparison, output: str | None) -> Document:
    changes = [change for change in comparison.outputs.values() if change.changed]
    changes.sort(key=lambda change: (change.after.intermediate, change.after.location == MEMORY))
    # A figure that is held, shown and saved is three outputs, and one pair of pictures.
    distinct: dict[object, DatasetChange] = {}
    for change in changes:
        before, after = change.before, change.after
        # A live view's picker offers every table.
        may_merge = after.data_hash and (output is None or not change.is_table)
        if before.kind == after.kind and after.kind in (None, *SHOWN_WHOLE):
            key = (before.data_hash, after.data_hash) if may_merge else after.name
            distinct.setdefault(key, change)
    whole = [change for change in distinct.values() if not change.is_table]
    whole.sort(key=lambda change: (change.after.intermediate, change.after.kind != "figure"))
    at_once = whole[: None if output is None else _MOST_AT_ONCE]
    rest = [change for change in distinct.values() if change.is_table] + whole[len(at_once) :]
    rest.sort(key=lambda change: change.after.intermediate)

    runs = str(comparison.after.task), comparison.before.run_id, comparison.after.run_id
    blocks = [block for change in at_once for block in _detail(runs, change)]
    for change in [c for c in rest if output in (None, c.after.name)] or rest[:1]:
        if output is None:
            blocks.append(Toolbar([Span(change.after.name, "strong")]))
        elif len(rest) > 1 or at_once:
            options = {other.after.name: other.after.name for other in rest}
            picker = Picker("Changed output", Compared(*runs, change.after.name), "output", options)
            blocks.append(Toolbar([], [picker]))
        blocks += _detail(runs, change)
    return blocks


def _detail(runs: tuple[str, str, str], change: DatasetChange) -> list[Block]:
    name = change.after.name
    if not change.is_table:
        return [
            Toolbar([Span(name, "strong")]),
            Later(Sides(*runs, name), [line(_PRIVATE_SIDES, "muted")]),
        ]
    blocks: list[Block] = []
    if edited := change.edited_columns:
        badges = [s for one in edited[:_MOST_COLUMNS] for s in (Badge(one, "warn"), Span(" "))]
        more = len(edited) - _MOST_COLUMNS
        rest = [Span(f"and {more:,} more", "muted")] * (more > 0)
        blocks += [Heading("Columns with other values"), Line(badges + rest)]
    pairs = column_pairs(change.before, change.after) if change.columns else []
    if reshaped := [pair for pair in pairs if pair.retyped or not (pair.old and pair.new)]:
        blocks += [Heading("Schema changes"), schema_table(reshaped, change)]
    if change.rows_differ:
        blocks += [
            Heading("Rows"),
            Later(RowDiff(*runs, name), [line(_PRIVATE_ROWS, "muted")]),
            Later(Spread(*runs, name), []),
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
