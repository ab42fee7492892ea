"""A real PostgreSQL on loopback."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
from support.server_programs import free_ports, program, running, wait_for

PASSWORD = "canary pass/9@word"
_IN_A_URL = "canary%20pass%2F9%40word"
# The locale sorts "a" before "B" and ignores punctuation, as that of most real databases does.
_INIT = (
    "-D data -U tester -A password --pwfile=password -E UTF8 --no-sync "
    "--locale=C --locale-provider=icu --icu-locale=en-US-u-ka-shifted"
)
_NOT_DURABLE = ("fsync=off", "full_page_writes=off", "autovacuum=off")


class Postgres:
    def __init__(self, folder: Path, durable: bool) -> None:
        self._folder, self._options = folder, () if durable else _NOT_DURABLE
        (self.port,) = free_ports(1)
        self._numbers = itertools.count()
        self._running = contextlib.ExitStack()
        self._user = {}
        if os.geteuid() == 0:  # it refuses to run as root
            nobody = pwd.getpwnam("nobody")
            shutil.chown(folder, nobody.pw_uid)
            self._user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        (folder / "password").write_text(PASSWORD)
        (folder / "password").chmod(0o644)
        done = subprocess.run(
            [program("initdb"), *_INIT.split()], cwd=folder, capture_output=True, text=True, **self._user
        )
        assert done.returncode == 0, done.stderr

    def start(self) -> None:
        options = ("listen_addresses=127.0.0.1", "unix_socket_directories=", *self._options)
        words = [program("postgres"), "-D", "data", "-p", str(self.port), *(f"--{each}" for each in options)]
        process = self._running.enter_context(running(words, self._folder, signal.SIGINT, **self._user))
        wait_for(lambda: self.run("SELECT 1"), psycopg.OperationalError, process, self._folder)

    def stop(self) -> None:
        self._running.close()

    def url(self, name: str) -> str:
        return f"postgresql://tester:{_IN_A_URL}@127.0.0.1:{self.port}/{name}"

    def run(self, statement: str, url: str = "") -> list:
        with psycopg.connect(url or self.url("postgres"), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def new_database(self, options: str = "") -> str:
        name = f"test{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name} {options}")
        return self.url(name)


@contextlib.contextmanager
def postgres_server(durable: bool = False):
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:  # pytest's folders are closed to others
        server = Postgres(Path(folder), durable)
        try:
            server.start()
            yield server
        finally:
            server.stop()
