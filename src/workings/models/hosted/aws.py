"""Bedrock's address, credentials and client, from botocore."""

import contextlib
import os
from collections.abc import Iterator
from typing import Any

import botocore
import botocore.session
from botocore.config import Config
from botocore.exceptions import BotoCoreError, NoRegionError

from workings.errors import ConfigError
from workings.models.hosted.endpoint import Endpoint

_SERVICE = "bedrock-runtime"
_CONNECTIONS = 100


def region_and_url() -> tuple[str, str]:
    with _explained():
        client = _client(
            _session(), os.environ.get("AWS_REGION") or None, signature_version=botocore.UNSIGNED
        )
    return client.meta.region_name, client.meta.endpoint_url


class AwsLogin:
    """One client serves every request: it is safe among threads, and renews its credentials."""

    def __init__(self, endpoint: Endpoint) -> None:
        with _explained():
            session = _session()
            self._credentials = None if endpoint.key else session.get_credentials()
            if not (endpoint.key or self._credentials):
                raise ConfigError(
                    f"bedrock:{endpoint.name} needs credentials. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, "
                    f"AWS_PROFILE or {endpoint.key_variable}. For an EC2 instance's own role, set "
                    "AWS_EC2_METADATA_DISABLED=false."
                )
            self.handle = _client(
                session,
                endpoint.region,
                signature_version="bearer" if endpoint.key else "v4",
                retries={"total_max_attempts": 1},
                connect_timeout=10,
                read_timeout=600,
                max_pool_connections=_CONNECTIONS,
                proxies={} if endpoint.is_loopback else None,
            )

    def renew(self) -> tuple[str, ...]:
        if self._credentials is None:
            return ()
        now = self._credentials.get_frozen_credentials()
        return tuple(filter(None, (now.access_key, now.secret_key, now.token)))


def _session() -> Any:
    session = botocore.session.Session()
    if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false":
        # Left to itself, it would ask the metadata address whenever nothing else is set.
        session.get_component("credential_provider").remove("iam-role")
    return session


def _client(session: Any, region: str | None, **options: Any) -> Any:
    # The mode `auto` also asks the metadata address.
    return session.create_client(_SERVICE, region, config=Config(defaults_mode="standard", **options))


@contextlib.contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except NoRegionError:
        raise ConfigError("Bedrock needs a region. Set AWS_REGION.") from None
    except BotoCoreError as error:
        raise ConfigError(f"AWS is not set up for Bedrock: {error}") from None
    except ValueError:  # it quotes the URL, which may hold a password
        raise ConfigError("Bedrock's address is not valid. Check AWS_REGION and AWS_ENDPOINT_URL*.") from None
