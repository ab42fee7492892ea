import subprocess
import sys

import pytest

from workings.errors import ConfigError
from workings.models import ModelInfo, ScriptedModel, check_models, resolve_model
from workings.models.hosted.endpoint import parse_endpoint
from workings.settings import load_settings


@pytest.mark.parametrize(
    ("model", "name", "url", "hosted"),
    [
        ("llama3:8b@http://localhost:11434", "llama3:8b", "http://localhost:11434/v1", False),
        ("org/m@http://[::1]:8000/v1/chat/completions", "org/m", "http://[::1]:8000/v1", False),
        ("openai:m@http://127.0.0.1:8000/v1/", "m", "http://127.0.0.1:8000/v1", False),
        ("@cf/m@https://models.example/api", "@cf/m", "https://models.example/api", True),
        ("m@http://localhost.example", "m", "http://localhost.example/v1", True),
        ("m@http://192.0.2.1:8000", "m", "http://192.0.2.1:8000/v1", True),
        ("ollama:qwen3:8b", "qwen3:8b", "http://127.0.0.1:11434/v1", False),
        ("ollama:big:120b-cloud", "big:120b-cloud", "http://127.0.0.1:11434/v1", True),
    ],
)
def test_served_names(model, name, url, hosted):
    endpoint = parse_endpoint(model)
    assert (endpoint.name, endpoint.url, endpoint.hosted, endpoint.key) == (name, url, hosted, "")


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("gpu.example:1", "http://gpu.example:1"),
        ("https://o.example",) * 2,
    ],
)
def test_ollama_host(host, url, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert parse_endpoint("ollama:m").url == f"{url}/v1"


def test_openai_itself_is_spoken_to_in_responses(monkeypatch):
    assert parse_endpoint("openai:m").format == "chat"
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert parse_endpoint("openai:m").format == "responses"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gpt-5", "Unknown model 'gpt-5'. Use .*openai:NAME"),
        ("", "Unknown model"),
        ("anthropic:", "anthropic:NAME"),
        ("scripted", "scripted:FILE"),
        ("http://localhost:8000", "NAME@URL"),
        ("m@http://localhost:port", "must look like"),
        ("m@https://me:hunter2@models.example", "no password"),
        (42, "`info` and `complete`"),
    ],
)
def test_bad_names(model, message):
    with pytest.raises(ConfigError, match=message) as raised:
        resolve_model(model)
    assert "hunter2" not in str(raised.value)


def test_a_context_of_nothing_is_refused():
    with pytest.raises(ConfigError, match="model_context_tokens must be 1 or more"):
        resolve_model("local", load_settings(model_context_tokens=0))


@pytest.mark.parametrize(
    ("model", "url_variable", "key_variable"),
    [
        ("openai:m", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
        ("anthropic:m", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
        ("google:m", "GOOGLE_GEMINI_BASE_URL", "GEMINI_API_KEY"),
    ],
)
def test_a_missing_or_garbled_key_is_named(model, url_variable, key_variable, monkeypatch):
    monkeypatch.delenv(url_variable)
    monkeypatch.delenv(key_variable)
    with pytest.raises(ConfigError, match=f"Set {key_variable}"):
        resolve_model(model)
    monkeypatch.setenv(key_variable, "“pasted”")
    with pytest.raises(ConfigError, match=f"{key_variable} has a character"):
        resolve_model(model)


def test_local_only_refuses_every_hosted_model():
    own = ScriptedModel([])
    own.info = ModelInfo("mine", hosted=True)
    assert resolve_model(own) is own
    for model in ("openai:m", "anthropic:m", "gemini:m", "m@https://models.example", own):
        with pytest.raises(ConfigError, match="--local-only"):
            resolve_model(model, load_settings(local_only=True))


@pytest.mark.parametrize(
    ("model", "module", "extra"), [(None, "xllamacpp", "local"), ("openai:m", "pydantic_ai", "hosted")]
)
def test_a_missing_extra_is_named_and_a_key_alone_selects_nothing(model, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=rf"workings\[{extra}\]"):
        resolve_model(model)


def test_readiness_of_hosted_models(monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    rows = {row.model: row for row in check_models(load_settings(model="nonsense"))}
    assert rows["nonsense"].selected and not rows["nonsense"].ready
    assert rows["openai:NAME"].ready and "dummy-key" not in str(rows)
    assert not rows["anthropic:NAME"].ready and "ANTHROPIC_API_KEY" in rows["anthropic:NAME"].detail


def test_importing_and_checking_loads_no_heavy_library():
    program = (
        "import sys, workings.models as m, workings.settings as s; m.check_models(s.load_settings());"
        "print({'pydantic_ai', 'openai', 'xllamacpp', 'huggingface_hub', 'numpy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
