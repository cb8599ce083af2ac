"""The receipt: the typed record of one run of one task, and its JSON.

The keys are those of ubunye-engine, with ours beside them. docs/receipts.md describes each.
"""

import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone
from functools import cached_property
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, Field, JsonValue

from ubunye_core.model.errors import UbunyeError, counted, listed
from ubunye_core.model.locations import DISPLAY
from ubunye_core.model.names import TaskName, shortened
from ubunye_core.model.omitting import OMITTED_IF_DEFAULT, Omitting
from ubunye_core.model.statuses import Status

FORMAT_VERSION = 1
DEEPEST = 64
IMPORTED = "import "


Severity = Literal["fail", "warn", "quarantine"]

_R = TypeVar("_R", bound="Record")
_T = TypeVar("_T")
_Omitted = Annotated[_T | None, OMITTED_IF_DEFAULT]
_MOST_INDENTED = 1000
_TOO_DEEP = f"it is nested more than {DEEPEST} levels deep"
_TIME = pydantic.TypeAdapter(datetime, config=pydantic.ConfigDict(defer_build=True))


class UnreadableError(UbunyeError):
    """A file is not the record that it should be. The message is only the reason."""


def parse_time(text: str) -> datetime:
    """Parse an ISO date or time. One with no zone is UTC. Raises ValueError."""
    moment = _TIME.validate_python(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=timezone.utc)


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="microseconds")


def _refuse_depth(parsed: object) -> None:
    level: list[Any] = [[parsed]]
    for _ in range(DEEPEST + 1):
        members = (one.values() if type(one) is dict else one for one in level)
        if not (level := [v for values in members for v in values if type(v) in (dict, list)]):
            return
    raise UnreadableError(_TOO_DEEP)


def _a_time(text: str) -> str:
    parse_time(text)
    return text


