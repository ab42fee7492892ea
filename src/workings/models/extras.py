"""Whether the optional libraries behind a kind of model are installed, without the cost of importing them."""

import importlib.util

from workings.errors import ConfigError

_MODULES = {
    "local": ("xllamacpp", "huggingface_hub", "gguf", "filelock", "tqdm"),
    "hosted": ("pydantic_ai", "openai", "anthropic", "google.genai"),
}


def require_extra(extra: str) -> None:
    for module in _MODULES[extra]:
        if not _installed(module):
            raise ConfigError(
                f"This model needs the {extra!r} extra ({module} is missing): pip install 'workings[{extra}]'"
            )


def _installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ModuleNotFoundError:  # the parent package is missing too
        return False
