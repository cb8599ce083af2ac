"""`ubunye_core.task`: the recorder as a decorator and as a `with` block."""

import ast
import inspect
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial, wraps
from types import FrameType
from typing import Any, ParamSpec, TypeVar, cast

from ubunye_core.hashing.result import Method
from ubunye_core.inference.collector import DependencyCollector
from ubunye_core.inference.functions import source_tree, text_of
from ubunye_core.inference.paths import values_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.model.dependencies import BODY, Dependencies
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.plugins.registry import has_adapter, is_handle, is_lazy
from ubunye_core.runtime.body import Body, Output, Prepared
from ubunye_core.runtime.context import current_context
from ubunye_core.runtime.plan import Plan
from ubunye_core.runtime.recorder import Failure
from ubunye_core.runtime.run import TaskRun, runs_started_here
from ubunye_core.runtime.spec import DEFAULT_PROFILE, DEFAULT_VERSION, TaskSpec, parse_variables

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Scan = Callable[[DependencyCollector], Mapping[str, Any]]


class _Code(Body):
    """A function or a `with` block as a task's body. Its frames are handed over, not looked up."""

    def __init__(self, namespace: Mapping[str, Any], scan: _Scan):
        """`scan` adds the code to the collector, and returns the frames that are its inputs."""
        self.namespace, self._scans = namespace, [scan]
        self._collector = DependencyCollector(namespace)
        self.read: dict[str, Any] = {}
        self.written: dict[str, Output] = {}

    def prepare(self, plan: Plan) -> Prepared:
        # The scan is not kept, as it holds the caller's stack frame.
        self.read |= self._scans.pop()(self._collector)
        return Prepared(self.read, (), self._collector.dependencies)

    def frames(self) -> dict[str, Any]:
        return self.read | {name: output.value for name, output in self.written.items()}

    def bind(self, name: str, frame: object) -> None:
        self.written[name] = Output(frame)

    def dependencies(self) -> Dependencies:
        self._collector.add_imports()
        found = self._collector.dependencies
        known = set(map(id, [*self.read.values(), *self.frames().values()]))
        for label, value in self._collector.inputs.items():
            if id(value) not in known:
                found.untracked[label] = "it was not passed to run.input"
        self._collector.inputs.clear()
        return found

    def outputs(self, plan: Plan) -> dict[str, Output]:
        return self.written


class Run:
    """The run of a block, as `with task(...) as run` gives it."""

    def __init__(self, run: TaskRun, code: _Code) -> None:
        self._run, self._code = run, code

    @property
    def receipt(self) -> Receipt:
        """The receipt so far; the final one once the block has ended."""
        return self._run.receipt

    @property
    def outputs(self) -> dict[str, Any]:
        """The outputs. Once the block has ended, quarantined rows have left them."""
        return {name: output.value for name, output in self._code.written.items()}

    def input(self, name: str, frame: _T) -> _T:
        """Hash `frame`, or any value, as the input `name`, and return it."""
        self._check("input", name, frame, self._code.read)
        self._code.read[name] = frame
        self._run.recorder.tracker(frame).add_input(name, frame, True)
        return frame

    def output(self, name: str, frame: _T) -> _T:
        """Hash `frame`, or any value, as the output `name`, and return it."""
        self._check("output", name, frame, self._code.written)
        recorder, dataset = self._run.recorder, None
        if not is_lazy(frame):
            dataset = recorder.keep(recorder.measure(name, "output", frame), frame)
        self._code.written[name] = Output(frame, dataset=dataset)
        return frame

    def _check(self, what: str, name: str, frame: object, taken: Mapping[str, object]) -> None:
        if self.receipt.status != "running":
            raise UbunyeError(f"The run is over. Call run.{what}() inside the with block.")
        if not isinstance(name, str) or is_handle(frame):
            given = f"{type(name).__name__} and {type(frame).__name__}"
            raise UbunyeError(f"run.{what}() takes a name and a value, not {given}.")
        if name in taken:
            raise UbunyeError(f"This run has an {what} {name} already. Use another name.")


@contextmanager
def _ending(run: TaskRun, filename: str) -> Iterator[None]:
    """End the run if this block raises. Once it is over, tell the front end, or else warn."""
    try:
        yield
    except BaseException as error:
        if not run.is_over:
            run.finish(Failure.raised_in(filename, error))
        raise
    finally:
        if recorded := run.to_show:
            for subscriber in run.context.subscribers:
                subscriber(recorded)
            if recorded.unsaved and not (run.context.subscribers or run.context.handover):
                warnings.warn(recorded.problem, stacklevel=2)


