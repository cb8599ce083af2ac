"""The model calls of one run: admitting, replaying, recording and pricing each."""

import asyncio
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from ubunye_core.adapters.llm import tokens
from ubunye_core.adapters.llm.answers import Answers
from ubunye_core.adapters.llm.budget import Budget, OverBudgetError
from ubunye_core.adapters.llm.messages import Answer, Request
from ubunye_core.adapters.llm.prices import Prices
from ubunye_core.model.digests import digest
from ubunye_core.model.errors import UbunyeError, counted
from ubunye_core.model.llm_settings import MODE, Settings
from ubunye_core.model.receipt import ModelCall
from ubunye_core.runtime.run import Listener, TaskRun, current_coroutine

_USUAL_OUTPUT_TOKENS, _MAX_MISSES = 1000, 5
# These errors come from the request itself, so it would always get them. Others, such as a bad key
# or a busy server, must not replace a good recording.
_LASTING_ERRORS = (400, 413, 422)


class ReplayError(UbunyeError):
    """A replay has no answer to a request."""


class ReplayAbandoned(BaseException):
    """Stops code that retries a missing answer for ever. The run has failed in any case."""


@dataclass(eq=False)
class Call:
    """One call, however many times the SDK tries it."""

    request: Request
    # How many identical requests the run made before this one.
    repeat: int
    # The client's credentials, to be kept out of a recording.
    keys: list[str] = field(repr=False)
    replay: Answer | None = None
    held_usd: float = 0
    started: float = field(default_factory=time.monotonic)
    thread: int = field(default_factory=threading.get_ident)
    entry: ModelCall | None = None


class _Config(NamedTuple):
    settings: Settings
    answers: Answers
    prices: Prices
    budget: Budget


