"""The lineage of a store: files, tasks and outputs, with those that need attention flagged."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from ubunye_core.compare.changes import DatasetChange
from ubunye_core.gate.review import Review, against_previous
from ubunye_core.lineage.pipeline import Node, Pipeline, current_pipeline
from ubunye_core.model.errors import counted, listed
from ubunye_core.model.names import TaskName
from ubunye_core.store.history import History
from ubunye_nb.ui.documents import formats
from ubunye_nb.ui.documents.changes import change_flags
from ubunye_nb.ui.documents.document import Document, Span, Table, line
from ubunye_nb.ui.documents.figures import Box, Button, Diagram, Toolbar
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.outputs import extent, is_scratch, noun
from ubunye_nb.ui.documents.receipt import outcome_flags, why_route
from ubunye_nb.ui.documents.routes import Lineage, RunAt, TableAt
from ubunye_nb.ui.pages.choices import damage
from ubunye_nb.ui.pages.site import Site

# Past this, a drawing is too large to find anything in.
_MAX_BOXES = 3000
_STALE = "! stale"
_UNUSUAL = Span("! unusual", "warn")


def graph_page(site: Site, route: Lineage, drawn: Diagram | None = None) -> Document:
    drawn = drawn or lineage_diagram(site, route)
    tasks = [box for box in drawn.boxes if box.kind == "task"]
    counts = Counter((flag.text, flag.tone) for box in tasks for flag in box.flags)
    title = [Span("Lineage", "strong"), DOT, Span(counted(len(tasks), "task"), "muted")]
    for (label, tone), count in counts.items():
        title += [DOT, Span(label.replace(" ", f" {count:,} ", 1), tone)]
    head = [Toolbar(title, [Button("Look again", route)]), *damage(*site.graph.tables.histories)]
    if len(drawn.boxes) > _MAX_BOXES:
        limit = f"Only {_MAX_BOXES:,} files, tasks and outputs can be drawn."
        return [*head, line(f"{limit} Narrow it with -p or -t.", "warn"), *drawn.instead]
    return [*head, drawn] if tasks else head


def lineage_diagram(site: Site, route: Lineage) -> Diagram:
    @cache
    def review_of(history: History) -> Review:
        return against_previous(history, history.runs[-1], None, site.store)

    def flags(node: Node) -> list[Span]:
        if node.kind != "task" and node.version is None:
            return []
        return node_flags(site, node, review_of(site.graph.tables.history_of(node.run)))

    return replace(diagram(pipeline_of(site, route), flags), is_upright=route.is_upright)


def pipeline_of(site: Site, route: Lineage) -> Pipeline:
    pipeline = current_pipeline(site.graph)
    return pipeline.around(map(TaskName.parse, route.tasks)) if route.tasks else pipeline


def node_flags(site: Site, node: Node, review: Review) -> list[Span]:
    """Return what needs attention in a task or an output, given the review of its task."""
    outputs = review.comparison.outputs if review.comparison else {}
    excused = {*review.accepted, *(review.comparison.volatile if review.comparison else ())}
    changes = {name: change for name, change in outputs.items() if name not in excused}
    unusual = {one.output for one in review.daily.unusual} if review.daily else set()
    if node.dataset:
        name = node.dataset.name if node.version else ""
        changed = change_flags(changes[name]) if name in changes else []
        why = why_route(review.comparison, node.dataset)
        return [_UNUSUAL] if name in unusual else [replace(flag, opens=why) for flag in changed]
    if failed := outcome_flags(review.receipt):
        return failed
    status = site.inspector.status(site.graph.tables.history_of(node.run))
    found = [_UNUSUAL] * bool(unusual)
    found += [flag for c in changes.values() if _matters(c) for flag in change_flags(c)]
    gone = review.comparison.missing_outputs if review.comparison else ()
    if any(not (output.name in excused or is_scratch(output)) for output in gone):
        found.append(Span("≠ changed", "warn"))
    if review.unknown or status.run is None:
        found.append(Span("? unknown", "unknown"))
    worst, reasons = sorted(found, key=lambda f: f.tone != "warn")[:1], listed(status.reasons, 3)
    if status.state == "stale":
        return [Span(_STALE, "warn", f"stale: {reasons}"), *worst]
    # A report, or a terminal's graph, is not expected to know what a kernel holds.
    if status.state == "unknown" and (site.kernel or site.edited):
        doubt = Span("? unknown", "unknown", f"it may be stale: {reasons}")
        return [doubt, *(flag for flag in worst if flag.text != doubt.text)]
    return worst


def _matters(change: DatasetChange) -> bool:
    """A scratch value does only if it changed, and a later cell may read it."""
    return not is_scratch(change.after) or (change.changed and change.after.read_later is None)


def diagram(pipeline: Pipeline, flags: Callable[[Node], list[Span]]) -> Diagram:
    numbers = {key: number for number, key in enumerate(pipeline.nodes)}
    boxes = [_box(node, flags(node)) for node in pipeline.nodes.values()]
    edges = [(numbers[source], numbers[target]) for source, target in pipeline.edges]
    reads: list[list[str]] = [[] for _ in boxes]
    makes: list[list[str]] = [[] for _ in boxes]
    for source, target in edges:
        reads[target].append(boxes[source].name)
        makes[source].append(boxes[target].name)
    rows = [
        [
            Span(box.name, "strong"),
            Span(listed(reads[number], 12) or "-"),
            Span(listed(makes[number], 12) or "-"),
            Span(", ".join(flag.full or flag.text for flag in box.flags), "warn"),
        ]
        for number, box in enumerate(boxes)
        if box.kind == "task"
    ]
    return Diagram(boxes, edges, [Table(["Task", "Reads", "Makes", ""], rows)])


def _box(node: Node, flags: list[Span]) -> Box:
    task, run = str(node.run.task), node.run
    if node.dataset is None:
        name, about = node.name, f"v{run.version}"
        if run.cell and not run.is_marked:
            name, about = run.cell.title, run.notebook or ""
        detail = f"{about} · {formats.duration(run.duration_sec)}"
        is_stale = any(flag.text == _STALE for flag in flags)
        return Box("task", name, detail, flags, RunAt(task, run.run_id, is_stale))
    if node.version is None:
        return Box(node.kind, node.name, extent(node.dataset), flags, RunAt(task, run.run_id))
    detail = f"@{node.version.number} · {extent(node.dataset)}"
    opens = (flags[0].opens if flags else None) or TableAt(task, run.run_id, node.dataset.name)
    called = noun(node.dataset) if node.kind == "table" else None
    return Box(node.kind, node.name, detail, flags, opens, called)
