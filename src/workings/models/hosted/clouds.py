"""Where Azure, Bedrock and Vertex serve a model, going by each one's own variables. Nothing here uses the network."""

import json
import os
import re
from pathlib import Path

from workings.errors import ConfigError
from workings.models.extras import require_extra
from workings.models.hosted.endpoint import Endpoint, checked_url

CLOUDS = {"azure": "DEPLOYMENT", "bedrock": "MODEL_ID", "vertex": "MODEL"}
AZURE_TOKEN = "AZURE_OPENAI_AD_TOKEN"


def cloud_endpoint(cloud: str, name: str) -> Endpoint:
    if not name:
        raise ConfigError(f"Say which model to use: {cloud}:{CLOUDS[cloud]}.")
    return {"azure": _azure, "bedrock": _bedrock, "vertex": _vertex}[cloud](name)


def _azure(name: str) -> Endpoint:
    if not (address := _variable("AZURE_OPENAI_ENDPOINT")):
        raise ConfigError(f"azure:{name} needs AZURE_OPENAI_ENDPOINT, such as https://NAME.openai.azure.com.")
    url = checked_url(address, "AZURE_OPENAI_ENDPOINT").removesuffix("/chat/completions")
    # Without a version it is the v1 API, which takes none.
    version = "" if url.endswith("/v1") else _variable("OPENAI_API_VERSION")
    if not url.endswith("/v1"):
        url = re.sub(r"(?<!/)/openai(?:/.*)?$", "", url) + ("/openai" if version else "/openai/v1")
    variable = AZURE_TOKEN if _variable(AZURE_TOKEN) else "AZURE_OPENAI_API_KEY"
    return Endpoint("azure", name, "chat", url, variable, _variable(variable), api_version=version)


def _bedrock(name: str) -> Endpoint:
    require_extra("bedrock")
    from workings.models.hosted.aws import region_and_url

    region, url = region_and_url()
    url, variable = checked_url(url, "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"), "AWS_BEARER_TOKEN_BEDROCK"
    key = _variable(variable)
    login = "" if key else "the AWS credentials"
    return Endpoint("bedrock", name, "bedrock", url, variable, key, region=region, login=login)


def _vertex(name: str) -> Endpoint:
    is_claude = name.startswith("claude")
    project, key = _variable("GOOGLE_CLOUD_PROJECT"), "" if is_claude else _variable("GOOGLE_API_KEY")
    file = google_credentials_file()
    # A key that is there for Gemini's own API must not take the place of the user's project.
    uses_key = key and not (
        _variable("GOOGLE_APPLICATION_CREDENTIALS") or (project and (file or on_google()))
    )
    if uses_key:
        project, region, login = "", "global", ""
    elif file or on_google():
        key, region, login = "", _variable("GOOGLE_CLOUD_LOCATION") or "global", "the Google credentials"
        named = _project_in(file) if file else ""
        if not (project := project or named):
            raise ConfigError(f"vertex:{name} needs a project. Set GOOGLE_CLOUD_PROJECT.")
    else:
        raise ConfigError(
            f"vertex:{name} needs credentials. Set GOOGLE_APPLICATION_CREDENTIALS"
            f"{'' if is_claude else ' or GOOGLE_API_KEY'}, or run `gcloud auth application-default login`. "
            "For a Google Cloud machine's own account, set GCE_METADATA_HOST."
        )
    if not re.fullmatch(r"[a-z0-9-]+", region):  # it is part of the host's name
        raise ConfigError("GOOGLE_CLOUD_LOCATION must be a location, such as global or us-central1.")
    hosts = {"global": "aiplatform", "us": "aiplatform.us.rep", "eu": "aiplatform.eu.rep"}
    usual = f"https://{hosts.get(region, f'{region}-aiplatform')}.googleapis.com"
    url = checked_url(_variable("GOOGLE_VERTEX_BASE_URL") or usual, "GOOGLE_VERTEX_BASE_URL")
    return Endpoint(
        "vertex",
        name,
        "anthropic" if is_claude else "gemini",
        url,
        "GOOGLE_API_KEY",
        key,
        region=region,
        project=project,
        login=login,
    )


def google_credentials_file() -> Path | None:
    """The named one, or gcloud's. Google's own search would go on to ask the metadata server."""
    if named := _variable("GOOGLE_APPLICATION_CREDENTIALS"):
        return Path(named)
    folder = Path(_variable("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud"))
    return file if os.path.isfile(file := folder / "application_default_credentials.json") else None


def on_google() -> bool:
    return bool(_variable("GCE_METADATA_HOST"))


def _project_in(file: Path) -> str:
    try:
        content = json.loads(file.read_bytes())
        return str(content.get("project_id") or content.get("quota_project_id") or "")
    except (OSError, ValueError, AttributeError):
        # Without the variable's value: some paste the key itself there.
        raise ConfigError(
            "Google's credentials cannot be read. GOOGLE_APPLICATION_CREDENTIALS must name a JSON file of them."
        ) from None


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip()
