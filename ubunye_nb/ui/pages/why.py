"""Why one output differs between two runs."""

from dataclasses import replace

from ubunye_core.compare.comparison import compare
from ubunye_core.compare.models import with_metrics
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.policy import load_policy
from ubunye_core.model.receipt import Receipt
from ubunye_core.why.explanation import Explainer, Explanation
from ubunye_core.why.makers import Made
from ubunye_nb.ui.documents.document import Document, Span, line
from ubunye_nb.ui.documents.figures import Banner, Button, Toolbar
from ubunye_nb.ui.documents.formats import DOT
from ubunye_nb.ui.documents.routes import Compared, Why
from ubunye_nb.ui.documents.why import Audience, why_document
from ubunye_nb.ui.pages.choices import damage, run_picker
from ubunye_nb.ui.pages.site import Site, run_in

# A widget draws each page twice: for the screen, and for the saved notebook.
_last: dict[object, Explanation | None] = {}


def why_page(site: Site, route: Why) -> Document:
    is_private = site.shows == "all"
    route, explanation = explained(site, route)
    return drawn(site, route, explanation, Audience(site.shows, site.shows, is_private, is_private))


def explained(site: Site, route: Why) -> tuple[Why, Explanation | None]:
    """Return the route with both its runs, and why the output differs in them, if it does."""
    policy = load_policy(site.store.root)
    if (key := (site.store, route, repr(policy))) in _last:
        return route, _last[key]
    after = run_in(site.history(route.task, route.after), route.after)
    explainer, new = Explainer(site.store, policy, site.graph), _made(after, route.output)
    if route.before:
        (before,) = site.runs(route.task, route.before)
        # Displays are numbered, so the same one may have had another name.
        change = compare(before, after).outputs.get(route.output)
        old = _made(before, (change and change.before.former_name) or route.output)
    elif pair := explainer.last_change(new):
        old, new = pair
        route = replace(route, before=old.run.run_id, after=new.run.run_id)
    else:
        return route, None
    _last.clear()
    found = _last[site.store, route, repr(policy)] = explainer.between(old, new)
    return route, found


def drawn(site: Site, route: Why, explanation: Explanation | None, audience: Audience) -> Document:
    history = site.history(route.task, route.after)
    after = run_in(history, route.after)
    earlier = site.history(route.task, route.before) if route.before else history
    first = run_picker("Before", route, "before", earlier)
    if not route.before:
        first = replace(first, options={"": "the last that differs", **first.options})
    subject = f"Why {route.output} moved" if explanation else route.output
    title = [Span(subject, "strong"), DOT, Span(after.title, "muted")]
    to_compare = Compared(route.task, route.before, route.after, route.output)
    head = [
        Toolbar(title, [Button("Compare", to_compare if route.before else None, "away")]),
        Toolbar([], [first, run_picker("After", route, "after", history)]),
        *damage(history),
    ]
    if explanation:
        return [*head, line(""), *why_document(explanation, audience)]
    where = "in these two runs" if route.before else "in every run up to this one, noise aside"
    if not route.before and len(history.successes(after.ended)) < 2:
        advice = line("No earlier run of its task succeeded. Ask again once it has changed.")
        return [*head, Banner("unknown", "Nothing to compare with", [advice])]
    return [*head, Banner("ok", f"{route.output} is the same {where}")]


def _made(run: Receipt, name: str) -> Made:
    for output in with_metrics(run).outputs:
        if output.name == name:
            return Made(run, output)
    why = "made no" if run.status == "success" else "did not succeed, so it has no"
    raise UbunyeError(f"Run {run.short_id} {why} {name}. Choose another run.")
