"""`ubunye-nb history` and `diff`, and the lineage of an output."""

import click

from ubunye_core.compare.changes import dataset_change
from ubunye_core.compare.evolution import code_versions, table_steps
from ubunye_core.compare.frames import diff_frames, paired_diff
from ubunye_core.compare.row_counts import Budget
from ubunye_core.compare.value_diffs import explained
from ubunye_core.lineage.graph import Graph
from ubunye_core.model.errors import UbunyeError
from ubunye_core.store import Store
from ubunye_core.store.history import damaged_in
from ubunye_core.store.references import Reference, is_reference
from ubunye_core.store.selection import Selector
from ubunye_core.store.snapshots.reading import read_snapshot
from ubunye_core.store.versions import Tables, TableVersion
from ubunye_nb.cli.options import a_limit, option, selector_of, with_selector, with_store
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents import history as views
from ubunye_nb.ui.documents.changes import change_span
from ubunye_nb.ui.documents.document import Code, Line, Span, line
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.graph import steps_json, steps_table
from ubunye_nb.ui.documents.rows import diff_json, diff_rows, diff_summary, paired_by
from ubunye_nb.ui.pages.contents import sides

# Words for a change take reading both snapshots, so only the newest versions get them.
_MOST_DESCRIBED = 50


@click.command("history")
@click.argument("name", metavar="[TASK.]OUTPUT")
@click.option("--code", is_flag=True, help="A task's code versions; or, for OUTPUT@V, its source.")
@with_selector
def history_command(selector: Selector, name: str, code: bool) -> Result:
    """The versions of an output, or with --code, of a task's code."""
    if code and not is_reference(name):
        return _code_history(selector.named(name))
    store, tables = selector.store, selector.tables()
    if code:
        version = tables.one(name)
        if (source := store.private.source(version.run.source_hash)) is None:
            raise UbunyeError(f"{version} has a receipt. {views.NO_SOURCE}")
        return Result([Code(source.text)], {"reference": version.permanent, **source.to_dict()})
    table = tables.named(Reference.parse(name).table if is_reference(name) else name)
    steps = table_steps(table)
    payload = views.table_history_json(steps, store)
    words, shown, budget = {}, site_of(selector).shows, Budget()
    for step in reversed(steps[-_MOST_DESCRIBED:]):
        if step.change and (wording := explained(store, step.change, step.version.run, budget)):
            words[step.version.number] = wording.at(shown)
    return Result(views.table_history(steps, store, words), payload, warnings=table.damaged)


def _code_history(selector: Selector) -> Result:
    history = selector.history()
    if not (versions := code_versions(history)):
        raise UbunyeError(f"{history.name} has no successful run. Run its cell.")
    firsts = [history.runs.load(version.run_ids[0]) for version in versions]
    sources = [selector.store.private.source(run.source_hash) for run in firsts]
    changes = list(map(views.code_change, [None, *sources], sources))
    payload = [
        {"code_version": v.number, "run_ids": v.run_ids, "change": change}
        for v, change in zip(versions, changes, strict=True)
    ]
    document = views.code_history(versions, firsts, changes)
    return Result(document, payload[::-1], warnings=history.damaged)


@click.command("diff")
@click.argument("old", metavar="REF")
@click.argument("new", metavar="REF")
@option("--key keys", "COL", "Pairs the rows; repeatable. Default: a key is found.", multiple=True)
@click.option("--no-key", is_flag=True, help="Pair no rows: they are only added or removed.")
@option("--rtol", "SHARE", "Relative tolerance.", a_limit, default="0")
@option("--atol", "SIZE", "Absolute tolerance.", a_limit, default="0")
@option("-n", "N", "Rows shown of each kind. Default: 20.", click.IntRange(min=0), default=20)
@with_selector
def diff_command(
    selector: Selector,
    old: str,
    new: str,
    keys: tuple[str, ...],
    no_key: bool,
    rtol: float,
    atol: float,
    n: int,
) -> Result:
    """The rows, lines or values that differ between two versions, such as a@HEAD^ and a@HEAD."""
    if keys and no_key:
        raise UbunyeError("--key and --no-key contradict each other. Leave one out.")
    tables = selector.tables()
    versions = tables.one(old), tables.one(new)
    if any(version.dataset.kind for version in versions):
        return _other_diff(selector.store, *versions)
    before, after = (read_snapshot(selector.store, str(v), v.dataset) for v in versions)
    names = {column.name for column in versions[1].dataset.columns or ()}
    key = [part for given in keys for part in ([given] if given in names else given.split(","))]
    if key or no_key:
        found = diff_frames(before, after, key, rtol, atol)
    else:
        has_order = all(version.dataset.order_hash for version in versions)
        found = paired_diff(before, after, rtol, atol, has_order=has_order)
    pairing = [DOT, Span(f"rows paired by {by}", "muted")] if (by := paired_by(found)) else []
    title = Line([Span(" → ".join(map(str, versions)), "strong"), *pairing])
    payload = {"old": versions[0].permanent, "new": versions[1].permanent, **diff_json(found, n)}
    return Result([title, *diff_summary(found), *diff_rows(found, n)], payload)


def _other_diff(store: Store, old: TableVersion, new: TableVersion) -> Result:
    """As with rows, whoever asks for a diff is shown the data."""
    change = dataset_change(old.dataset, new.dataset)
    wording = explained(store, change, new.run)
    words = change_span(change, wording.all if wording else None)
    document = [line(f"{old} → {new}", "strong"), Line([words])]
    has_lines = old.dataset.kind == new.dataset.kind and new.dataset.kind in ("display", "file")
    lines = (
        sides(store, (old.run, old.dataset), (new.run, new.dataset))
        if change.changed and has_lines
        else []
    )
    payload = {"old": old.permanent, "new": new.permanent, "state": change.state.value}
    return Result([*document, *lines], payload | {"detail": words.text})


@click.command("plan")
@click.argument("reference", metavar="REF")
@with_store
def plan_command(store: Store, reference: str) -> Result:
    """The runs that produced a version of an output, and the versions that they read."""
    tables = Tables.in_store(store, here=selector_of(store).here)
    steps = Graph(tables).plan(tables.one(reference))
    document = steps_table(steps, tables)
    return Result(document, steps_json(steps, tables), warnings=damaged_in(tables.histories))


@click.command("downstream")
@click.argument("name", metavar="OUTPUT[@V]|FILE")
@with_store
def downstream_command(store: Store, name: str) -> Result:
    """The tasks that read an output or a file, and those that read theirs."""
    tables = Tables.in_store(store, here=selector_of(store).here)
    steps = Graph(tables).downstream(tables.one(name) if is_reference(name) else name)
    document = steps_table(steps, tables) if steps else [line(f"No task reads {name}.", "muted")]
    return Result(document, steps_json(steps, tables), warnings=damaged_in(tables.histories))
