"""A real Ray cluster, in a network namespace with no route out: Ray looks for cloud metadata services.

Each node has processes and a host name of its own, so that it can be lost like a machine. Workers cannot see the
driver's folder. Every client runs through `start` or `run`, which put it in the same network namespace.
"""

import contextlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ADDRESS = "127.0.0.2:6379"
_BIN = Path(sys.executable).parent
_USER = [] if os.geteuid() == 0 else ["--user", "--map-current-user", "--keep-caps"]
_AS_MACHINE = ["unshare", "--pid", "--uts", "--mount-proc", "--kill-child"]


class Cluster:
    def __init__(self, folder, holder):
        self.folder, self._holder = folder, holder
        self.driver = folder / "driver"
        self.driver.mkdir()
        self.workers = {}
        self._nodes = 0
        self._started = []
        self.environment = {
            "PATH": f"{_BIN}:/usr/sbin:/usr/bin:/sbin:/bin",
            "HOME": str(folder),
            "WORKINGS_CACHE": os.environ.get("WORKINGS_CACHE", str(Path.home() / ".cache/workings")),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
        }

    def start(self, *command, env=None, **options):
        entering = ["nsenter", f"--target={self._holder.pid}", "--net"]
        entering += ["--user", "--preserve-credentials"] if _USER else []
        given = {name: value for name, value in (self.environment | (env or {})).items() if value is not None}
        options = {"cwd": self.driver, "text": True, "stdin": subprocess.DEVNULL} | options
        self._started.append(subprocess.Popen([*entering, *map(str, command)], env=given, **options))
        return self._started[-1]

    def run(self, *command, timeout=150, **options):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        out, err = process.communicate(timeout=timeout)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def assert_no_way_out(self):
        assert os.readlink(f"/proc/{self._holder.pid}/ns/net") != os.readlink("/proc/self/ns/net")
        assert [
            link["ifname"]
            for link in json.loads(self.run("ip", "-j", "link").stdout)
            if "UP" in link["flags"]
        ] == ["lo"]
        for family in ("-4", "-6"):
            routes = json.loads(self.run("ip", "-j", family, "route", "show", "table", "all").stdout or "[]")
            assert all(route["dev"] == "lo" and route["dst"] != "default" for route in routes), routes

    def start_head(self):
        self._start_node(
            "head",
            "--head",
            "--port=6379",
            "--num-cpus=0",
            "--include-dashboard=false",
            f"--temp-dir={self.folder}/ray",
        )

    def add_worker(self, **env):
        """Gives its host name."""
        name = f"worker-{self._nodes}"
        self.workers[name] = self._start_node(name, f"--address={ADDRESS}", "--num-cpus=1", env=env)
        return name

    def kill(self, name):
        """Every process of that worker at once, as when a machine loses power."""
        (worker := self.workers.pop(name)).kill()
        worker.wait()

    def scratch_of(self, name):
        """The node's temporary folder."""
        return self.folder / name

    def _start_node(self, name, *flags, env=None):
        number, self._nodes = self._nodes, self._nodes + 1
        (scratch := self.scratch_of(name)).mkdir()
        first = 20_000 + 200 * number
        ray = [
            *("ray", "start", "--block", "--disable-usage-stats", f"--node-ip-address=127.0.0.{2 + number}"),
            *(
                "--object-store-memory=100000000",
                f"--min-worker-port={first}",
                f"--max-worker-port={first + 199}",
            ),
            *flags,
        ]
        # The nodes share one tree of control groups, which are named by process id.
        script = f"echo {5000 * number + 300} > /proc/sys/kernel/ns_last_pid; "
        script += 'hostname "$1" && mount -t tmpfs none "$2" && shift 2 && exec "$@"'
        own = {"TMPDIR": str(scratch), "WORKINGS_HOME": str(scratch / "home"), "PYTHONUNBUFFERED": "1"}
        with open(log := self.folder / f"{name}.log", "w") as output:
            node = self.start(
                *_AS_MACHINE, "sh", "-c", script, "sh", name, self.driver, *ray,
                env=own | (env or {}), cwd=scratch, stdout=output, stderr=subprocess.STDOUT,
            )  # fmt: skip
        deadline = time.monotonic() + 120
        while "Ray runtime started" not in log.read_text():
            assert node.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        return node

    def stop(self):
        for process in reversed(self._started):
            process.kill()
            process.wait()


@contextlib.contextmanager
def ray_cluster(workers=2):
    for program in ("unshare", "nsenter", "ip"):
        assert shutil.which(program, path="/usr/sbin:/usr/bin:/sbin:/bin"), (
            f"Install {program} (util-linux, iproute2)."
        )
    holding = [
        "unshare",
        *_USER,
        "--net",
        "sh",
        "-c",
        "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && echo up && exec cat",
    ]
    with (
        # Not pytest's folder: the paths of Ray's sockets must be short.
        tempfile.TemporaryDirectory(prefix="wr", dir="/tmp", ignore_cleanup_errors=True) as folder,
        subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder,
    ):
        assert holder.stdout.readline() == "up\n", "These tests need to make a network namespace."
        os.chmod(folder, 0o755)
        cluster = Cluster(Path(folder), holder)
        try:
            cluster.assert_no_way_out()
            cluster.start_head()
            for _ in range(workers):  # in turn: together, they can pick the same port
                cluster.add_worker()
            yield cluster
        finally:
            cluster.stop()
