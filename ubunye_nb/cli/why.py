"""`ubunye-nb why`."""

import click

from ubunye_core.model.errors import UbunyeError
from ubunye_core.store.references import Reference, is_reference
from ubunye_core.store.selection import Selector
from ubunye_core.store.versions import Tables, TableVersion
from ubunye_nb.cli.options import is_ci, shown_when_shared, with_selector
from ubunye_nb.cli.result import Result
from ubunye_nb.cli.sites import site_of
from ubunye_nb.ui.documents.real_names import with_real_names
from ubunye_nb.ui.documents.routes import Why
from ubunye_nb.ui.documents.why import Audience, why_json
from ubunye_nb.ui.pages.why import drawn, explained


@click.command("why")
@click.argument("reference", metavar="RESULT[@V]")
@click.argument("new", metavar="[RESULT@V]", required=False)
@click.option("--show-rows", is_flag=True, help="Print the first rows that differ, also in CI.")
@click.option("--show-values", is_flag=True, help="Print numbers in CI, and not only by how much.")
@with_selector
def why_command(
    selector: Selector, reference: str, new: str | None, show_rows: bool, show_values: bool
) -> Result:
    """Why a result moved: the path from each root cause, and where the change sits.

    It takes the last two runs in which the result differs, or else two versions, as in
    `why total@3 total@7`.
    """
    site, tables = site_of(selector), selector.tables()
    *older, after = [v for text in filter(None, (reference, new)) for v in _ends(tables, text)]
    if len(older) > 1:
        raise UbunyeError("Give two versions, or one range such as total@3..7.")
    if older and tables.of(older[0]) is not tables.of(after):
        raise UbunyeError(
            f"{older[0]} and {after} are not versions of one output. "
            "`ubunye-nb diff` compares any two tables."
        )
    before = older[0].run.run_id if older else ""
    asked = Why(str(after.task), before, after.run.run_id, after.dataset.name)
    route, explanation = explained(site, asked)
    shown = shown_when_shared(show_rows, show_values) if show_rows or is_ci() else site.shows
    audience = Audience(shown, shown, code=site.shows == "all", rows=show_rows)
    unchanged = {"result": route.output, "changed": False, "causes": [], "steps": []}
    payload = why_json(explanation, audience) if explanation else unchanged
    document = drawn(site, route, explanation, audience)
    if shown == "all":
        document = with_real_names(document, site.store)
    return Result(document, payload, site=site, route=route)


def _ends(tables: Tables, text: str) -> list[TableVersion]:
    """Return the version that a name or a reference means, or the two ends of a range."""
    if not is_reference(text):
        return [tables.named(text).head]
    reference = Reference.parse(text)
    versions = tables.resolve(reference)
    return [versions[0], versions[-1]] if reference.last else versions[-1:]
