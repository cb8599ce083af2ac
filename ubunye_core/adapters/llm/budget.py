"""One run's limits on model calls. A call in progress reserves the most that it may cost."""

import time

from pydantic import JsonValue

from ubunye_core.adapters.llm.prices import HOW_TO_PRICE
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import MAX_CALLS, MAX_SECONDS, MAX_USD, Settings


class OverBudgetError(UbunyeError):
    """A model call was refused, because it would have passed a limit."""


class Budget:
    def __init__(self, settings: Settings) -> None:
        self._limits, self._started = settings, time.monotonic()
        self._calls = self._refused = 0
        self._spent = self._reserved = 0.0
        self._ended, self._seconds = 0, 0.0

    def reserve(self, model: str, most_usd: float | None, is_deferred: bool = False) -> None:
        """Reserve `most_usd`, which is None for an unpriced model. Raises OverBudgetError."""
        if reason := self._refusal(model, most_usd, is_deferred):
            self._refused += 1
            raise OverBudgetError(f"A call to {model} was refused: {reason}")
        self._calls += 1
        self._reserved += most_usd or 0

    def settle(self, reserved_usd: float, spent_usd: float, seconds: float) -> None:
        self._reserved -= reserved_usd
        self._spent += spent_usd
        self._ended, self._seconds = self._ended + 1, self._seconds + seconds

    def to_dict(self) -> dict[str, JsonValue]:
        limits = self._limits
        return {
            "max_usd": limits.max_usd,
            "max_calls": None if limits.max_calls is None else int(limits.max_calls),
            "max_seconds": limits.max_seconds,
            "spent_usd": round(self._spent, 9),
            "calls": self._calls,
            "refused": self._refused,
        }

    def _refusal(self, model: str, most_usd: float | None, is_deferred: bool) -> str | None:
        limits = self._limits
        if limits.max_calls is not None and self._calls + 1 > limits.max_calls:
            return f"{MAX_CALLS} is {limits.max_calls:g}. Raise it, or make fewer calls."
        if limits.mode == "replay":
            return None
        ends = time.monotonic() - self._started + self._seconds / (self._ended or 1)
        if limits.max_seconds is not None and ends > limits.max_seconds:
            return (
                f"it would end after about {ends:.1f} s, and {MAX_SECONDS} is "
                f"{limits.max_seconds:g}. Raise it, or make fewer calls."
            )
        if limits.max_usd is None:
            return None
        if is_deferred:
            return (
                f"{MAX_USD} is set, and the cost of background or batch work is known only once "
                "it is spent. Make the call in the foreground, or unset the limit."
            )
        if most_usd is None:
            return f"{MAX_USD} is set, and {model} has no price. {HOW_TO_PRICE}"
        if (total := self._spent + self._reserved + most_usd) > limits.max_usd:
            return (
                f"it could take the cost to ${total:.6f}, and {MAX_USD} is {limits.max_usd:g}. "
                "Raise it, or lower the call's max_tokens."
            )
        return None
