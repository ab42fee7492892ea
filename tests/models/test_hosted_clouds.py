"""Azure, Bedrock and Vertex, through their real SDKs, against loopback servers."""

import asyncio
import base64
import functools
import json
import socket
import sys

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from support.model_servers import LoopbackServer, ModelServer, QuietHandler, Refusal, Turn

from workings.errors import ConfigError, ModelError
from workings.models import Image, Message, Request, ToolSpec, check_models, resolve_model
from workings.models.hosted import aws, failures
from workings.models.resolve import parse_model
from workings.settings import load_settings
from workings.trace.redaction import current_redactor

pytestmark = [
    pytest.mark.filterwarnings("error::UserWarning", "ignore:Sampling parameters"),
    pytest.mark.filterwarnings("ignore:.*deprecated by its provider"),  # that depends on today's date
]

SECRET = "dummy-secret-of-a-cloud"
CLAUDE = "bedrock:us.anthropic.claude-sonnet-4-5-20250929-v1:0"
AZURE, AWS = {"AZURE_OPENAI_ENDPOINT": "{url}"}, {"AWS_REGION": "us-east-1", "AWS_ENDPOINT_URL": "{url}"}
AWS_KEYS = {"AWS_ACCESS_KEY_ID": "dummy-id", "AWS_SECRET_ACCESS_KEY": "dummy-signing-key"}
GOOGLE = {"GOOGLE_VERTEX_BASE_URL": "{url}", "GOOGLE_CLOUD_LOCATION": "europe-west4"}
ACCOUNT = GOOGLE | {"GOOGLE_APPLICATION_CREDENTIALS": "{account}", "GOOGLE_API_KEY": "private"}
IN_PROJECT = "projects/dummy-project/locations/europe-west4/publishers"
# The model, its variables, the start of the path that it is sent to, and the header that has the secret.
SETUPS = {
    "azure": (
        "azure:gpt-4o",
        AZURE | {"AZURE_OPENAI_API_KEY": SECRET},
        "/openai/v1/chat/completions",
        "api-key",
    ),
    "azure-dated": (
        "azure:gpt-4o",
        AZURE | {"AZURE_OPENAI_AD_TOKEN": SECRET, "OPENAI_API_VERSION": "2024-10-21"},
        "/openai/deployments/gpt-4o/chat/completions?api-version=2024-10-21",
        "authorization",
    ),
    "bedrock": (
        CLAUDE,
        AWS | AWS_KEYS | {"AWS_SESSION_TOKEN": SECRET},
        "/model/us.anth",
        "x-amz-security-token",
    ),
    "bedrock-key": (CLAUDE, AWS | {"AWS_BEARER_TOKEN_BEDROCK": SECRET}, "/model/us.anth", "authorization"),
    "vertex": ("vertex:gemini-2.5-flash", ACCOUNT, f"/v1beta1/{IN_PROJECT}/google/models/", "authorization"),
    "vertex-key": (
        "vertex:gemini-2.5-flash",
        GOOGLE | {"GOOGLE_API_KEY": SECRET},
        "/v1beta1/publishers/google/models/gemini-2.5-flash:",
        "x-goog-api-key",
    ),
    "vertex-claude": (
        "vertex:claude-sonnet-4-5@20250929",
        ACCOUNT,
        f"/v1/{IN_PROJECT}/anthropic/",
        "authorization",
    ),
}
PYTHON = ToolSpec("python", "Run code.", {"type": "object", "properties": {"code": {"type": "string"}}})
OPENING = [Message("system", "Be exact."), Message("user", "What is 6 times 7?")]
ASK = Request(OPENING, [PYTHON], max_tokens=2000, temperature=0, seed=1)
CODE = '{"code": "print(6 * 7)"}'
every_setup = pytest.mark.parametrize("setup", SETUPS)


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """Nobody's own files are read, and any other host is stopped before it is even looked up."""
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG", "CLOUDSDK_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    strays, look_up, connect = [], socket.getaddrinfo, socket.socket.connect

    def allow(host):
        if host not in ("127.0.0.1", b"127.0.0.1"):
            strays.append(host)
            raise OSError("Only loopback is allowed.")

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *a, **k: allow(host) or look_up(host, *a, **k))
    monkeypatch.setattr(socket.socket, "connect", lambda self, to: allow(to[0]) or connect(self, to))
    yield
    assert not strays


