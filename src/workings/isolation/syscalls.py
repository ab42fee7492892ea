"""System-call filters for this machine, compiled by its libseccomp."""

import functools
from typing import Any

from workings.errors import IsolationError
from workings.isolation.launcher import filters


def libseccomp() -> Any:
    try:
        import pyseccomp
    except (ImportError, OSError, RuntimeError) as error:
        raise IsolationError(
            "the libseccomp library is missing; install it (Debian and Ubuntu: libseccomp2, Fedora: libseccomp)"
        ) from error
    return pyseccomp


def numbers(*names: str) -> dict[str, int]:
    seccomp = libseccomp()
    return {name: seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) for name in names}


class Rules(filters.Rules):
    def __init__(self) -> None:
        super().__init__(libseccomp())


@functools.cache
def namespaced_filter() -> dict[str, Any]:
    return filters.namespaced(libseccomp())
