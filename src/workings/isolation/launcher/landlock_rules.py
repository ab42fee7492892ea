"""Landlock: a process gives up, for good, all access to files but what it lists."""

import contextlib
import ctypes
import os
import stat
import struct

from . import linux

# These three have the same number on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_QUERY_VERSION = _PATH_BENEATH = 1

_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_FOLDER, REMOVE_FOLDER = 1, 2, 4, 8, 16
_MAKE_DEVICES = 1 << 6 | 1 << 11
_TRUNCATE = 1 << 14
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
_TCP_BIND_AND_CONNECT = _ABSTRACT_SOCKETS_AND_SIGNALS = 3

READ = _EXECUTE | _READ_FILE | _READ_FOLDER
WRITE = (1 << 15) - 1 & ~_MAKE_DEVICES
MINIMUM_VERSION = 2
"""Linux 5.19. The first version refuses every move of a file between folders."""


def version() -> int:
    """0 where the kernel lacks Landlock, or a container forbids it."""
    try:
        return linux.call("syscall", _CREATE_RULESET, None, 0, _QUERY_VERSION)
    except OSError:
        return 0


def restrict(access: dict[str, int], *, isolate: bool = False) -> None:
    """With `isolate`, it also loses TCP, and signals and abstract sockets that lead outside, where the kernel can."""
    known = version()
    handled = (1 << 15) - 1 if known >= 3 else (1 << 14) - 1
    attributes = struct.pack(
        "QQQ",
        handled,
        _TCP_BIND_AND_CONNECT if isolate and known >= 4 else 0,
        _ABSTRACT_SOCKETS_AND_SIGNALS if isolate and known >= 6 else 0,
    )
    with contextlib.ExitStack() as opened:
        ruleset = linux.call("syscall", _CREATE_RULESET, attributes, len(attributes), 0, doing="use Landlock")
        opened.callback(os.close, ruleset)
        for path, rights in access.items():
            try:
                fd = os.open(path, os.O_PATH)
            except OSError:
                continue
            opened.callback(os.close, fd)
            allowed = rights & handled & (-1 if stat.S_ISDIR(os.fstat(fd).st_mode) else _FOR_FILES)
            rule = ctypes.create_string_buffer(struct.pack("=Qi", allowed, fd))
            linux.call("syscall", _ADD_RULE, ruleset, _PATH_BENEATH, rule, 0, doing=f"allow {path}")
        linux.call("syscall", _RESTRICT_SELF, ruleset, 0, doing="use Landlock")
