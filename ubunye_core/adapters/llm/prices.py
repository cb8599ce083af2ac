"""List prices, in dollars for a million tokens: the user's own, or else those of genai-prices."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic

from ubunye_core.adapters.llm.messages import Request
from ubunye_core.adapters.llm.tokens import Tokens
from ubunye_core.model.errors import UbunyeError
from ubunye_core.model.llm_settings import PRICES

HOW_TO_PRICE = f'Install the extra [llm], or give it as {{"MODEL": [IN, OUT]}} in a {PRICES} file.'

_Rate = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]
_Rates = Annotated[list[_Rate], pydantic.Field(min_length=2, max_length=5)]


# Both makers halve the price of a batch.
_BATCH_SHARE = 0.5
# Anthropic's multipliers for cache writes, used where the user's own prices give none.
_CACHE_WRITE, _CACHE_WRITE_1H = 1.25, 2


class Price(NamedTuple):
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float

    def of(self, tokens: Tokens, is_batched: bool = False) -> float:
        plain = max(tokens.input - tokens.cache_read - tokens.cache_write, 0)
        short_write = tokens.cache_write - tokens.cache_write_1h
        counts = (plain, tokens.output, tokens.cache_read, short_write, tokens.cache_write_1h)
        share = _BATCH_SHARE if is_batched else 1
        return share * sum(count * rate for count, rate in zip(counts, self, strict=True)) / 1e6


class Prices:
    def __init__(self, file: Path | None) -> None:
        """Read the user's own prices from `file`, if there is one. Raises UbunyeError."""
        try:
            given = json.loads(file.read_bytes()) if file else {}
            self._own = pydantic.TypeAdapter(dict[str, _Rates]).validate_python(given)
        except OSError as error:
            raise UbunyeError(
                f"{PRICES} cannot be read ({error.strerror}). Check its path."
            ) from None
        except ValueError:
            raise UbunyeError(
                f'{PRICES} must name a JSON file such as {{"my-model": [0.5, 1.5]}}: dollars for a '
                "million input tokens, and for a million output tokens."
            ) from None

    def find(self, request: Request, model: str | None, tokens: Tokens) -> Price | None:
        """Return the model's price, if known. A long prompt may cost more for each token."""
        if model is None:
            return None
        if own := self._own.get(model):
            cached = [own[0], own[0] * _CACHE_WRITE, own[0] * _CACHE_WRITE_1H]
            return Price(*own, *cached[len(own) - 2 :])
        try:
            import genai_prices
        except ImportError:
            return None
        read, written = max(tokens.input, 1), max(tokens.output, 1)

        def rates(provider: dict[str, Any], **cached: int) -> tuple[float, float]:
            usage = genai_prices.Usage(input_tokens=read, output_tokens=written, **cached)
            found = genai_prices.calc_price(usage, model, **provider)
            each = found.input_price / read, found.output_price / written
            return round(float(each[0]) * 1e6, 9), round(float(each[1]) * 1e6, 9)

        # A proxy has an address of its own, and the maker's prices.
        providers: list[dict[str, Any]] = [
            {"provider_api_url": request.base_url},
            *([{"provider_id": "aws"}] if "anthropic." in model else []),
            {"provider_id": request.backend},
            {},
        ]
        for provider in providers:
            with suppress(LookupError):
                return Price(
                    *rates(provider),
                    rates(provider, cache_read_tokens=read)[0],
                    rates(provider, cache_write_tokens=read)[0],
                    rates(provider, cache_write_tokens=read, cache_write_1h_tokens=read)[0],
                )
        return None
