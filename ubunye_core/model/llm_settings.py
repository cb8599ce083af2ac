"""What the environment says about model calls."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ubunye_core.model.errors import UbunyeError

MODE, STORE, PRICES = "UBUNYE_LLM_MODE", "UBUNYE_LLM_STORE", "UBUNYE_LLM_PRICES"
MAX_USD, MAX_CALLS, MAX_SECONDS = (f"UBUNYE_LLM_MAX_{end}" for end in ("USD", "CALLS", "SECONDS"))

_MODES = ("live", "record", "replay")
_KEYS, _STAND_IN = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "replay-needs-no-key"


@dataclass(frozen=True)
class Settings:
    mode: str
    answers: Path
    prices: Path | None
    max_usd: float | None
    max_calls: float | None
    max_seconds: float | None

    @classmethod
    def read(cls, root: Path) -> "Settings":
        """Read the environment. Relative paths start at `root`. Raises UbunyeError."""
        if (chosen := mode()) not in _MODES:
            raise UbunyeError(f"{MODE} is {chosen!r}. Use live, record or replay.")
        prices = os.environ.get(PRICES)
        return cls(
            chosen,
            root / os.path.expanduser(os.environ.get(STORE) or "model_answers"),
            root / os.path.expanduser(prices) if prices else None,
            *map(_ceiling, (MAX_USD, MAX_CALLS, MAX_SECONDS)),
        )


def mode() -> str:
    return os.environ.get(MODE, "").strip().lower() or "live"


def is_controlled() -> bool:
    """Return whether model calls are to be recorded, replayed or limited."""
    return mode() != "live" or any(map(os.environ.get, (MAX_USD, MAX_CALLS, MAX_SECONDS)))


def stand_in_for_keys() -> None:
    """Set placeholder keys during a replay: a client needs a key, even if it is never sent."""
    is_replay = mode() == "replay"
    for name in _KEYS:
        if is_replay and not os.environ.get(name):
            os.environ[name] = _STAND_IN
        elif not is_replay and os.environ.get(name) == _STAND_IN:
            del os.environ[name]


def _ceiling(variable: str) -> float | None:
    if not (text := os.environ.get(variable, "").strip()):
        return None
    with suppress(ValueError):
        if 0 <= (number := float(text)) < math.inf:
            return number
    raise UbunyeError(f"{variable} is {text!r}. Set it to a number of 0 or more, or unset it.")
