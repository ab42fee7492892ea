"""Reads `database_url`, and keeps its password out of every message."""

from urllib.parse import quote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from workings.errors import ConfigError

_SCHEMES = ("postgresql", "postgres", "postgresql+psycopg")
_FORM = "database_url must look like postgresql://user:password@host:5432/database"
_LOCAL_HOSTS = ("", "localhost", "127.0.0.1", "::1")


class Address:
    def __init__(self, url: str) -> None:
        scheme, _, rest = url.strip().partition("://")
        if scheme not in _SCHEMES or not rest.isprintable():
            raise ConfigError(f"{_FORM}. Leave it out to use SQLite.")
        user = rest.rpartition("@")[0]
        try:
            if "@" in user or "/" in user:  # libpq would take a piece of the password for a host, and show it
                raise ValueError
            found = conninfo_to_dict(f"postgresql://{rest}")
            if str(found.get("port", "")).strip("0123456789,"):  # with no @host, the password is read as one
                raise ValueError
        except (psycopg.Error, ValueError):  # whose message quotes the URL
            raise ConfigError(
                f"{_FORM}, with only libpq's options after a ?. Write @ / % in a value as %40 %2F %25."
            ) from None
        self.options = {name: str(value) for name, value in found.items()}
        self.passwords = tuple(filter(None, map(self.options.get, ("password", "sslpassword"))))
        host, port, name = (self.options.get(key, "") for key in ("host", "port", "dbname"))
        self.shown = f"postgresql://{host}{':' * bool(port)}{port}/{name}"
        self.is_local = host in _LOCAL_HOSTS or host.startswith("/")
        self.folder_name = f"postgresql-{quote(name, safe='')}"

    def hide(self, text: str) -> str:
        for password in self.passwords:
            text = text.replace(password, "***")
        return text
