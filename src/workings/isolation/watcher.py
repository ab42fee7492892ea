"""Holds each jail to its limits from outside, on one thread for the whole program."""

import logging
import threading
import time

from workings.isolation.launcher.watch import BUSY_INTERVAL, IDLE_INTERVAL, Watch

_MAX_SHARE_OF_A_CORE = 0.25


def _check(watch: Watch) -> None:
    try:
        watch.check()
    except Exception:  # one jail's trouble must not leave all of the others unwatched
        logging.getLogger("workings").exception("Could not check a sandbox against its limits")
        watch.due = time.monotonic() + IDLE_INTERVAL


class Watcher:
    def __init__(self) -> None:
        self._watches: set[Watch] = set()
        self._thread: threading.Thread | None = None
        self._wanted = threading.Event()

    def add(self, watch: Watch) -> None:
        self._watches.add(watch)
        self._wanted.set()
        if self._thread is None:
            self._thread = threading.Thread(target=self._run, name="workings-watcher", daemon=True)
            self._thread.start()

    def remove(self, watch: Watch) -> None:
        self._watches.discard(watch)

    def _run(self) -> None:
        while True:
            self._wanted.clear()
            if not self._watches:
                self._wanted.wait()
            time.sleep(BUSY_INTERVAL)
            watches = list(self._watches)
            for watch in watches:
                if watch.busy:
                    _check(watch)
            # Idle jails take turns, so that a thousand of them cannot crowd out the host program.
            now = time.monotonic()
            for watch in sorted((each for each in watches if each.due <= now), key=lambda each: each.due):
                if time.monotonic() - now > BUSY_INTERVAL * _MAX_SHARE_OF_A_CORE:
                    break
                if watch in self._watches:
                    _check(watch)