class Ledger(Listener):
    """Records the model calls of one run. Several threads may use it at once."""

    def __init__(self, run: TaskRun) -> None:
        super().__init__(run)
        self._store, self._task = run.context.store, run.spec.name
        self._lock = threading.RLock()
        self._calls: list[Call] = []
        self._paid: set[str] = set()
        self._repeats: Counter[str] = Counter()
        self._misses: Counter[str] = Counter()
        self._longest_output = _USUAL_OUTPUT_TOKENS
        # The code of each coroutine that was refused. Its siblings run the same code.
        self._refused_code: set[object] = set()
        # For calls whose answers are still being read. Each settles its call with what has come.
        self.unfinished: dict[Call, Callable[[], None]] = {}
        # This error fails the run even if its code catches it.
        self.fault: UbunyeError | None = None

    @cached_property
    def _config(self) -> _Config:
        """Read the settings at the first call, so that a bad one refuses that call."""
        settings = Settings.read(self._store.root)
        # An unmarked cell's name may change with its code, so its notebook has one folder for all.
        folders = self._task if self.run.receipt.is_marked else self._task[:2]
        answers = Answers(settings.answers.joinpath(*folders))
        return _Config(settings, answers, Prices(settings.prices), Budget(settings))

    def begin(self, request: Request, keys: list[str]) -> Call:
        """Start a call. Raises UbunyeError if it may not be made."""
        with self._lock:
            call = Call(request, self._repeats[request.key], keys)
            try:
                self._admit(call)
            except UbunyeError as error:
                call.entry = self._entry(request, "refused")
                if (task := current_coroutine()) and task is not self.run.coroutine:
                    self._refused_code.add(_code_of(task))
                if not isinstance(error, OverBudgetError):
                    self.fault = self.fault or error
                    self._misses[request.key] += 1
                if self._misses[request.key] >= _MAX_MISSES:
                    raise ReplayAbandoned(str(error)) from None
                raise
            finally:
                self._calls.append(call)
            self._repeats[request.key] += 1
            return call

    def settle(self, call: Call, answer: Answer | None) -> None:
        """Record how a call ended. `answer` is None if none came. Only the first time counts."""
        with self._lock:
            self.unfinished.pop(call, None)
            if call.entry:
                return
            config, request = self._config, call.request
            is_ok = answer is not None and answer.status < 400
            work = tokens.work_in(request, answer) if answer and is_ok else []
            # An answer may be fetched often, but is paid for once.
            work = [one for one in work if request.is_post or one.id not in self._paid]
            self._paid |= {one.id for one in work if one.id}
            entry = self._entry(request, "ok" if is_ok else "error")
            entry = self._billed(entry, request, work) if work else entry
            call.entry = entry.replace(answer_hash=answer and digest(answer.to_dict()))
            cost = call.entry.cost_usd
            self._longest_output = max([self._longest_output, *(w.tokens.output for w in work)])
            spent = 0 if call.replay or not is_ok else call.held_usd if cost is None else cost
            config.budget.settle(call.held_usd, spent, time.monotonic() - call.started)
            is_recording = config.settings.mode == "record"
            if answer and is_recording and (is_ok or answer.status in _LASTING_ERRORS):
                self._record(call, answer)

    def _billed(self, entry: ModelCall, request: Request, work: list[tokens.Work]) -> ModelCall:
        """Return the entry with the model, the tokens and the cost of this work."""
        prices = [self._config.prices.find(request, one.model, one.tokens) for one in work]
        costs = [p.of(w.tokens, w.is_batched) for p, w in zip(prices, work, strict=True) if p]
        is_priced = len(costs) == len(work)
        return entry.replace(
            model=request.model or work[0].model,
            input_tokens=sum(one.tokens.input for one in work),
            output_tokens=sum(one.tokens.output for one in work),
            cache_read_tokens=sum(one.tokens.cache_read for one in work) or None,
            cache_write_tokens=sum(one.tokens.cache_write for one in work) or None,
            tokens_estimated=any(one.tokens.estimated for one in work) or None,
            cost_usd=round(sum(costs), 9) if is_priced else None,
            price_usd_per_mtok=list(prices[0][:2]) if is_priced and prices[0] else None,
        )

    def ran_out(self) -> UbunyeError:
        """Return the error for a task that reads past the end of a recorded answer."""
        error = self._miss("This answer was recorded only as far as the task read it then")
        self.fault = self.fault or error
        return error

    def close(self) -> UbunyeError | None:
        """Give the recorder the receipt's `llm_calls` and `llm_budget`."""
        self._cancel_siblings()
        for finish in list(self.unfinished.values()):
            finish()
        with self._lock:
            raced = _raced(self._calls)
            # A call that another thread is still waiting for has been made, all the same.
            entries = [call.entry or self._entry(call.request, "error") for call in self._calls]
            entries = [e.replace(raced=True) if e.request_key in raced else e for e in entries]
            # A run that is interrupted as it ends calls `close` again.
            self._calls = []
            self.run.recorder.llm_calls += entries
            if "_config" in vars(self):
                self.run.recorder.llm_budget = self._config.budget.to_dict()
            return self.fault

    def _cancel_siblings(self) -> None:
        """Cancel the rest of a refused call's `gather`, which would go on live and unlimited."""
        with suppress(RuntimeError):  # no loop runs here, so `asyncio.run` has cancelled them
            for task in asyncio.all_tasks() if self._refused_code else ():
                if _code_of(task) in self._refused_code and task is not current_coroutine():
                    task.cancel()

    def _admit(self, call: Call) -> None:
        config, request = self._config, call.request
        name, mode = request.model or request.endpoint, config.settings.mode
        stored = [] if mode == "live" else config.answers.stored(request)
        if mode == "replay":
            config.budget.reserve(name, 0)
            if call.repeat >= len(stored):
                raise self._miss(
                    f"This request to {name} has {counted(len(stored), 'recorded answer')}, and "
                    "is now made more often"
                    if stored
                    else f"No answer is recorded for this request to {name}: its prompt, model or "
                    "options are new"
                )
            call.replay = stored[call.repeat]
            return
        max_cost: float | None = 0
        if config.settings.max_usd is not None and not tokens.is_free(request):
            limit = tokens.at_most(request, self._longest_output)
            price = config.prices.find(request, request.model, limit)
            max_cost = price.of(limit) if price else None
        config.budget.reserve(name, max_cost, tokens.is_deferred(request))
        call.held_usd = max_cost or 0

    def _miss(self, what: str) -> ReplayError:
        folder = self._store.location(self._config.answers.folder)
        return ReplayError(f"{what}. Run it with {MODE}=record and a key, and commit {folder}.")

    def _record(self, call: Call, answer: Answer) -> None:
        answers = self._config.answers
        try:
            answers.save(call.request, call.repeat, answer, call.keys)
        except OSError as error:
            folder = self._store.location(answers.folder)
            self.fault = self.fault or UbunyeError(
                f"An answer cannot be written to {folder} ({error.strerror}). "
                "Fix that, and record again."
            )

    def _entry(self, request: Request, status: str) -> ModelCall:
        mode = self._config.settings.mode if "_config" in vars(self) else None
        return ModelCall(
            backend=request.backend,
            model=request.model,
            request_key=request.key,
            status=status,
            source=mode,
        )


def _code_of(task: "asyncio.Task[Any]") -> object:
    return getattr(task.get_coro(), "cr_code", task)


def _raced(calls: list[Call]) -> set[str]:
    """Return the requests that several threads made, and that got several answers."""
    threads, answers = defaultdict(set), defaultdict(set)
    for call in calls:
        threads[call.request.key].add(call.thread)
        answers[call.request.key].add(call.entry and call.entry.answer_hash)
    return {key for key in threads if len(threads[key]) > 1 and len(answers[key]) > 1}
