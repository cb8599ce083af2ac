"""`ubunye_core.task`: the recorder as a decorator and as a `with` block."""

import ast
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from types import FrameType, TracebackType
from typing import Any, ParamSpec, TypeVar, cast

from ubunye_core.hashing.result import Method
from ubunye_core.inference.collector import DependencyCollector
from ubunye_core.inference.functions import source_tree, text_of
from ubunye_core.inference.paths import frames_in
from ubunye_core.inference.syntax import syntax_digest
from ubunye_core.inference.usage import block_usage
from ubunye_core.model.dependencies import BODY, Dependencies
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.names import TaskName
from ubunye_core.model.receipt import Receipt
from ubunye_core.plugins.registry import is_frame, is_spark
from ubunye_core.runtime.context import current_context
from ubunye_core.runtime.recorder import Failure
from ubunye_core.runtime.run import Output, TaskRun
from ubunye_core.runtime.spec import DEFAULT_PROFILE, DEFAULT_VERSION, TaskSpec, parse_variables

_P = ParamSpec("_P")
_T = TypeVar("_T")


class _Code:
    """A function or a `with` block, whose frames are handed over and not looked up."""

    def __init__(self, spec: TaskSpec, namespace: Mapping[str, Any], filename: str) -> None:
        self.collector, self._filename = DependencyCollector(namespace), filename
        self.read: dict[str, Any] = {}
        self.written: dict[str, Output] = {}
        self.run = TaskRun(spec, current_context(), self)

    def input(self, name: str, frame: object, requested: bool = True) -> None:
        self.read[name] = frame
        self.run.input(name, frame, requested)

    def finish(self, error: BaseException | None) -> None:
        self.run.finish(Failure.raised_in(self._filename, error))

    @contextmanager
    def finishing_on_error(self) -> Iterator[None]:
        try:
            yield
        except BaseException as error:
            if not self.run.is_over:
                self.finish(error)
            raise

    def frames(self) -> dict[str, Any]:
        return self.read | {name: output.frame for name, output in self.written.items()}

    def bind(self, name: str, frame: object) -> None:
        self.written[name] = Output(frame)

    def may_write(self, name: str) -> bool:
        # An output may take an input's name, and nothing says so until the end.
        return True

    def dependencies(self) -> Dependencies:
        self.collector.add_imports()
        found = self.collector.dependencies
        known = set(map(id, [*self.read.values(), *self.frames().values()]))
        for label, frame in self.collector.frames.items():
            if id(frame) not in known:
                found.untracked[label] = "it was not passed to run.input"
        self.collector.frames.clear()
        return found

    def outputs(self) -> dict[str, Output]:
        return self.written

    def spark_session(self) -> None:
        return None  # it declares no sources


class Run:
    """What `with task(...) as run` gives."""

    def __init__(self, code: _Code) -> None:
        self._code = code

    @property
    def receipt(self) -> Receipt:
        """The receipt so far; the final one once the block has ended."""
        return self._code.run.receipt

    @property
    def outputs(self) -> dict[str, Any]:
        """The output frames. Once the block has ended, quarantined rows have left them."""
        return {name: output.frame for name, output in self._code.written.items()}

    def input(self, name: str, frame: _T) -> _T:
        """Hash `frame` as the input `name`, and return it. A Spark frame is hashed at the end."""
        self._check("input", name, frame, self._code.read)
        self._code.input(name, frame)
        return frame

    def output(self, name: str, frame: _T) -> _T:
        """Hash `frame` as the output `name`, and return it. A Spark frame is hashed at the end."""
        self._check("output", name, frame, self._code.written)
        recorder = self._code.run.recorder
        dataset = (
            None
            if is_spark(frame)
            else recorder.keep(recorder.measure(name, "output", frame), frame)
        )
        self._code.written[name] = Output(frame, dataset)
        return frame

    def _check(self, what: str, name: str, frame: object, taken: Mapping[str, object]) -> None:
        if self.receipt.status != "running":
            raise UbunyeError(f"The run is over. Call run.{what}() inside the with block.")
        if not isinstance(name, str) or not is_frame(frame):
            given = f"{type(name).__name__} and {type(frame).__name__}"
            raise UbunyeError(f"run.{what}() takes a name and a frame, not {given}.")
        if name in taken:
            raise UbunyeError(f"This run has an {what} {name} already. Use another name.")


