"""What a request cost at list prices, from the table that genai-prices ships. Nothing is looked up online."""

import genai_prices

from workings.models.hosted.endpoint import Endpoint
from workings.records import Usage

_PRICE_LISTS = {"gemini": "google", "vertex": "google", "bedrock": "aws"}


def cost_of(usage: Usage, endpoint: Endpoint) -> float | None:
    """US dollars, or None if the price is unknown or the server reported no usage."""
    if usage == Usage():
        return None
    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        if endpoint.served:
            price = genai_prices.calc_price(tokens, endpoint.name, provider_api_url=endpoint.url)
        else:
            price = genai_prices.calc_price(
                tokens, endpoint.name, provider_id=_PRICE_LISTS.get(endpoint.provider, endpoint.provider)
            )
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
