"""Whether the optional libraries behind a kind of model are installed, without the cost of importing them."""

from workings.extras import require_modules

_MODULES = {
    "local": ("xllamacpp", "huggingface_hub", "gguf", "filelock", "tqdm"),
    "hosted": ("pydantic_ai", "openai", "anthropic", "google.genai"),
    "bedrock": ("boto3", "pydantic_ai"),
}


def require_extra(extra: str) -> None:
    require_modules(extra, "This model", *_MODULES[extra])
