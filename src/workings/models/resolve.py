"""From the name that a user gives to a model."""

from pathlib import Path

from workings.errors import ConfigError
from workings.models.extras import require_extra
from workings.models.hosted.clouds import CLOUDS, cloud_endpoint
from workings.models.hosted.endpoint import Endpoint, parse_endpoint
from workings.models.protocol import Model
from workings.models.scripted import load_script
from workings.settings import Settings, load_settings

_FORMS = (
    "local, local:OWNER/REPO, local:PATH, openai:NAME, anthropic:NAME, gemini:NAME, ollama:NAME, "
    "azure:DEPLOYMENT, bedrock:MODEL_ID, vertex:MODEL, or NAME@URL for an OpenAI-compatible server"
)


class UnknownModelError(ConfigError):
    """A name in none of the forms."""


def resolve_model(model: str | Model | None = None, settings: Settings | None = None) -> Model:
    """The model of that name, the given object, or by default the one in the settings.

    This blocks while a local model is loaded and, the first time, downloaded, with progress on stderr.
    """
    settings = settings or load_settings()
    model = settings.model if model is None else model
    if not isinstance(model, str):
        if not isinstance(model, Model):
            raise ConfigError(f"A model is a name, or an object with `info` and `complete`, not {model!r}.")
        _refuse_if_hosted(model.info.name, model.info.hosted, settings)
        return model
    kind, name, endpoint = parse_model(model, settings)
    if endpoint:
        from workings.models.hosted.model import HostedModel

        return HostedModel(endpoint, settings)
    if kind == "scripted":
        return load_script(Path(name).expanduser())
    from workings.models.local.model import LocalModel
    from workings.models.local.weights import find_weights

    return LocalModel(find_weights(name, settings.cache), settings)


def parse_model(model: str, settings: Settings) -> tuple[str, str, Endpoint | None]:
    """The prefix, the rest, and the endpoint if it has one. Makes every check that costs nothing."""
    for setting in ("model_context_tokens", "model_threads"):
        if (value := getattr(settings, setting)) is not None and value < 1:
            raise ConfigError(f"{setting} must be 1 or more, not {value}.")
    kind, _, name = model.strip().partition(":")
    if kind == "scripted":
        if not name:
            raise ConfigError("Say which script to play: scripted:FILE.json.")
        return kind, name, None
    if kind == "local":
        require_extra("local")
        return kind, name, None
    endpoint = parse_endpoint(model.strip())
    if endpoint is None and kind in CLOUDS:
        _refuse_if_hosted(model.strip(), True, settings)  # before any of its configuration is read
        endpoint = cloud_endpoint(kind, name)
    if endpoint is None:
        raise UnknownModelError(f"Unknown model {model!r}. Use {_FORMS}.")
    _refuse_if_hosted(f"{endpoint.name} at {endpoint.host}", endpoint.hosted, settings)
    require_extra("hosted")
    endpoint.check_key()
    return kind, name, endpoint


def _refuse_if_hosted(name: str, hosted: bool, settings: Settings) -> None:
    if hosted and settings.local_only:
        raise ConfigError(
            f"{name} is a hosted model, and --local-only (local_only) is set. "
            "Use local, or NAME@URL with a loopback address."
        )
