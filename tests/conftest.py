import os
import signal
import sys

import pytest
from hypothesis import settings
from support import ci_share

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
    "GCE_",
    "CLOUDSDK_",
    "AZURE_",
    "LANGCHAIN_",
    "LANGSMITH_",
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


# These run on SQLite, and again on PostgreSQL and S3, apart from those marked `sqlite_only`.
ON_BOTH_STORES = (
    "tests/store/test_blobs.py",
    "tests/store/test_database.py",
    "tests/store/test_first_migration.py",
    "tests/store/test_listing.py",
    "tests/store/test_portable.py",
    "tests/trace/test_deletion.py",
    "tests/trace/test_recorder.py",
    "tests/trace/test_search.py",
    "tests/trace/test_sql.py",
)


def pytest_addoption(parser):
    parser.addoption(
        "--store",
        choices=("sqlite", "postgres"),
        default="sqlite",
        help="postgres runs any test on PostgreSQL and S3",
    )
    parser.addoption(
        "--ci-share", action="store_true", help="of the exhaustive tests, only this commit's share"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "sqlite_only: is about the embedded store, or uses no store")
    config.addinivalue_line("markers", "hostile: attacks the sandbox, so .ci/run runs it on every back end")
    config.addinivalue_line("markers", "only_on(*backends): is about how these back ends are built")
    for name in ("benchmark", "vcr"):
        config.addinivalue_line("markers", f"{name}: LangChain's suite has it; its plugin is left out")
    # A shell's background job ignores Ctrl-C, and would pass that on to the programs that tests interrupt.
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_ignore_collect(collection_path, config):
    """The quick run selects none of these, and importing their SDKs takes long."""
    path = os.path.relpath(collection_path, config.rootpath)
    return (config.option.markexpr.startswith("not slow and") and path.startswith(NEED_SERVERS)) or None


def pytest_generate_tests(metafunc):
    test = metafunc.definition
    if test.nodeid.startswith(ON_BOTH_STORES) and not test.get_closest_marker("sqlite_only"):
        kinds = ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)]
        metafunc.parametrize("store_kind", kinds, indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("ci_share"):
        keep_ci_share(config, items)
    for item in items:
        if item.nodeid.startswith(NEED_SERVERS):
            item.add_marker(pytest.mark.slow)
        item.add_marker(pytest.mark.xdist_group(costly_part(item) or item.nodeid.partition("::")[0]))
    # First, so that no worker is left alone with one at the end.
    items.sort(key=lambda item: costly_part(item) or "~")


def keep_ci_share(config, items):
    candidates = {
        item: ci_share.Candidate(item.nodeid.partition("::")[0], item.name, *marker.args)
        for item in items
        if (marker := item.get_closest_marker("exhaustive"))
    }
    chosen = ci_share.choose(candidates.values(), *ci_share.recent_changes(config.rootpath))
    left_out = {item for item, candidate in candidates.items() if candidate not in chosen}
    config.hook.pytest_deselected(items=list(left_out))
    items[:] = [item for item in items if item not in left_out]


def costly_part(item):
    """The tests that need it go to one worker, so that it is set up once."""
    given = getattr(item, "callspec", None) and item.callspec.params
    backend, store = ((given or {}).get(name) for name in ("backend", "store_kind"))
    needs = {
        "a micro-VM": backend == "microvm" or "microvm" in item.fixturenames,
        "a Ray cluster": item.nodeid.startswith("tests/cluster/"),
        "the local model": item.name.startswith(("test_a_real_local_model", "test_a_real_model")),
        "containers": backend in ("runc", "gvisor") or "containers" in item.fixturenames,
        "PostgreSQL and S3": store == "postgres" or {"postgres", "s3"} & set(item.fixturenames),
    }
    return next((part for part, is_needed in needs.items() if is_needed), None)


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
    monkeypatch.setenv("XDG_STATE_HOME", os.environ["WORKINGS_HOME"] + "-state")
    yield
    leave_postgres()


def leave_postgres():
    """A writer's thread would go on reconnecting, and libpq crashes if the environment grows meanwhile."""
    if "workings.store.postgres" in sys.modules:
        from workings.store import opening

        for each in list(opening._open.values()):
            if each.dialect == "postgresql":
                each.presence.leave()


@pytest.fixture(scope="session")
def postgres():
    from support.postgres import postgres_server

    with postgres_server() as server:
        yield server


@pytest.fixture(scope="session")
def s3():
    from support.s3 import s3_server

    with s3_server() as server:
        yield server


@pytest.fixture(scope="session")
def migrated_database(postgres, tmp_path_factory):
    """Copying it is quicker than migrating for each test."""
    from workings.store.opening import open_database

    url = postgres.new_database()
    open_database(tmp_path_factory.mktemp("template") / "store", url).close()
    return url.rpartition("/")[2]


@pytest.fixture
def database_url(postgres, migrated_database, monkeypatch):
    # The server has only just started, and would give every dead writer time to come back.
    monkeypatch.setattr("workings.store.postgres.presence.GRACE_SECONDS", 0)
    url = postgres.new_database(f"TEMPLATE {migrated_database}")
    yield url
    leave_postgres()
    postgres.run(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


@pytest.fixture
def blob_url(s3, private_environment, monkeypatch):
    for name, value in s3.variables.items():
        monkeypatch.setenv(name, value)
    return s3.new_url()


@pytest.fixture
def on_servers(database_url, blob_url, monkeypatch):
    monkeypatch.setenv("WORKINGS_DATABASE_URL", database_url)
    monkeypatch.setenv("WORKINGS_BLOB_URL", blob_url)


@pytest.fixture(autouse=True)
def store_kind(request, private_environment):
    chosen = "sqlite" if request.node.get_closest_marker("sqlite_only") else request.config.getoption("store")
    kind = getattr(request, "param", chosen)
    if kind == "postgres":
        request.getfixturevalue("on_servers")
    return kind


@pytest.fixture(scope="session")
def containers(tmp_path_factory):
    from support.containers import prepared_containers

    own = tmp_path_factory.getbasetemp()
    with prepared_containers(own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) as variables:
        yield variables


@pytest.fixture(scope="session")
def microvm():
    from support.microvm import prepared_microvm

    with prepared_microvm() as variables:
        yield variables


@pytest.fixture
def backend(request, private_environment, monkeypatch):
    """Prepares the one that a parameter names: namespaces, landlock, runc, gvisor or microvm."""
    variables = {}
    if runtime := {"runc": "runc", "gvisor": "runsc"}.get(request.param):
        variables = request.getfixturevalue("containers") | {"WORKINGS_CONTAINER_RUNTIME": runtime}
    elif request.param == "microvm":
        variables = request.getfixturevalue("microvm")
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return request.param


@pytest.fixture
def isolation(backend):
    return "container" if backend in ("runc", "gvisor") else backend
