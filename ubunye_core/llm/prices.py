"""List prices, in dollars for a million tokens: the user's own, or else those of genai-prices."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import pydantic

from ubunye_core.errors import UbunyeError
from ubunye_core.llm.messages import Request
from ubunye_core.llm.settings import PRICES
from ubunye_core.llm.tokens import Tokens

HOW_TO_PRICE = f'Install the extra [llm], or give it as {{"MODEL": [IN, OUT]}} in a {PRICES} file.'

_Rate = Annotated[float, pydantic.Field(ge=0, allow_inf_nan=False)]


class Price(NamedTuple):
    input: float
    output: float

    def of(self, tokens: Tokens) -> float:
        return (tokens.input * self.input + tokens.output * self.output) / 1e6


class Prices:
    def __init__(self, file: Path | None) -> None:
        """Raises UbunyeError."""
        try:
            given = json.loads(file.read_bytes()) if file else {}
            self._own = pydantic.TypeAdapter(dict[str, tuple[_Rate, _Rate]]).validate_python(given)
        except OSError as error:
            raise UbunyeError(
                f"{PRICES} cannot be read ({error.strerror}). Check its path."
            ) from None
        except ValueError:
            raise UbunyeError(
                f'{PRICES} must name a JSON file such as {{"my-model": [0.5, 1.5]}}: dollars for a '
                "million input tokens, and for a million output tokens."
            ) from None

    def find(self, request: Request, tokens: Tokens) -> Price | None:
        """The tokens matter, because a long prompt may cost more for each."""
        if request.model is None:
            return None
        if request.model in self._own:
            return Price(*self._own[request.model])
        try:
            import genai_prices
        except ImportError:
            return None
        counts = max(tokens.input, 1), max(tokens.output, 1)
        usage = genai_prices.Usage(input_tokens=counts[0], output_tokens=counts[1])
        # A proxy has an address of its own, and the maker's prices.
        sellers: list[dict[str, Any]] = [
            {"provider_api_url": request.base_url},
            {"provider_id": request.backend},
            {},
        ]
        for seller in sellers:
            with suppress(LookupError):
                found = genai_prices.calc_price(usage, request.model, **seller)
                costs = found.input_price / counts[0], found.output_price / counts[1]
                return Price(*(round(float(cost) * 1e6, 9) for cost in costs))
        return None
