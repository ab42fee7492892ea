import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=50, deadline=None, database=None)
settings.load_profile("seeded")

PROVIDER_PREFIXES = (
    "AWS_",
    "DOCKER_",
    "CONTAINER_",
    "RAY_",
    "OPENAI_",
    "ANTHROPIC_",
    "GEMINI_",
    "GOOGLE_",
    "AZURE_",
    "OLLAMA_",
    "OTEL_",
    "WORKINGS_",
)
CLOSED_PORT = "http://127.0.0.1:9"
NEED_SERVERS = (
    "tests/server/",
    "tests/pages/",
    "tests/integrations/",
    "tests/models/test_hosted",
    "tests/tools/test_mcp",
    "tests/tools/test_openapi",
    "tests/evals/test_responses",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.nodeid.startswith(NEED_SERVERS):
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def private_environment(monkeypatch, tmp_path_factory):
    """No test sees the developer's data, settings or provider keys."""
    for name in os.environ:
        if name.startswith(PROVIDER_PREFIXES) and name != "WORKINGS_CACHE":
            monkeypatch.delenv(name)
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"):
        monkeypatch.setenv(name, "dummy-key-for-tests")
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, CLOSED_PORT)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path_factory.getbasetemp()}/no-engine.sock")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("WORKINGS_HOME", str(tmp_path_factory.mktemp("home")))
