"""A task's name and options, validated."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

from packaging.version import InvalidVersion, Version

from ubunye_core.hashing.result import Method, checked_method
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Cell
from ubunye_core.progress import reporting_to, working

DEFAULT_VERSION = "0.1.0"
DEFAULT_PROFILE = "DEV"


@dataclass(frozen=True)
class TaskSpec:
    name: TaskName
    version: str = DEFAULT_VERSION
    profile: str = DEFAULT_PROFILE
    # `dt` is one of these.
    variables: Mapping[str, str] = field(default_factory=dict)
    method: Method = "rows-x1"
    hash_inputs: bool = True
    keep: bool = True
    model: str = "etl"
    quiet: bool = False
    cell: Cell | None = None
    # What followed `%%ubunye_task`, if it is a cell. Private: it may hold a credential.
    line: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        checked_method(self.method)
        try:
            Version(self.version if isinstance(self.version, str) else "")
        except InvalidVersion:
            raise UbunyeError(
                f"{self.version!r} is not a version that can be ordered. "
                'Write it as text with numbers and dots, such as "0.2.0".'
            ) from None

    @property
    def title(self) -> str:
        return self.cell.title if self.cell and not self.cell.marked else self.name.short

    @contextmanager
    def working(self, step: str) -> Iterator[None]:
        """Show the progress of one of our own steps, unless the task is quiet."""
        with reporting_to(None) if self.quiet else working(f"{self.title}: {step}"):
            yield


def parse_variables(assignments: Iterable[str], dt: str | None) -> dict[str, str]:
    """Return the variables that `--var K=V` and `-dt` set. Raises UbunyeError."""
    variables: dict[str, str] = {}
    for assignment in [*assignments, *([] if dt is None else [f"dt={dt}"])]:
        name, equals, value = assignment.partition("=")
        if not equals or not name.isidentifier():
            # Not quoted: what was typed may be a secret.
            raise UbunyeError("--var takes NAME=VALUE, such as --var region=north.")
        if name == "mode":
            raise UbunyeError("The variable mode is the task's profile. Set it with --profile.")
        if variables.setdefault(name, value) != value:
            raise UbunyeError(f"The variable {name} is given two values. Keep one.")
    return variables
