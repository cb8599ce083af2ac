"""The task line: `# ubunye: task NAME`, or `%%ubunye_task NAME`."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

import click

from ubunye_core.hashing.result import METHODS, Method
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.runtime.context import Context
from ubunye_core.runtime.plan import Backend, Plan
from ubunye_core.runtime.spec import DEFAULT_PROFILE, DEFAULT_VERSION, TaskSpec, parse_variables
from ubunye_core.sources.templates import Templates
from ubunye_nb.cli import one_line
from ubunye_nb.cli.options import option
from ubunye_nb.notebooks.cell_syntax import split_words


class TaskLine(NamedTuple):
    spec: TaskSpec
    plan: Plan


@click.command("%%ubunye_task", add_help_option=False)
@click.argument("name")
@option("--version", "V", "Raise it when the data is meant to change.")
@option("--in inputs", "NAME[=SOURCE]", "An input, besides the inferred ones.", multiple=True)
@option(
    "--out outputs", "NAME[=TARGET]", "An output, in place of the inferred ones.", multiple=True
)
@option("--var assignments", "K=V", "A variable of the run.", multiple=True)
@option("-dt", "DATE", "The date that the run is for.")
@option("--profile", "P", "The variable `mode`.", default=DEFAULT_PROFILE)
@click.option(
    "--hash",
    "method",
    type=click.Choice(METHODS),
    default="rows-x1",
    help="rows-v1 is ubunye-engine's.",
)
@click.option("--no-hash-inputs", is_flag=True, help="Faster, but a change has no known cause.")
@click.option("--no-keep", is_flag=True, help="Leave a receipt, but keep no rows.")
@click.option("--config", type=click.Path(path_type=Path), help="The engine's config.yaml.")
@click.option(
    "--backend",
    type=click.Choice(get_args(Backend)),
    help="What reads the declared sources. Default: what the cell uses them as.",
)
@click.option("--cache", is_flag=True, expose_value=False, help="Skip it if its results are known.")
@click.option("--quiet", is_flag=True, help="Show no card.")
@click.pass_obj
def task_command(
    context: Context,
    name: str,
    version: str | None,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    assignments: tuple[str, ...],
    dt: str | None,
    profile: str,
    method: Method,
    no_hash_inputs: bool,
    no_keep: bool,
    config: Path | None,
    backend: Backend | None,
    quiet: bool,
) -> TaskLine:
    """Run the cell as usual, and leave a receipt of what it read and wrote.

    NAME is task, package/task or usecase/package/task. The comment `# ubunye: task NAME`, at the
    top of a cell, means the same and takes the same options.
    """
    spec = TaskSpec(
        TaskName.parse(name),
        profile=profile,
        variables=parse_variables(assignments, dt),
        method=method,
        hash_inputs=not no_hash_inputs,
        keep=not no_keep,
        quiet=quiet,
    )
    templates = Templates(context.variables_of(spec))
    plan = Plan()
    if config:
        # Imported late, so that a task with no config never loads the YAML parser.
        from ubunye_core.engine.config import read_config

        plan = read_config(config, templates)
    versions = (version, plan.version, DEFAULT_VERSION)
    spec = replace(spec, version=next(v for v in versions if v is not None), model=plan.model)
    return TaskLine(spec, replace(plan.with_flags(inputs, outputs, templates), backend=backend))


def parse_task_line(line: str, context: Context) -> TaskLine:
    """Parse the arguments of a task line. Raises UbunyeError."""
    try:
        with task_command.make_context(task_command.name, split_words(line), obj=context) as ctx:
            parsed: TaskLine = task_command.invoke(ctx)
            return parsed
    except click.MissingParameter:
        raise UbunyeError("The task needs a name, as in `# ubunye: task adults`.") from None
    except click.UsageError as error:
        raise UbunyeError(one_line(error, "%%ubunye_task?")) from None
