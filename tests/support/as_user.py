"""Runs Python as another user: `python as_user.py UID ARGUMENTS...`. It needs root.

An interpreter or a checkout under /root is out of other users' reach. So, in a mount namespace of this process alone,
each closed folder on the way is covered by an open one that holds just what is needed.
"""

import os
import sys
from pathlib import Path

from workings.isolation.launcher import linux

user, *arguments = sys.argv[1:]
needed = {Path(path).resolve() for path in (sys.base_prefix, sys.prefix, Path(__file__).parents[2])}
linux.call("unshare", linux.NEW_MOUNTS)
linux.mount(None, "/", None, linux.RECURSIVE | linux.PRIVATE)
opened = {path: os.open(path, os.O_PATH) for path in sorted(needed)}
for path, fd in opened.items():
    for folder in (*reversed(path.parents), path):
        if folder.exists() and not folder.stat().st_mode & 0o001:
            linux.mount("tmpfs", str(folder), "tmpfs", 0, "mode=755")
    if not (path.exists() and path.samefile(f"/proc/self/fd/{fd}")):
        path.mkdir(parents=True, exist_ok=True)
        linux.mount(f"/proc/self/fd/{fd}", str(path), None, linux.BIND | linux.RECURSIVE)
os.setgroups([])
os.setgid(int(user))
os.setuid(int(user))
os.execv(sys.executable, [sys.executable, *arguments])
