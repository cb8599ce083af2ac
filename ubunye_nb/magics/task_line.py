"""The `%%ubunye_task` line."""

from dataclasses import dataclass

import click

from ubunye_core.errors import UbunyeError
from ubunye_core.hashing.result import METHODS, Method
from ubunye_core.names import TaskName
from ubunye_core.recording.spec import DEFAULT_PROFILE, DEFAULT_VERSION, TaskSpec, parse_variables
from ubunye_nb.magics.words import split_words
from ubunye_nb.usage import one_line


@dataclass(frozen=True)
class TaskLine:
    spec: TaskSpec
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


@click.command("%%ubunye_task", add_help_option=False)
@click.argument("name")
@click.option(
    "--version",
    metavar="V",
    default=DEFAULT_VERSION,
    help="Raise it when the data is meant to change.",
)
@click.option(
    "--in", "inputs", metavar="NAME", multiple=True, help="An input, besides the inferred ones."
)
@click.option(
    "--out",
    "outputs",
    metavar="NAME",
    multiple=True,
    help="An output, in place of the inferred ones.",
)
@click.option("--var", "assignments", metavar="K=V", multiple=True, help="A variable of the run.")
@click.option("-dt", "dt", metavar="DATE", help="The date that the run is for.")
@click.option("--profile", metavar="P", default=DEFAULT_PROFILE, help="The variable `mode`.")
@click.option(
    "--hash",
    "method",
    type=click.Choice(METHODS),
    default="rows-x1",
    help="rows-v1 is ubunye-engine's.",
)
@click.option("--no-hash-inputs", is_flag=True, help="Faster, but a change has no known cause.")
@click.option("--quiet", is_flag=True, help="Show no card.")
def _command(
    name: str,
    version: str,
    inputs: tuple[str, ...],
    outputs: tuple[str, ...],
    assignments: tuple[str, ...],
    dt: str | None,
    profile: str,
    method: Method,
    no_hash_inputs: bool,
    quiet: bool,
) -> TaskLine:
    """Run the cell as usual, and leave a receipt of what it read and wrote.

    NAME is task, package/task or usecase/package/task.
    """
    spec = TaskSpec(
        TaskName.parse(name),
        version=version,
        profile=profile,
        variables=parse_variables(assignments, dt),
        method=method,
        hash_inputs=not no_hash_inputs,
        quiet=quiet,
    )
    return TaskLine(spec, inputs, outputs)


def parse_task_line(line: str) -> TaskLine:
    """Raises UbunyeError."""
    try:
        with _command.make_context(_command.name, split_words(line)) as context:
            parsed: TaskLine = _command.invoke(context)
            return parsed
    except click.MissingParameter:
        raise UbunyeError("The task needs a name, as in `%%ubunye_task adults`.") from None
    except click.UsageError as error:
        raise UbunyeError(one_line(error, "%%ubunye_task?")) from None


def task_help() -> str:
    return _command.get_help(click.Context(_command, info_name=_command.name))
