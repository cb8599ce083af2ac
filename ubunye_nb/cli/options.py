"""The flags that every command shares."""

import functools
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
from ubunye_core.store import BACKENDS, Store
from ubunye_core.store.selection import Selector
from ubunye_nb.cli.result import Result
from ubunye_nb.ui.documents.document import Document

if TYPE_CHECKING:
    from ubunye_core.lineage.execution_log import KernelState
    from ubunye_core.runtime.context import Context
    from ubunye_core.store.private import Source

Command = Callable[..., Result]
# Azure Pipelines and Jenkins do not set the first.
_CI_VARIABLES = ("CI", "GITHUB_ACTIONS", "TF_BUILD", "JENKINS_URL")


@dataclass(frozen=True)
class LiveNotebook:
    """What `%ubunye` gives a command that `ubunye-nb` cannot."""

    context: "Context"
    kernel: "Callable[[], KernelState]"
    # Runs a task's cell, and says whether it succeeded.
    rerun: "Callable[[Source], bool]"
    show: Callable[[Document], None]


def live_notebook() -> LiveNotebook | None:
    return click.get_current_context().find_object(LiveNotebook)


def is_ci() -> bool:
    """Whether the output goes to a log that others can read."""
    return any(os.environ.get(name, "").lower() not in ("", "0", "false") for name in _CI_VARIABLES)


def for_reader(document: Document, store: Store) -> Document:
    """Return it with real names for pseudonyms, if it goes only to the screen of the user."""
    if live_notebook() or is_ci() or not sys.stdout.isatty():
        return document
    from ubunye_nb.ui.documents.rewording import reworded

    return reworded(document, store.names.reveal)


def wants_json() -> bool:
    context = click.get_current_context()
    return context.get_parameter_source("json") is click.core.ParameterSource.COMMANDLINE


def a_limit(text: str) -> float:
    # Nothing is greater than NaN, so that limit would pass everything.
    with suppress(ValueError):
        if math.isfinite(value := float(text)) and value >= 0:
            return value
    raise click.BadParameter(f"{text} is not a number of 0 or more, such as 0.1")


def parse_date(text: str) -> datetime:
    """An ISO date or time. Raises ValueError."""
    from ubunye_core.model.receipt import parse_time

    # Bare digits would be read as seconds since 1970.
    return parse_time(text if "-" in text[1:] else "")


def a_web_page(text: str) -> Path:
    if not text.lower().endswith((".html", ".htm")):
        raise click.BadParameter(f"{text} is not a web page. End it in .html")
    return Path(text)


def with_run_options(command: Command) -> Command:
    """Add the flags that say how notebooks are run: `dt`, `assignments` and `kernel`."""

    @click.option("-dt", "dt", metavar="DATE", help="The date that the run is for.")
    @click.option(
        "--var", "assignments", metavar="K=V", multiple=True, help="Overrides the cells' own."
    )
    @click.option(
        "--kernel", metavar="NAME", help="An installed Jupyter kernel. Default: this Python."
    )
    @functools.wraps(command)
    def given(**options: Any) -> Result:
        return command(**options)

    return given


def with_store(command: Command) -> Command:
    """Add the flags that choose a store, and pass the command `store`."""

    @click.option(
        "-d",
        "--usecase-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="The folder that holds .ubunye. Default: UBUNYE_DIR, or the nearest one upwards.",
    )
    @click.option(
        "--lineage-dir",
        metavar="DIR",
        help="The receipts' folder, or a Delta table's URL. Default: .ubunye/lineage.",
    )
    @click.option(
        "--lineage-backend",
        type=click.Choice(BACKENDS, case_sensitive=False),
        help="Keep receipts as files, or in a Delta table.",
    )
    @click.option(
        "--json", is_flag=True, expose_value=False, help="Print one JSON document, errors too."
    )
    @functools.wraps(command)
    def chosen(
        usecase_dir: Path | None,
        lineage_dir: str | None,
        lineage_backend: str | None,
        **options: Any,
    ) -> Result:
        kernel = _kernel_context()
        if kernel and not (usecase_dir or lineage_dir or lineage_backend):
            return command(store=kernel.store, **options)
        root = usecase_dir or (kernel.store.root if kernel else None)
        result = command(store=(store := Store(root, lineage_dir, lineage_backend)), **options)
        return replace(result, document=for_reader(result.document, store))

    return chosen


def with_selector(command: Command) -> Command:
    """Add the flags that choose a store and tasks in it, and pass the command `selector`."""

    @with_store
    @click.option(
        "-t", "--task", metavar="NAME", help="task, package/task or usecase/package/task."
    )
    @click.option("-p", "--package", metavar="NAME", help="Only the tasks of this package.")
    @click.option("-u", "--usecase", metavar="NAME", help="Only the tasks of this usecase.")
    @functools.wraps(command)
    def chosen(
        store: Store, task: str | None, package: str | None, usecase: str | None, **options: Any
    ) -> Result:
        kernel = _kernel_context()
        is_kernels = kernel and kernel.store.lineage == store.lineage
        runs = kernel.runs if kernel and is_kernels else None
        return command(Selector(store, TaskPattern.parse(task, usecase, package), runs), **options)

    return chosen


def _kernel_context() -> "Context | None":
    live = live_notebook()
    return live.context if live else None