# The second base tells ruff that defaults are copied.
class Record(Omitting, pydantic.BaseModel):
    # The engine and later releases write keys that we do not know.
    model_config = pydantic.ConfigDict(
        frozen=True, extra="allow", allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def from_json(cls: type[_R], data: bytes) -> _R:
        """Parse and validate a record. Raises UnreadableError."""
        try:
            parsed = json.loads(data)
            if data.count(b"{") + data.count(b"[") > DEEPEST:
                _refuse_depth(parsed)
            return cls.model_validate(parsed)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"])) or "the top level"
            raise UnreadableError(f"{key}: {first['msg'].removeprefix('Value error, ')}") from None
        except RecursionError:
            raise UnreadableError(_TOO_DEEP) from None
        except ValueError:
            raise UnreadableError("it is cut short, or is not JSON") from None

    def replace(self: _R, **changes: object) -> _R:
        """Return a copy with these fields changed. They are not validated."""
        return self.model_copy(update=changes)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump()

    def to_json(self) -> bytes:
        return (json.dumps(self.to_dict(), indent=2) + "\n").encode()


class ColumnDigest(Record):
    name: str
    type: str
    sum: str | None = None
    # The policy ignored it, so the table's coarse digest leaves it out.
    not_in_coarse: _Omitted[bool] = None


class SourceVersion(Record):
    kind: str
    files: _Omitted[int] = None
    bytes: _Omitted[int] = None
    latest_modified: _Omitted[str] = None
    etags: _Omitted[bool] = None
    listing_hash: _Omitted[str] = None
    version: _Omitted[int] = None
    chosen: _Omitted[bool] = None
    latest_version: _Omitted[int] = None
    reason: _Omitted[str] = None
    # For a database table: the digests of the queries that read it, and of its file's times.
    query_hash: _Omitted[str] = None
    file_state: _Omitted[str] = None


class SnapshotRef(Record):
    """Where the rows of a table version are."""

    # `arrow` or `spark` for a copy, which has a key; `delta` for a version of a Delta table.
    kind: str
    key: _Omitted[str] = None
    # The location of a copy outside the store, or of a Delta table that has no name.
    uri: _Omitted[str] = None
    columns: _Omitted[list[str]] = None
    table: _Omitted[str] = None
    # A Delta table that is dropped and made again counts its versions anew.
    table_id: _Omitted[str] = None
    version: _Omitted[int] = None
    # Only the rows that this version added.
    added: _Omitted[bool] = None


class CatalogName(Record):
    """A table's full name, and the address of the catalog that has it."""

    namespace: str
    name: str


class Dataset(Record):
    """One input or output."""

    name: str
    direction: str
    format: str
    location: str
    # Omitted for a table.
    kind: _Omitted[str] = None
    # For any other kind, a few words that hold no data, such as "float64 3x4".
    about: _Omitted[str] = None
    row_count: int | None = None
    schema_hash: str | None = None
    data_hash: str | None = None
    hash_method: str | None = None
    hash_error: str | None = None
    hash_seconds: float | None = None
    hash_basis: str | None = None
    source_version: SourceVersion | None = None
    source_version_at_hash: SourceVersion | None = None
    source_changed: bool | None = None
    source_note: str | None = None

    columns: _Omitted[list[ColumnDigest]] = None
    # One string, so that a committed baseline does not spend 256 lines on it.
    row_buckets: _Omitted[Annotated[str, Field(pattern=r"^[0-9]{1,19}( [0-9]{1,19}){255}$")]] = None
    order_hash: _Omitted[str] = None
    exact_hash: _Omitted[str] = None
    write_options_hash: _Omitted[str] = None
    # Digests of it with its floats rounded in two ways, each as VALUES or VALUES/ORDER.
    coarse: _Omitted[str] = None
    # For a table in a text file, the digest of the file itself.
    bytes_hash: _Omitted[str] = None
    # For a small one that was hashed as a frame, the `value_digests` of the rows in the file.
    read_back: _Omitted[str] = None
    # The target that the notebook gate kept it from, with any mode or server that the call named.
    diverted: _Omitted[str] = None
    kept: _Omitted[SnapshotRef] = None
    not_kept: _Omitted[str] = None
    catalog: _Omitted[CatalogName] = None
    # The version of an input that was read by reference, as TASK.OUTPUT@RUN_ID.
    version_of: _Omitted[str] = None
    # The digest of the line that showed or wrote it.
    site: _Omitted[str] = None
    # The digest that a task which reads this value has among its `parameters`.
    parameter_hash: _Omitted[str] = None
    # Whether a later cell reads an intermediate, if that is known.
    read_later: _Omitted[bool] = None
    # It is a variable of an unmarked cell, and nobody would miss it.
    incidental: _Omitted[bool] = None
    # In a baseline that has been paired with a later run, the name that it had. Never stored.
    former_name: str | None = Field(default=None, exclude=True)
    # It is a timer or the like, which differs in every run, or a secret.
    never_compared: _Omitted[bool] = None
    # A logged metric's value, which the receipt has anyway.
    number: _Omitted[float] = None
    # The hash left out a connection or the like inside it.
    holds_handle: _Omitted[bool] = None
    labels_ignored: bool = False
    intermediate: bool = False
    changed_indirectly: bool = False

    @property
    def value_digests(self) -> list[str]:
        """Short digests of its values, exact and rounded. Equal values share at least one."""
        rounded = [pair.partition("/")[0] for pair in (self.coarse or "").split()]
        return [self.data_hash[-12:], *rounded] if self.data_hash else []


class Timing(Record):
    step: str
    input: _Omitted[str] = None
    output: _Omitted[str] = None
    seconds: float


def step_verb(step: str) -> str:
    """Return the verb for a timing's step, such as "read" for `Reader:csv`."""
    kind = step.partition(":")[0].lower()
    return {"reader": "read", "writer": "write", "expectations": "check"}.get(kind, kind)


class Environment(Record):
    python: str | None = None
    implementation: str | None = None
    platform: str | None = None
    machine: str | None = None
    packages: dict[str, str] = {}
    identity: dict[str, JsonValue] = {}


class ExpectationResult(Record):
    output: str
    rule: str
    kind: str
    severity: Severity
    column: str | None = None
    failed: int | None = None
    total: int | None = None
    passed: bool
    detail: _Omitted[str] = None

    def describe(self) -> str:
        if self.detail or self.failed is None or self.total is None:
            return f"{self.rule}: {self.detail or ('held' if self.passed else 'broken')}"
        return f"{self.rule}: broken by {self.failed:,} of {self.total:,} rows"


class ModelCall(Record):
    backend: str | None = None
    model: str | None = None
    request_key: str | None = None
    status: str | None = None
    source: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    # These two are counted in `input_tokens` as well.
    cache_read_tokens: _Omitted[int] = None
    cache_write_tokens: _Omitted[int] = None
    # It allows for cache and batch prices, which `price_usd_per_mtok` leaves out.
    cost_usd: float | None = None
    price_usd_per_mtok: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None
    # The tokens were estimated from the text's length, because the server gave no count.
    tokens_estimated: _Omitted[bool] = None
    answer_hash: _Omitted[str] = None
    # Other threads made the same request, so which of the answers it got was chance.
    raced: _Omitted[bool] = None


class ModelRun(Record):
    """A model that was passed to `log_model`."""

    name: str
    params: dict[str, JsonValue] = {}
    metrics: dict[str, float | None] = {}
    artifact: str | None = None
    artifact_hash: str | None = None
    mlflow_run_id: str | None = None


class Process(Record):
    """Enough to tell whether the process that wrote a `running` receipt still lives."""

    host: str
    pid: int = Field(ge=0, lt=2**31)
    created: float


class PrivateDigests(Record):
    """Digests of the parameters that hold a secret, made with a key that the store keeps.

    Nothing can be guessed from them. Two can be compared only if their key is the same.
    """

    key_id: str
    digests: dict[str, str]


class Origin(Record):
    """The execution that gave a cell one of its variables. It is empty if no logged one did."""

    # The number that the front end shows beside the cell.
    execution: _Omitted[int] = None
    cell_id: _Omitted[str] = None
    # That execution's run, if it was recorded.
    run_id: _Omitted[str] = None
    # Otherwise the variables of earlier runs, by run id, from which plain cells made it.
    through: _Omitted[dict[str, list[str]]] = None
    # Those cells read a file or called a task, so equal content says which one it came from.
    by_content: _Omitted[bool] = None


class Cached(Record):
    """The earlier run whose results a run has taken, in place of running its body."""

    run_id: str
    # How long that body took.
    seconds: float


class Cell(Record):
    """Where in its notebook a task's cell was, if it is unmarked or the notebook was run whole."""

    # Among all its cells, counted from 1. It is 0 for a cell that had not been saved.
    number: int
    # The nearest heading above it.
    heading: _Omitted[str] = None
    id: _Omitted[str] = None
    # The user named the task. Any other is named after its notebook and its cell.
    marked: bool = False
    # What each of its imports binds, under IMPORTED and the name. And a digest of each of its
    # other statements that set the process up, under the name of what it calls or sets.
    setup: Annotated[dict[str, str], OMITTED_IF_DEFAULT] = {}
    # The `site` of its last statement, if that is an expression, which a notebook shows.
    ends_with: _Omitted[str] = None
    # Under `%ubunye auto`, its first line with every literal left out.
    gist: _Omitted[str] = None

    @property
    def title(self) -> str:
        # An open notebook shows no numbers, and many cells share a heading.
        about = f"`{self.gist}`" if self.gist else self.heading and f'"{self.heading}"'
        if not self.number:
            return f"cell {about}" if about else "an unsaved cell"
        return f"cell {self.number}, {about}" if about else f"cell {self.number}"


class Receipt(Record):
    run_id: str = Field(min_length=1)
    # Early in the file, so that a receipt that was cut short can still be placed in time.
    started_at: Annotated[str, AfterValidator(_a_time)]
    task_path: str
    usecase: str
    package: str
    task_name: str
    profile: str | None = None
    model: str | None = None
    version: str | None = None
    record_version: int | None = None
    ubunye_nb_format: int | None = None

    status: Status = "running"
    error: str | None = None
    ended_at: str | None = None
    duration_sec: float | None = None
    time_zone: str | None = None
    timings: list[Timing] = []

    inputs: list[Dataset] = []
    outputs: list[Dataset] = []
    cached: _Omitted[Cached] = None
    # Why a run that asked for the cache had no hit, or can give none.
    not_cached: _Omitted[str] = None
    # By variable, for a cell whose kernel kept a log.
    origins: _Omitted[dict[str, Origin]] = None

    code_hash: str | None = None
    config_hash: str | None = None
    variables: dict[str, JsonValue] = {}
    # What code_hash and config_hash are made of, so that a change can be blamed by name.
    code_parts: dict[str, str] = {}
    parameters: dict[str, str] = {}
    settings_hash: str | None = None
    private_digests: _Omitted[PrivateDigests] = None
    untracked: dict[str, str] = {}
    unseen_writes: list[str] = []
    # The plugins that did not load, and the libraries whose calls could not be watched.
    failed_hooks: Annotated[list[str], OMITTED_IF_DEFAULT] = []
    appends: Annotated[list[str], OMITTED_IF_DEFAULT] = []
    # The `site` of each line of the task's code, with spaces between.
    sites: _Omitted[str] = None
    # The hash of the task's exact source, which is in the private store.
    source_hash: _Omitted[str] = None

    environment: Environment = Field(default_factory=Environment)
    environment_hash: str | None = None
    backend: str | None = None
    engine_version: str | None = None
    notebook: str | None = None
    # On a notebook's first run of a task that others have run: the notebook whose history it goes
    # on with, which is itself if it starts a new one.
    continues: _Omitted[str] = None
    notebook_run_id: str | None = None
    cell: _Omitted[Cell] = None
    process: Process | None = None

    expectations: list[ExpectationResult] = []
    llm_calls: list[ModelCall] = []
    llm_budget: dict[str, JsonValue] = {}
    model_runs: list[JsonValue] = []

    @pydantic.field_validator("ubunye_nb_format")
    @classmethod
    def _known_format(cls, version: int | None) -> int | None:
        if version is not None and version > FORMAT_VERSION:
            raise ValueError(f"format {version} is from a newer release; upgrade ubunye-nb")
        return version

    @property
    def task(self) -> TaskName:
        return TaskName(self.usecase, self.package, self.task_name)

    @cached_property
    def started(self) -> datetime:
        return parse_time(self.started_at)

    @cached_property
    def ended(self) -> datetime:
        with suppress(ValueError):
            return parse_time(self.ended_at or "")
        return self.started

    @property
    def models(self) -> list[ModelRun]:
        """The entries of `model_runs` that are in our format. Another tool's may not be."""
        found = []
        for entry in self.model_runs:
            with suppress(pydantic.ValidationError):
                found.append(ModelRun.model_validate(entry))
        return found

    @property
    def flow(self) -> str:
        """A summary such as "people 8 → adults 5 rows"."""

        def side(datasets: Sequence[Dataset], unit: str = "") -> str:
            sizes = [None if d.location == DISPLAY else d.row_count for d in datasets]
            last = max((n for n, size in enumerate(sizes) if size is not None), default=None)
            texts = [d.name for d in datasets]
            for n, size in enumerate(sizes):
                if size is not None:
                    has_unit = unit and n == last and n < 3
                    texts[n] += f" {counted(size, unit)}" if has_unit else f" {size:,}"
            return listed(texts, 3)

        outputs = [output for output in self.outputs if not output.intermediate] or self.outputs
        written = side(outputs, "row") if outputs else "no outputs"
        return f"{side(self.inputs)} → {written}" if self.inputs else written

    @property
    def short_id(self) -> str:
        return shortened(self.run_id)

    @property
    def is_marked(self) -> bool:
        return self.cell is None or self.cell.marked

    @property
    def title(self) -> str:
        """What a reader calls the task: the name that it was given, or else its cell."""
        return self.cell.title if self.cell and not self.cell.marked else self.task.short

    @property
    def is_ours(self) -> bool:
        return self.ubunye_nb_format is not None

    def to_dict(self) -> dict[str, Any]:
        # In another tool's record, a key that was absent stays absent.
        return self.model_dump(exclude_unset=not self.is_ours)

    def to_json(self) -> bytes:
        # Nobody reads thousands of columns, and indenting them doubles the file and is slow.
        if sum(len(one.columns or ()) for one in (*self.inputs, *self.outputs)) > _MOST_INDENTED:
            return (json.dumps(self.to_dict(), separators=(",", ":")) + "\n").encode()
        return super().to_json()
