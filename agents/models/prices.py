"""What tokens cost."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from math import isfinite

from retold.schemas.errors import Misconfigured
from retold.schemas.usage import Usage

_BATCH_DISCOUNT = 0.5


@dataclass(frozen=True)
class Price:
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def of(
        cls, input: float, output: float, cache_read: float | None = None, cache_write: float | None = None
    ) -> "Price":
        read = input * 0.1 if cache_read is None else cache_read
        return cls(input, output, read, input * 1.25 if cache_write is None else cache_write)

    def cost(self, usage: Usage, *, batched: bool = False) -> float:
        dollars = (
            usage.input_tokens * self.input
            + usage.output_tokens * self.output
            + usage.cache_read_tokens * self.cache_read
            + usage.cache_write_tokens * self.cache_write
        ) / 1e6
        return dollars * _BATCH_DISCOUNT if batched else dollars


ASSUMED = Price.of(3, 15)
"""For a model with no known price, so that a budget is never without effect."""


@lru_cache(maxsize=64)
def _list_price(model: str) -> Price | None:
    """The base rates in the table that genai-prices ships. Nothing is fetched."""
    import genai_prices  # slow to import, and the local extractor needs no price

    def rate(*kinds: str) -> float:
        # A short prompt stays in the lowest tier. Cached tokens count among the input tokens.
        usage = genai_prices.Usage(**dict.fromkeys(kinds, 1000))
        return float(genai_prices.calc_price(usage, model).total_price * 1000)

    try:
        cached = rate("input_tokens", "cache_read_tokens"), rate("input_tokens", "cache_write_tokens")
        price = Price(rate("input_tokens"), rate("output_tokens"), *cached)
    except LookupError:
        return None
    return price if price.input and price.output else None  # only the operator may say that a model is free


@dataclass(frozen=True)
class Prices:
    by_model: Mapping[str, Price] = field(default_factory=dict)  # "" for any model

    @classmethod
    def parse(cls, text: str) -> "Prices":
        """From `3,15` or `model-a=3,15,0.3,3.75; model-b=1,5`."""
        prices = {}
        for entry in filter(str.strip, text.split(";")):
            model, _, listed = entry.rpartition("=")
            try:
                figures = [float(figure) for figure in listed.split(",")]
                if not all(isfinite(figure) and figure >= 0 for figure in figures):
                    raise ValueError
                prices[model.strip()] = Price.of(*figures)
            except (ValueError, TypeError):
                form = "[MODEL=]INPUT,OUTPUT[,CACHE_READ,CACHE_WRITE] in dollars a million tokens"
                raise Misconfigured(f"RETOLD_PRICES: cannot read {entry.strip()!r}; write {form}") from None
        return cls(prices)

    def of(self, model: str) -> Price:
        return self.by_model.get(model) or self.by_model.get("") or (_list_price(model) if model else None) or ASSUMED
