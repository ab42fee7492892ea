"""What a request cost at list prices, from the table that genai-prices ships. Nothing is looked up online."""

import functools
from typing import Any

from workings.records import Usage

_PRICE_LISTS = {
    "vertex": "google",
    "gemini": "google",
    "gcp": "google",
    "vertex_ai": "google",
    "google_genai": "google",
    "bedrock": "aws",
}


def list_price(
    usage: Usage, model: object, provider: object = None, *, url: str | None = None
) -> float | None:
    """US dollars, or None if the price is unknown or nothing was counted. A `url` names the provider."""
    if not (model and (usage.input_tokens or usage.output_tokens)):
        return None
    name = str(provider or "").lower().partition(".")[0]  # as in `aws.bedrock` and `openai.chat`
    price_list = None if url else _PRICE_LISTS.get(name, name) or None
    if (found := _listed(str(model)[:200], price_list, url)) is None:
        return None
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    try:
        return float(found.model.calc_price(tokens, found.provider).total_price)
    except ValueError:  # more cached tokens than tokens
        return None


@functools.lru_cache(maxsize=256)
def _listed(model: str, provider: str | None, url: str | None) -> Any:
    import genai_prices

    place: dict[str, Any] = {"provider_api_url": url} if url else {"provider_id": provider}
    try:
        return genai_prices.calc_price(genai_prices.Usage(), model, **place)
    except (LookupError, ValueError):
        return None
