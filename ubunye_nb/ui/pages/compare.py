"""Two runs: the gate's verdict and the cause, and then what differs."""

from dataclasses import replace

from ubunye_core.compare.comparison import compare
from ubunye_core.gate.judging import judge
from ubunye_core.gate.verdicts import Verdict
from ubunye_core.lineage.export import export_run
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import load_policy
from ubunye_nb.ui.documents.banners import verdict_banner
from ubunye_nb.ui.documents.document import Document, Span, line
from ubunye_nb.ui.documents.figures import Banner, Button, Toolbar
from ubunye_nb.ui.documents.routes import Compared, Export
from ubunye_nb.ui.pages.choices import damage, run_picker
from ubunye_nb.ui.pages.differences import described, differences
from ubunye_nb.ui.pages.site import Site, run_in


def compare_page(site: Site, route: Compared) -> Document:
    history = site.history(route.task, route.after)
    after = run_in(history, route.after)
    earlier = site.history(route.task, route.before) if route.before else history
    before = run_in(earlier, route.before) if route.before else history.previous(after)
    route = replace(route, before=before.run_id if before else "")
    first = run_picker("Before", route, "before", earlier)
    if before is None:
        first = replace(first, options={"": "none", **first.options})
    exported = Export(route.task, route.after) if after.status == "success" else None
    button = Button("Export as baseline", exported, "below")
    head = [
        Toolbar([Span(history.qualifier + after.title, "strong")], [button]),
        Toolbar([], [first, run_picker("After", route, "after", history)]),
        *damage(history),
    ]
    if before is None:
        advice = line("No earlier run of this task succeeded. Run its cell again.")
        return [*head, Banner("unknown", "Nothing to compare with", [advice])]
    comparison = described(compare(before, after, site.values), site.store, site.shows)
    try:
        verdict = judge(site.store, before, after, load_policy(site.store.root), count_rows=False)
        verdict = verdict.showing(site.shows)
    except UbunyeError as error:
        verdict = Verdict(route.task, error=str(error))
    return [
        *head,
        verdict_banner(verdict, comparison),
        *differences(comparison, route.output),
    ]


def export_part(site: Site, route: Export) -> Document:
    (run,) = site.runs(route.task, route.run)
    if site.baseline is None:
        raise UbunyeError("This view has no baseline folder. Use `ubunye-nb lineage export`.")
    path = site.store.location(export_run(site.store, run, site.baseline))
    return [line(f"✓ Run {run.short_id} is now the baseline. Commit {path}.", "ok")]
