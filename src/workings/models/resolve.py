"""From the name that a user gives to a model."""

from pathlib import Path

from workings.errors import ConfigError
from workings.models.protocol import Model
from workings.models.scripted import load_script
from workings.settings import Settings, load_settings


def resolve_model(model: str | Model | None = None, settings: Settings | None = None) -> Model:
    """The model of that name, the given object, or by default the one in the settings.

    This blocks while a local model is first downloaded, with progress on stderr.
    """
    settings = settings or load_settings()
    model = settings.model if model is None else model
    if not isinstance(model, str):
        return model
    provider, _, name = model.partition(":")
    if provider == "scripted":
        return load_script(Path(name))
    if provider == "local":
        from workings.models.local.model import LocalModel
        from workings.models.local.weights import find_weights

        return LocalModel(find_weights(name, settings.cache), settings)
    raise ConfigError(f"Unknown model {model!r}.")
