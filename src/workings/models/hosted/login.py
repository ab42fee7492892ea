"""A cloud's credentials that, unlike a key, are kept and renewed by its own library."""

from typing import Any, Protocol

from workings.models.hosted.endpoint import Endpoint


class Login(Protocol):
    handle: Any
    """What the SDK is given."""

    def renew(self) -> tuple[str, ...]:
        """Makes it fit for a request, which may block. Gives the secrets that a server could then quote."""


def log_in(endpoint: Endpoint) -> Login | None:
    if endpoint.provider == "bedrock":
        from workings.models.hosted.aws import AwsLogin

        return AwsLogin(endpoint)
    if endpoint.login:
        from workings.models.hosted.google_login import GoogleLogin

        return GoogleLogin()
    return None
