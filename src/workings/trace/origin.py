"""Where a run came from: the user's tags, their code's revision and their own OpenTelemetry span."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from functools import cache, lru_cache
from typing import Any

from workings.errors import InputError
from workings.programs import find_program
from workings.trace import keys

Tags = Iterable[str] | Mapping[str, object]
"""Words, or a mapping, whose items become `name=value`."""

TAG_CHARACTERS = 200
_GIT_SECONDS = 2


def root_attributes(tags: Tags | None, revision: str) -> dict[str, Any]:
    found = {
        keys.TAGS: tag_list(tags or ()),
        keys.REVISION: revision_of(revision),
        keys.VERSION: package_version(),
    }
    return {key: value for key, value in found.items() if value} | caller_span()


def revision_of(stated: str) -> str:
    """The one in the settings, or else the commit of the current folder. Empty if there is neither."""
    return stated or _git_revision() or ""


def tag_list(tags: Tags) -> list[str]:
    if isinstance(tags, Mapping):
        tags = [f"{name}={value}" for name, value in tags.items()]
    listed = list(tags) if isinstance(tags, Iterable) and not isinstance(tags, str) else [tags]
    for tag in listed:
        if not isinstance(tag, str) or not 0 < len(tag) <= TAG_CHARACTERS:
            raise InputError(f"A tag must be text of 1 to {TAG_CHARACTERS} characters, not {tag!r:.80}.")
    return list(dict.fromkeys(listed))


def caller_span() -> dict[str, str]:
    # A program that never imported OpenTelemetry has no span, so we need not pay for the import.
    api = sys.modules.get("opentelemetry.trace")
    if not hasattr(api, "get_current_span") or api is None:
        return {}
    context = api.get_current_span().get_span_context()
    if not context.is_valid:
        return {}
    return {keys.CALLER_TRACE_ID: f"{context.trace_id:032x}", keys.CALLER_SPAN_ID: f"{context.span_id:016x}"}


def _git_revision() -> str | None:
    try:
        return _git_head(os.getcwd())
    except FileNotFoundError:  # the working folder was deleted
        return None


@lru_cache(maxsize=16)
def _git_head(folder: str) -> str | None:
    """Asked once a process: a later commit does not change the code that is already running."""
    if not (git := find_program("git")):
        return None
    # The repository may be a stranger's, whose config names programs. This command reads no index and no
    # object, so it runs no monitor, filter or hook; with no protocol allowed, it cannot fetch either.
    command = [git, "-c", "core.fsmonitor=", "rev-parse", "--verify", "--quiet", "HEAD"]
    variables = os.environ | {"GIT_ALLOW_PROTOCOL": ""}
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_GIT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").strip() or None


@cache
def package_version() -> str:
    from importlib import metadata

    try:
        return metadata.version("workings")
    except metadata.PackageNotFoundError:
        return "unknown"


def is_trial(tags: Iterable[str]) -> bool:
    """Of an evaluation."""
    return any(tag.startswith("eval=") for tag in tags)
