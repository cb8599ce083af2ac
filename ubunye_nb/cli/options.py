"""The flags that every command shares."""

import functools
import json
import math
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ubunye_core.model.names import TaskPattern
from ubunye_core.model.wording import Shown
from ubunye_core.store import BACKENDS, Store
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents.document import Document

if TYPE_CHECKING:
    from ubunye_core.lineage.kernel import KernelState
    from ubunye_core.lineage.page import PageCell
    from ubunye_core.runtime.context import Context

Command = Callable[..., Result]
Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
# Azure Pipelines and Jenkins do not set CI.
_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "TF_BUILD", "JENKINS_URL")


@dataclass(frozen=True)
class LiveNotebook:
    """The running kernel, which a command has under `%ubunye` and not in a terminal."""

    context: "Context"
    kernel: "Callable[[], KernelState]"
    rerun: "Callable[[PageCell], None]"
    show: Callable[[Document], None]
    # Takes whether to record every cell, and whether to cache them.
    set_auto: Callable[[bool, bool], None]


def live_notebook() -> LiveNotebook | None:
    return click.get_current_context().find_object(LiveNotebook)


def is_ci() -> bool:
    """Return whether the output goes to a log that others can read."""
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)


def _is_private_repository() -> bool:
    """Return whether the CI system says that only the repository's members can read its logs."""
    with suppress(KeyError, OSError, TypeError, ValueError):
        event = json.loads(Path(os.environ["GITHUB_EVENT_PATH"]).read_bytes())
        return event["repository"]["private"] is True
    return os.environ.get("CI_PROJECT_VISIBILITY") == "private"


def shown_when_shared(show_rows: bool, show_values: bool) -> Shown:
    """Return how much of the values goes into a report, a summary or a CI log."""
    if show_rows:
        return "all"
    return "numbers" if show_values or _is_private_repository() else "none"


def for_reader(document: Document, store: Store) -> Document:
    """Return the document with real names if it goes only to a terminal, and else unchanged."""
    if live_notebook() or is_ci() or not sys.stdout.isatty():
        return document
    from ubunye_nb.ui.documents.real_names import with_real_names

    return with_real_names(document, store)


def is_given(flag: str) -> bool:
    """Return whether the user typed this flag of the running command."""
    source = click.get_current_context().get_parameter_source(flag.lstrip("-").replace("-", "_"))
    return source is click.core.ParameterSource.COMMANDLINE


def option(names: str, metavar: str, help: str, type: Any = None, **settings: Any) -> Decorator:
    """Return a flag that takes a value. Spaces separate its names, as in "-t --task"."""
    return click.option(*names.split(), metavar=metavar, help=help, type=type, **settings)


def switch(name: str, help: str) -> Decorator:
    """Return a boolean flag with a `--no-` form, so that it can override a key either way."""
    return click.option(f"--{name}/--no-{name}", help=help)


def stacked(*decorators: Decorator) -> Decorator:
    """Return one decorator that acts as these do when they are written one above the other."""
    return lambda command: functools.reduce(lambda f, wrap: wrap(f), decorators[::-1], command)


def a_limit(text: str) -> float:
    # Nothing is greater than NaN, so that limit would pass everything.
    with suppress(ValueError):
        if math.isfinite(value := float(text)) and value >= 0:
            return value
    raise click.BadParameter(f"{text} is not a number of 0 or more, such as 0.1")


def parse_date(text: str) -> datetime:
    """Parse an ISO date or time. Raises ValueError."""
    from ubunye_core.model.receipt import parse_time

    # Bare digits would be read as seconds since 1970.
    return parse_time(text if "-" in text[1:] else "")


def a_web_page(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):
        raise click.BadParameter(f"{text} is not a web page. End it in .html")
    return Path(text)


with_run_options = stacked(
    option("-dt", "DATE", "The date that the run is for."),
    option("--var", "K=V", "Overrides the cells' own.", multiple=True),
    option("--kernel", "NAME", "An installed Jupyter kernel. Default: this Python."),
)


def with_store(command: Command) -> Command:
    """Add the flags that choose a store, and pass the command `store`."""

    @option(
        "-d --usecase-dir root",
        "DIRECTORY",
        "The folder that holds .ubunye. Default: UBUNYE_DIR, or the nearest one upwards.",
        FOLDER,
    )
    @option(
        "--lineage-dir",
        "DIR",
        "The receipts' folder, or a Delta table's URL. Default: .ubunye/lineage.",
    )
    @click.option(
        "--lineage-backend",
        "backend",
        type=click.Choice(BACKENDS, case_sensitive=False),
        help="Keep receipts as files, or in a Delta table.",
    )
    @click.option(
        "--json", is_flag=True, expose_value=False, help="Print one JSON document, errors too."
    )
    @functools.wraps(command)
    def run(root: Path | None, lineage_dir: str | None, backend: str | None, **rest: Any) -> Result:
        live = live_notebook()
        if live and not (root or lineage_dir or backend):
            return command(store=live.context.store, **rest)
        store = Store(root or (live.context.store.root if live else None), lineage_dir, backend)
        result = command(store=store, **rest)
        return replace(result, document=for_reader(result.document, store))

    return run


def selector_of(store: Store) -> Selector:
    """Return a selector of every task, which knows the kernel if that works on this store."""
    if (live := live_notebook()) and live.context.store.lineage == store.lineage:
        return Selector(store, kernel_runs=live.context.runs, notebook=live.context.notebook)
    return Selector(store)


def with_selector(command: Command) -> Command:
    """Add the flags that choose a store and tasks in it, and pass the command `selector`."""

    @with_store
    @option("-t --task", "NAME", "task, package/task, usecase/package/task or notebook:task.")
    @option("-p --package", "NAME", "Only the tasks of this package.")
    @option("-u --usecase", "NAME", "Only the tasks of this usecase.")
    @functools.wraps(command)
    def run(store: Store, **rest: Any) -> Result:
        pattern = TaskPattern.qualified(rest.pop("task"), rest.pop("usecase"), rest.pop("package"))
        return command(replace(selector_of(store), pattern=pattern), **rest)

    return run
