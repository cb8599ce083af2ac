"""Running our own Spark jobs: named in the Spark UI, watched for progress, cancelled by Ctrl-C.

Each runs in a thread of its own. Spark keeps a job's name per thread, so the user's is untouched.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar
from uuid import uuid4

from ubunye_core.adapters.spark.sessions import check_version, is_connect
from ubunye_core.progress import advance

_T = TypeVar("_T")

_POLL_SECONDS = 0.25
_CANCEL_SECONDS = 3.0

_worker = threading.local()


def run_job(session: Any, title: str, work: Callable[[], _T], timeout: float | None = None) -> _T:
    """Run `work` as a Spark job and return its result. Raises what it raises, or TimeoutError."""
    if getattr(_worker, "busy", False):
        return work()
    check_version()
    job = (_ConnectJob if is_connect(session) else _ClassicJob)(session, f"ubunye {title}")
    result: Future[_T] = Future()

    def run() -> None:
        _worker.busy = True
        try:
            with job.named():
                value = work()
            result.set_result(value)
        except BaseException as error:
            result.set_exception(error)

    started = time.monotonic()
    try:
        # A daemon, so that a listing that hangs cannot keep the process from ending.
        threading.Thread(target=run, name="ubunye-spark", daemon=True).start()
        while not wait([result], min(_POLL_SECONDS, timeout or _POLL_SECONDS)).done:
            if timeout is not None and time.monotonic() - started > timeout:
                raise TimeoutError
            advance(*job.tasks(), "Spark task")
    except BaseException:
        _cancel(job, result)
        raise
    return result.result()


def _cancel(job: "_ClassicJob | _ConnectJob", result: Future[Any]) -> None:
    """Keep cancelling until the job ends: Spark may still be planning, with no job yet."""

    def until_it_ends() -> None:
        with suppress(Exception):  # the session is gone, and the job with it
            while not result.done():
                job.cancel()
                wait([result], _POLL_SECONDS)

    canceller = threading.Thread(target=until_it_ends, daemon=True)
    canceller.start()
    canceller.join(_CANCEL_SECONDS)


class _ClassicJob:
    def __init__(self, session: Any, title: str) -> None:
        self._context, self._title, self._group = session.sparkContext, title, f"ubunye-{uuid4()}"
        self._session = session
        self._pool = self._context.getLocalProperty("spark.scheduler.pool")

    @contextmanager
    def named(self) -> Iterator[None]:
        # Without this, parts of Spark would use default settings in this thread.
        # The name is one attribute, because each dot would be a round trip to the JVM.
        sessions = getattr(self._session._jvm, "org.apache.spark.sql.SparkSession")
        sessions.setActiveSession(self._session._jsparkSession)
        self._context.setLocalProperty("spark.scheduler.pool", self._pool)
        self._context.setJobGroup(self._group, self._title, interruptOnCancel=True)
        yield

    def cancel(self) -> None:
        self._context.cancelJobGroup(self._group)

    def tasks(self) -> tuple[int, int]:
        tracker = self._context.statusTracker()
        jobs = filter(None, map(tracker.getJobInfo, tracker.getJobIdsForGroup(self._group)))
        running = {stage for job in jobs if job.status == "RUNNING" for stage in job.stageIds}
        stages = list(filter(None, map(tracker.getStageInfo, running)))
        return sum(s.numCompletedTasks for s in stages), sum(s.numTasks for s in stages)


class _ConnectJob:
    """A job on Spark Connect, which has no job descriptions. The Spark UI shows its tag."""

    def __init__(self, session: Any, title: str) -> None:
        self._session = session
        self._tag = f"{title.replace(',', ' ')} {uuid4().hex[:8]}"
        self._tasks = (0, 0)

    @contextmanager
    def named(self) -> Iterator[None]:
        thread = threading.current_thread()

        def on_progress(stages: Iterable[Any] | None, **others: object) -> None:
            # A handler is called for every query of the session, in the thread that ran it.
            if stages and threading.current_thread() is thread:
                done = sum(stage.num_completed_tasks for stage in stages)
                self._tasks = done, sum(stage.num_tasks for stage in stages)

        # A checkpoint joins the thread's active session, which has no public setter.
        self._session._active_session.session = self._session
        self._session.addTag(self._tag)
        with ExitStack() as cleanup:
            if hasattr(self._session, "registerProgressHandler"):  # from Spark 4
                self._session.registerProgressHandler(on_progress)
                cleanup.callback(self._session.removeProgressHandler, on_progress)
            yield

    def cancel(self) -> None:
        self._session.interruptTag(self._tag)

    def tasks(self) -> tuple[int, int]:
        return self._tasks
