"""Which models could be used here now. It loads nothing and uses no network, so no key is tried."""

from dataclasses import dataclass
from pathlib import Path

from workings.errors import ConfigError
from workings.models.local.weights import cached_weights
from workings.models.resolve import parse_model
from workings.models.scripted import load_script
from workings.settings import Settings

_USUAL = ("local", "openai:NAME", "anthropic:NAME", "gemini:NAME")


@dataclass(frozen=True)
class Readiness:
    model: str
    ready: bool
    detail: str
    """What was found or, if it is not ready, what is needed."""
    selected: bool = False
    """It is the model in the settings."""


def check_models(settings: Settings) -> list[Readiness]:
    """The model in the settings, and then each of the usual kinds."""
    rows = []
    for model in dict.fromkeys((settings.model, *_USUAL)):
        try:
            ready, detail = _check(model, settings)
        except ConfigError as error:
            ready, detail = False, str(error)
        rows.append(Readiness(model, ready, detail, selected=model == settings.model))
    return rows


def _check(model: str, settings: Settings) -> tuple[bool, str]:
    kind, name, endpoint = parse_model(model, settings)
    if endpoint:
        key = f"the key in {endpoint.key_variable}" if endpoint.key else endpoint.login or "no key"
        return True, f"Would use {endpoint.host} with {key}. Not tried."
    if kind == "scripted":
        return True, load_script(Path(name).expanduser()).info.notice
    weights = cached_weights(name, settings.cache)
    if weights is None:
        return False, f"Will be downloaded on first use, into {settings.cache / 'models'}."
    return True, f"{weights.path.name} is on disk. {weights.fallback_reason}".strip()