class Task:
    def __init__(self, spec: TaskSpec) -> None:
        self._spec = spec
        self._open: list[_Code] = []

    def __enter__(self) -> Run:
        caller = sys._getframe(1)
        code = _Code(self._spec, {**caller.f_globals, **caller.f_locals}, caller.f_code.co_filename)
        with code.finishing_on_error():
            with code.run.starting():
                _add_with_block(code.collector, caller)
            run = Run(code)
            self._open.append(code)
        return run

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        code = self._open.pop()
        with code.finishing_on_error():
            code.finish(error)

    def __call__(self, function: Callable[_P, _T]) -> Callable[_P, _T]:
        inner = inspect.unwrap(function)
        if (
            not inspect.isfunction(inner)
            or inspect.isgeneratorfunction(inner)
            or inspect.isasyncgenfunction(inner)
        ):
            raise UbunyeError(
                "task decorates a function that returns frames. Use `with task(...)`."
            )

        @functools.wraps(function)
        def recorded(*args: Any, **kwargs: Any) -> Any:
            with self._calling(function, args, kwargs) as code:
                return self._returned(code, function(*args, **kwargs))

        @functools.wraps(function)
        async def awaited(*args: Any, **kwargs: Any) -> Any:
            with self._calling(function, args, kwargs) as code:
                return self._returned(code, await cast(Any, function)(*args, **kwargs))

        return cast(
            Callable[_P, _T], awaited if inspect.iscoroutinefunction(function) else recorded
        )

    @contextmanager
    def _calling(
        self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> Iterator[_Code]:
        inner = inspect.unwrap(function)
        arguments = inspect.signature(function).bind(*args, **kwargs).arguments
        code = _Code(self._spec, inner.__globals__, inner.__code__.co_filename)
        with code.finishing_on_error():
            with code.run.starting():
                code.collector.add_value(inner.__name__, function)
                for name, value in arguments.items():
                    code.collector.add_value(name, value, name)
                for label, frame in code.collector.frames.items():
                    code.input(label, frame, requested=False)
            yield code

    def _returned(self, code: _Code, result: Any) -> Any:
        """The function's result, less any rows that were quarantined."""
        name = self._spec.name.task
        before = _outputs_in(result, name)
        code.written = dict(before)
        code.finish(None)
        replaced = {
            key: out.frame for key, out in code.written.items() if out is not before.get(key)
        }
        if isinstance(result, dict):
            return result | replaced if replaced else result
        return replaced.get(name, result)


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
    return Task(
        TaskSpec(
            TaskName.parse(name),
            version=version,
            profile=profile,
            variables=parse_variables(assignments, dt),
            method=hash,
            hash_inputs=hash_inputs,
            keep=keep,
            quiet=quiet,
        )
    )


def _outputs_in(result: object, task_name: str) -> dict[str, Output]:
    parts = result.items() if isinstance(result, dict) else [(task_name, result)]
    outputs: dict[str, Output] = {}
    for key, value in parts:
        frames = frames_in(str(key), value)
        outputs |= (
            {str(key): Output(None)}
            if frames is None
            else {k: Output(f, requested=False) for k, f in frames.items()}
        )
    return outputs


def _add_with_block(collector: DependencyCollector, caller: FrameType) -> None:
    tree = source_tree(caller.f_code.co_filename)
    blocks = [
        node
        for node in (ast.walk(tree) if tree else ())
        if isinstance(node, ast.With) and node.lineno <= caller.f_lineno <= node.body[0].lineno
    ]
    if not blocks:
        collector.dependencies.untracked["the block's code"] = "its source is not available"
        return
    block = max(blocks, key=lambda node: node.lineno)
    # `run` in `as run` is bound before the body, whatever the name held before.
    targets = [item.optional_vars for item in block.items if item.optional_vars]
    collector.add_block(block_usage([ast.Assign(targets, ast.Constant(None)), *block.body]))
    collector.dependencies.code[BODY] = {syntax_digest(block.body)}
    collector.dependencies.sources[BODY] = text_of(block, caller.f_code.co_filename)
