"""Who and what is where in a container or a virtual machine. The host builds images by it."""

USER, SUPERVISOR, WARDEN = 60900, 60901, 60902
"""In a range that no distribution hands out, and within the 65,536 ids of a rootless engine."""

DISK = "/mnt"
"""One file system behind all of the writable folders, so that one cap covers them."""
WORKDIR, TEMPORARY, SHARED_MEMORY = f"{DISK}/data", f"{DISK}/tmp", f"{DISK}/shm"
MOUNT_POINTS = ("/proc", "/sys", "/dev", "/run", DISK)

OURS = "/opt/workings"
INTERPRETER, MANIFEST = f"{OURS}/python", f"{OURS}/image.json"
"""Files in an image: the path of its Python, and what it was made from. It may have neither."""
FONT_CACHE, PACKAGES = f"{OURS}/fonts", f"{OURS}/packages"

LINKS = {"/tmp": TEMPORARY, "/home/user": WORKDIR}
ETC_FILES = {
    "/etc/passwd": f"root:x:0:0::/:/bin/sh\nsandbox:x:{USER}:{USER}::/tmp:/bin/sh\n",
    "/etc/group": f"root:x:0:\nsandbox:x:{USER}:\n",
    "/etc/hosts": "127.0.0.1 localhost sandbox\n::1 localhost\n",
    "/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files\n",
}

READY_TO_SAVE, SERIAL_OF_A_COPY = b"S", "sandbox"
"""What a micro-VM says when it can be saved, and the serial number of its disk once it has been restored."""
