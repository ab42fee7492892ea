"""A real S3 server, SeaweedFS, on loopback."""

import contextlib
import itertools
import json
import os
import signal
import tempfile
from pathlib import Path

import boto3
from botocore.config import Config
from support.server_programs import free_ports, program, running, wait_for

BUCKET = "tests"
_KEY, _SECRET = "dummy-key", "dummy-secret-for-tests"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
_OPTIONS = (
    "-dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.telemetry=false -master.volumeSizeLimitMB=1024 "
    "-volume.max=100 -volume.preStopSeconds=0 -s3 -s3.config=s3.json -s3.port.iceberg=0"
)


class S3:
    def __init__(self, port: int) -> None:
        endpoint = f"http://127.0.0.1:{port}"
        self.variables = {
            "AWS_ENDPOINT_URL": endpoint,
            "AWS_ACCESS_KEY_ID": _KEY,
            "AWS_SECRET_ACCESS_KEY": _SECRET,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        config = Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy")
        self.client = boto3.Session(_KEY, _SECRET).client(
            "s3", "us-east-1", endpoint_url=endpoint, config=config
        )
        self._numbers = itertools.count()

    def new_url(self) -> str:
        return f"s3://{BUCKET}/run/{next(self._numbers)}"

    def keys(self, url: str) -> list[str]:
        found = self.client.list_objects_v2(Bucket=BUCKET, Prefix=url.split("/", 3)[3] + "/")
        return [each["Key"] for each in found.get("Contents", ())]

    def read(self, key: str) -> bytes:
        return self.client.get_object(Bucket=BUCKET, Key=key)["Body"].read()


@contextlib.contextmanager
def s3_server():
    with tempfile.TemporaryDirectory(prefix="s3-") as name:
        folder, ports = Path(name), dict(zip(_PORTS, free_ports(len(_PORTS)), strict=True))
        tester = {"name": "tester", "credentials": [{"accessKey": _KEY, "secretKey": _SECRET}]}
        actions = ["Admin", "Read", "Write", "List"]
        (folder / "s3.json").write_text(json.dumps({"identities": [tester | {"actions": actions}]}))
        words = [program("weed"), "server", *_OPTIONS.split(), *(f"-{n}={port}" for n, port in ports.items())]
        server = S3(ports["s3.port"])
        variables = {"HOME": name, "TMPDIR": name, "WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}
        try:
            with running(words, folder, signal.SIGKILL, env=variables) as process:
                wait_for(lambda: server.client.create_bucket(Bucket=BUCKET), Exception, process, folder)
                first = {"Bucket": BUCKET, "Key": "ready", "Body": b"." * 100_000}
                wait_for(lambda: server.client.put_object(**first), Exception, process, folder)
                yield server  # it holds back further writes for its first 15 seconds, which tests can use
        finally:
            for port in ports.values():
                for left in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                    left.unlink()