class Task:
    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec
        # Each run's file name. Several threads or coroutines may be inside one `with` at once.
        self._open: dict[TaskRun, str] = {}

    def __enter__(self) -> Run:
        caller = sys._getframe(1)
        code = _Code({**caller.f_globals, **caller.f_locals}, partial(_scan_block, caller))
        run = TaskRun(self._spec, current_context(), code, Plan())
        with _ending(run, caller.f_code.co_filename):
            run.prepare()
            self._open[run] = caller.f_code.co_filename
        return Run(run, code)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        run = ([r for r in runs_started_here() if r in self._open] or list(self._open))[-1]
        with _ending(run, filename := self._open.pop(run)):
            run.finish(Failure.raised_in(filename, error))

    def __call__(self, function: Callable[_P, _T]) -> Callable[_P, _T]:
        inner = inspect.unwrap(function)
        yields = inspect.isgeneratorfunction(inner) or inspect.isasyncgenfunction(inner)
        if yields or not inspect.isfunction(inner):
            raise UbunyeError(
                "task decorates a function that returns its results. Use `with task(...)`."
            )

        @wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            with self._calling(function, args, kwargs) as finish:
                return finish(function(*args, **kwargs))

        @wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self._calling(function, args, kwargs) as finish:
                return finish(await cast(Any, function)(*args, **kwargs))

        is_async = inspect.iscoroutinefunction(function)
        return cast(Callable[_P, _T], awaited if is_async else recorded)

    @contextmanager
    def _calling(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Iterator[Callable[[Any], Any]]:
        """Start a run, and yield a function that takes the result, ends the run and returns it."""
        inner, name = inspect.unwrap(function), self._spec.name.task
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments

        def scan(collector: DependencyCollector) -> dict[str, Any]:
            collector.add_value(inner.__name__, function)
            for key, value in arguments.items():
                collector.add_value(key, value, key)
            return collector.inputs

        def finish(result: Any) -> Any:
            code.written = dict(before := _outputs_in(result, name))
            run.finish(None)
            # The outputs from which quarantine has removed rows, and the rejects.
            new = {k: out.value for k, out in code.written.items() if out is not before.get(k)}
            return result | new if new and isinstance(result, dict) else new.get(name, result)

        code = _Code(inner.__globals__, scan)
        run = TaskRun(self._spec, current_context(), code, Plan())
        with _ending(run, inner.__code__.co_filename):
            run.prepare()
            yield finish


def task(
    name: str,
    *,
    version: str = DEFAULT_VERSION,
    profile: str = DEFAULT_PROFILE,
    dt: str | None = None,
    variables: Mapping[str, object] | None = None,
    hash: Method = "rows-x1",
    hash_inputs: bool = True,
    keep: bool = True,
    quiet: bool = False,
) -> Task:
    """Record a function or a block as `%%ubunye_task` records a cell.

    Raises UbunyeError for a bad name or option.

        @task("adults", version="0.2.0")
        def adults(people):
            return people[people["age"] >= 18]

        with task("adults") as run:
            run.input("people", people)
            run.output("adults", people[people["age"] >= 18])
    """
    if not isinstance(name, str):
        raise UbunyeError('task needs a name, as in @task("adults").')
    assignments = [f"{key}={value}" for key, value in (variables or {}).items()]
    parsed, values = TaskName.parse(name), parse_variables(assignments, dt)
    return Task(TaskSpec(parsed, version, profile, values, hash, hash_inputs, keep, quiet=quiet))


def _outputs_in(result: Any, task_name: str) -> dict[str, Output]:
    # The keys of a dict with no frames, or of a long one, may be data and not names.
    is_dict = isinstance(result, dict) and not has_adapter(result)
    is_named = is_dict and task_name not in values_in(task_name, result)
    named = result if is_named else {} if result is None else {task_name: result}
    outputs = {}
    for key, value in named.items():
        for label, part in values_in(str(key), value).items():
            outputs[label] = Output(part, requested=False)
    return outputs


def _scan_block(caller: FrameType, collector: DependencyCollector) -> dict[str, Any]:
    """Add the `with` block that the caller is entering. Its inputs are all handed over later."""
    tree = source_tree(caller.f_code.co_filename)
    blocks = [node for node in (ast.walk(tree) if tree else ()) if isinstance(node, ast.With)]
    blocks = [node for node in blocks if node.lineno <= caller.f_lineno <= node.body[0].lineno]
    if not blocks:
        collector.dependencies.untracked["the block's code"] = "its source is not available"
        return {}
    block = max(blocks, key=lambda node: node.lineno)
    # `run` in `as run` is bound before the body, whatever the name held before.
    targets = [item.optional_vars for item in block.items if item.optional_vars]
    collector.add_block(block_usage([ast.Assign(targets, ast.Constant(None)), *block.body]))
    collector.dependencies.code[BODY] = {syntax_digest(block.body)}
    collector.dependencies.sources[BODY] = text_of(block, caller.f_code.co_filename)
    return {}
