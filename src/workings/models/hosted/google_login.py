"""Google's credentials for Vertex, from google-auth."""

import threading
import warnings
from typing import Any

import google.auth
from google.auth import compute_engine
from google.auth.exceptions import GoogleAuthError
from google.auth.transport.requests import Request

from workings.errors import ConfigError
from workings.models.hosted.clouds import google_credentials_file

_SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]


class GoogleLogin:
    def __init__(self) -> None:
        self._renewing = threading.Lock()
        self.handle: Any
        if (file := google_credentials_file()) is None:  # then the user asked for the machine's own account
            self.handle = compute_engine.Credentials()  # type: ignore[no-untyped-call]
            return
        try:
            with warnings.catch_warnings():
                # It warns of files from strangers. This one is the user's own, as in its own search.
                warnings.simplefilter("ignore", DeprecationWarning)
                self.handle, _ = google.auth.load_credentials_from_file(str(file), _SCOPES)  # type: ignore[no-untyped-call]
        except (GoogleAuthError, ValueError):  # its words may quote the file
            raise ConfigError(f"{file.name} does not hold Google credentials that can be used.") from None

    def renew(self) -> tuple[str, ...]:
        with self._renewing:
            if not self.handle.valid:
                self.handle.refresh(Request())
            return (self.handle.token,)
