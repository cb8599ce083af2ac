"""Reporting to a run what its cell prints and shows, and changing none of it."""

import linecache
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from IPython.core.interactiveshell import InteractiveShell

from ubunye_core.plugins.registry import adapter_of
from ubunye_core.plugins.values import Bundle
from ubunye_core.runtime.run import TaskRun
from ubunye_core.runtime.sites import users_frame

# What these show is no result: our own cards, progress bars, logs, timings and notes on set-up.
_NO_RESULTS: tuple[str, ...] = ("ubunye_nb.ipython.cards", "tqdm", "logging")
_NO_RESULTS += tuple(f"IPython.core.magics.{name}" for name in ("execution", "extension", "pylab"))
_INSTALLS = re.compile(r"get_ipython.*\b(pip3?|conda|mamba|uv|apt(-get)?)\b.*\b(install|update)\b")
WIDGET = "application/vnd.jupyter.widget-view+json"


@contextmanager
def watching_displays(shell: InteractiveShell, run: TaskRun) -> Iterator[None]:
    watcher = _Watcher(run)
    with ExitStack() as undo:
        for owner, name, listener in (
            (sys.stdout, "write", watcher.written),
            (shell.display_formatter, "format", watcher.formatted),
            (shell.display_pub, "publish", watcher.published),
            (shell.display_pub, "clear_output", watcher.cleared),
        ):
            if hasattr(owner, "__dict__"):
                undo.enter_context(after_each_call(owner, name, listener))
        yield


@contextmanager
def after_each_call(owner: Any, name: str, listener: Callable[..., None]) -> Iterator[None]:
    original, was_own, is_on = getattr(owner, name), name in vars(owner), True

    def call(*args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        result = original(*args, **kwargs)
        if is_on:
            listener(sys._getframe(1), result, *args, **kwargs)
        return result

    setattr(owner, name, call)
    try:
        yield
    finally:
        is_on = False
        # IPython patches `write` too, and may have put its own original back already.
        if vars(owner).get(name) is call:
            setattr(owner, name, original) if was_own else delattr(owner, name)


class _Watcher:
    def __init__(self, run: TaskRun) -> None:
        self._run = run
        # The bundle that was last made of a value, and so is recorded already.
        self._formatted: Bundle | None = None
        self._is_result: dict[object, bool] = {}

    def written(self, caller: FrameType, result: object, text: str) -> None:
        frame = users_frame(caller)
        key = (caller.f_code, frame and (frame.f_code, frame.f_lineno))
        if key not in self._is_result:
            self._is_result[key] = _is_result(caller)
        if self._is_result[key]:
            self._run.displays.printed(text, caller)

    def formatted(self, caller: FrameType, made: Any, obj: object, *_: Any, **__: Any) -> None:
        self._formatted = made[0]
        # `display` has the id of a place that can be redrawn, and IPython's hook has none.
        place = caller.f_locals.get("display_id")
        self._shown(obj, made[0], caller, place if isinstance(place, str) else None)

    def published(
        self, caller: FrameType, result: object, data: Bundle, *_: Any, **how: Any
    ) -> None:
        if data is not self._formatted:
            # Plotly shows a figure by publishing the bundle that it has made itself.
            frames = (frame for frame in _library_frames(caller) if frame.f_code.co_argcount)
            given = (frame.f_locals.get(frame.f_code.co_varnames[0]) for frame in frames)
            figure = next((value for value in given if adapter_of(value).kind == "figure"), None)
            self._shown(figure, data, caller, (how.get("transient") or {}).get("display_id"))

    def cleared(self, caller: FrameType, *_: Any, **__: Any) -> None:
        # A widget clears only its own area.
        if not any(_module(frame).startswith("ipywidgets") for frame in _library_frames(caller)):
            self._run.displays.clear()

    def _shown(self, value: object, bundle: Bundle, caller: FrameType, place: str | None) -> None:
        is_live = WIDGET in bundle and adapter_of(value).kind != "figure"
        if bundle and not is_live and _is_result(caller):
            with self._run.shielded():
                self._run.displays.shown(value, bundle, caller, place)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _library_frames(caller: FrameType) -> Iterator[FrameType]:
    """Yield the frames from the caller's out to the user's line, which is left out."""
    users = users_frame(caller)
    for frame, _ in traceback.walk_stack(caller):
        if frame is users or frame.f_code.co_name == "run_cell_async":
            return
        yield frame


def _is_result(caller: FrameType) -> bool:
    frame = users_frame(caller)
    if frame and _INSTALLS.search(linecache.getline(frame.f_code.co_filename, frame.f_lineno)):
        return False
    return not any(_module(frame).startswith(_NO_RESULTS) for frame in _library_frames(caller))