class _Tokens(QuietHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        owner = self.server.owner
        owner.asked += 1
        self.start(400 if "error" in owner.reply else 200, {"content-type": "application/json"})
        self.wfile.write(json.dumps(owner.reply).encode())


@functools.cache
def private_key():
    form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return rsa.generate_private_key(65537, 2048).private_bytes(*form).decode()


@pytest.fixture
def tokens(tmp_path):
    with LoopbackServer(_Tokens) as tokens:
        tokens.asked, tokens.reply = 0, {"access_token": SECRET, "expires_in": 3600}
        account = {
            "type": "service_account",
            "project_id": "dummy-project",
            "client_email": "a@example.invalid",
        }
        tokens.account = tmp_path / "account.json"
        tokens.account.write_text(
            json.dumps(account | {"private_key": private_key(), "token_uri": tokens.url})
        )
        yield tokens


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def set_up(server, tokens, monkeypatch):
    def set_up(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value.format(url=server.url, account=tokens.account))

    return set_up


@pytest.fixture
def connect(set_up):
    return lambda setup, name=None: set_up(SETUPS[setup][1]) or resolve_model(name or SETUPS[setup][0])


@every_setup
async def test_calls_stream_and_their_results_go_back(setup, connect, set_up, server, tokens):
    set_up(
        dict.fromkeys(("OPENAI_API_KEY", "OPENAI_ORG_ID", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "private")
    )
    signature = base64.b64encode(b"signed by the provider").decode()
    server.will(Turn("Let me compute it.", [("python", CODE)] * 2, signature), Turn("It is 42."))
    model, deltas = connect(setup), []
    reply = await model.complete(ASK, deltas.append)
    assert (reply.text, reply.finish_reason) == ("Let me compute it.", "tool_calls")
    assert [call.arguments for call in reply.tool_calls] == [json.loads(CODE)] * 2
    assert len([delta for delta in deltas if delta.tool_name is None]) > 1
    assert "".join(d.text for d in deltas if d.tool_call_id == reply.tool_calls[0].id) == CODE
    assert (reply.usage.input_tokens, reply.usage.cache_read_tokens, reply.usage.output_tokens) == (
        1000,
        400,
        50,
    )
    assert 0 < reply.cost < 0.01
    assert (model.info.provider, model.info.hosted) == (setup.partition("-")[0], True)
    (request,), (_, _, path, header) = server.requests, SETUPS[setup]
    assert request.path.startswith(path)
    assert [name for name, value in request.headers.items() if SECRET in value] == [header]
    assert "private" not in str(request)

    picture = Image(b"\x89PNG pretend pixels!")
    results = [Message("tool", "it gave 42", (picture,), tool_call_id=call.id) for call in reply.tool_calls]
    assert (
        await model.complete(Request([*OPENING, reply.as_message(), *results], [PYTHON]))
    ).text == "It is 42."
    sent = json.dumps(server.requests[-1].body)
    assert sent.count("it gave 42") == 2 and base64.b64encode(picture.data).decode() in sent
    assert setup.startswith("azure") or signature in sent
    assert tokens.asked == (setup in ("vertex", "vertex-claude"))


@every_setup
async def test_failures_are_explained_without_the_secret(setup, connect, server, monkeypatch):
    real = failures.seconds_to_wait
    monkeypatch.setattr(failures, "seconds_to_wait", lambda *given: real(*given) and 0)
    model, denied = connect(setup), Refusal(403 if "bedrock" in setup else 401, f"Not valid: {SECRET}")
    server.will(
        Refusal(429), Refusal(503), denied, Refusal(404), Turn("The total is 1234567890.", events_sent=4)
    )
    with pytest.raises(ModelError, match=r"refused the .*Not valid: \[key\]") as raised:
        await model.complete(ASK)
    assert SECRET not in str(raised.value) and len(server.requests) == 3
    for cause in ("no model named", "broke off"):
        with pytest.raises(ModelError, match=cause):
            await model.complete(ASK)


async def test_bedrock_signs_caches_and_can_be_cancelled(connect, server):
    server.will(Turn("Hi.", cache_writes=100))
    model = connect("bedrock")
    usage = (await model.complete(ASK)).usage
    assert (usage.input_tokens, usage.cache_write_tokens) == (1000, 100)
    assert "/us-east-1/bedrock/aws4_request" in server.requests[0].headers["authorization"]
    assert "cachePoint" in json.dumps(server.requests[0].body)
    server.will(Turn("A reply that never gets to its end. " * 20, events_sent=100, hang=True))
    task = asyncio.create_task(model.complete(ASK, lambda delta: task.cancel()))
    with pytest.raises(asyncio.CancelledError):
        await task
    assert await asyncio.to_thread(server.client_left.wait, 30)


async def test_an_aws_profile_gives_the_region_and_the_keys(set_up, server, tmp_path):
    keys = f"aws_access_key_id = dummy-id\naws_secret_access_key = dummy-key\naws_session_token = {SECRET}"
    (tmp_path / "AWS_CONFIG_FILE").write_text(f"[profile work]\nregion = eu-west-3\n{keys}\n")
    set_up({"AWS_PROFILE": "work", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "{url}"})
    server.will(Refusal(403, f"The canonical string has {SECRET}", code="InvalidSignatureException"))
    with pytest.raises(ModelError, match=r"refused the AWS credentials.*has \[key\]"):
        await resolve_model("bedrock:amazon.nova-pro-v1:0").complete(ASK)
    assert "/eu-west-3/bedrock/" in server.requests[0].headers["authorization"]


async def test_an_azure_deployment_is_priced_as_the_model_that_answers(connect, server):
    server.will(Turn("Hi.", model="gpt-4o-2024-08-06"), Turn("Hi."))
    model = connect("azure", "azure:production")
    assert (await model.complete(ASK)).cost == pytest.approx((600 * 2.5 + 400 * 1.25 + 50 * 10) / 1e6)
    assert (await model.complete(ASK)).cost is None


async def test_a_model_that_needs_responses_gets_it_on_azure(connect, server):
    server.will(Turn(calls=[("python", CODE)]))
    assert (await connect("azure", "azure:gpt-5-pro").complete(ASK)).tool_calls
    assert (server.requests[0].path, server.requests[0].body["store"]) == ("/openai/v1/responses", False)


async def test_a_google_account_that_is_refused_a_token(connect, server, tokens):
    tokens.reply = {"error": "invalid_grant", "error_description": "The account is gone."}
    with pytest.raises(ModelError, match=r"Cannot sign in with the Google credentials.*account is gone"):
        await connect("vertex").complete(ASK)
    assert not server.requests


@pytest.mark.parametrize(
    ("model", "variables", "message"),
    [
        ("azure:", {}, "azure:DEPLOYMENT"),
        ("azure:m", {}, "needs AZURE_OPENAI_ENDPOINT"),
        ("azure:m", {"AZURE_OPENAI_ENDPOINT": "https://a.invalid"}, "Set AZURE_OPENAI_API_KEY"),
        ("bedrock:m", AWS_KEYS, "Set AWS_REGION"),
        ("bedrock:m", AWS, "needs credentials. Set AWS_ACCESS_KEY_ID"),
        ("bedrock:m", AWS | {"AWS_PROFILE": "gone"}, r"profile \(gone\)"),
        ("bedrock:m", AWS | {"AWS_ACCESS_KEY_ID": "dummy-id"}, "AWS_SECRET_ACCESS_KEY"),
        ("bedrock:m", AWS | {"AWS_ENDPOINT_URL": f"http://me:{SECRET}@127.0.0.1:9"}, "no password"),
        ("vertex:m", {"GOOGLE_CLOUD_PROJECT": "p"}, "needs credentials.*GOOGLE_API_KEY"),
        ("vertex:claude-x", {"GOOGLE_API_KEY": SECRET}, "Set GOOGLE_APPLICATION_CREDENTIALS, or"),
        ("vertex:m", {"GOOGLE_APPLICATION_CREDENTIALS": SECRET}, "must name a JSON file"),
        ("vertex:m", {"GCE_METADATA_HOST": "127.0.0.1:9"}, "Set GOOGLE_CLOUD_PROJECT"),
        ("vertex:m", ACCOUNT | {"GOOGLE_CLOUD_LOCATION": "a.invalid/"}, "must be a location"),
    ],
)
def test_what_is_missing_is_named(model, variables, message, set_up):
    set_up(variables)
    with pytest.raises(ConfigError, match=message) as raised:
        resolve_model(model)
    assert SECRET not in str(raised.value)


def test_an_instances_role_is_not_looked_for_unless_asked(monkeypatch):
    """Only the list of sources is read, and none of them is tried."""
    for value, has_role in (("true", False), ("", False), ("false", True)):
        with monkeypatch.context() as patch:
            patch.setenv("AWS_EC2_METADATA_DISABLED", value)
            sources = aws._session().get_component("credential_provider").providers
        assert ("iam-role" in [source.METHOD for source in sources]) == has_role


@pytest.mark.parametrize(
    ("model", "variables", "url"),
    [
        (
            "azure:m",
            {"AZURE_OPENAI_ENDPOINT": "https://openai.invalid/openai/"},
            "https://openai.invalid/openai/v1",
        ),
        (
            "azure:m",
            {"AZURE_OPENAI_ENDPOINT": "https://a.invalid/v1", "OPENAI_API_VERSION": "1"},
            "https://a.invalid/v1",
        ),
        ("bedrock:m", {"AWS_DEFAULT_REGION": "eu-west-3"}, "https://bedrock-runtime.eu-west-3.amazonaws.com"),
        ("vertex:m", {}, "https://aiplatform.googleapis.com"),
        ("vertex:m", {"GOOGLE_CLOUD_LOCATION": "eu"}, "https://aiplatform.eu.rep.googleapis.com"),
        ("vertex:m", {"GOOGLE_CLOUD_LOCATION": "us-east5"}, "https://us-east5-aiplatform.googleapis.com"),
    ],
)
def test_addresses(model, variables, url, set_up):
    set_up(variables | {"AZURE_OPENAI_API_KEY": SECRET, "GOOGLE_APPLICATION_CREDENTIALS": "{account}"})
    assert parse_model(model, load_settings())[2].url == url
    assert check_models(load_settings(model=model))[0].ready


@pytest.mark.parametrize("cloud", ["azure", "bedrock", "vertex"])
def test_local_only_refuses_a_cloud_however_it_is_set_up(cloud, set_up):
    for variables in ({}, SETUPS[cloud][1]):
        set_up(variables)
        with pytest.raises(ConfigError, match="--local-only"):
            resolve_model(SETUPS[cloud][0], load_settings(local_only=True))


def test_bedrock_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    with pytest.raises(ConfigError, match=r"workings\[bedrock\]"):
        resolve_model(CLAUDE)


@pytest.mark.parametrize("setup", ["azure", "azure-dated", "bedrock", "bedrock-key", "vertex-key"])
def test_a_clouds_secret_is_redacted_from_traces(setup, set_up):
    set_up(SETUPS[setup][1])
    assert current_redactor().redact(f"It is {SECRET}.") == "It is [REDACTED:secret]."
