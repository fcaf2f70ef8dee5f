"""A real S3 server on loopback: SeaweedFS, whose `weed` must be on the PATH."""

import os
import secrets
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import replace

import httpx

from processes import until
from wild_server.storage.address import BucketAddress


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def seaweed(folder):
    """Yields the address of a bucket, which SeaweedFS makes when it is first written to.

    For its first 15 seconds it holds back all but the smallest writes.
    """
    names = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    endpoint, key, secret = f"http://127.0.0.1:{ports['s3.port']}", secrets.token_hex(8), secrets.token_hex(16)
    command = [
        *("weed", "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
        *("-master.peers=none", "-s3.port.iceberg=0", "-volume.max=64", "-volume.minFreeSpace=100MiB"),
        *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    environment = {"PATH": os.environ["PATH"], "AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": secret}
    with (
        (folder / "log").open("wb") as log,
        subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, env=environment) as server,
    ):

        def answers():
            assert server.poll() is None, (folder / "log").read_text()
            try:
                return httpx.get(f"{endpoint}/status", trust_env=False, verify=False).is_success
            except httpx.TransportError:
                return False

        try:
            until(answers)
            yield BucketAddress("wildgrid", "", endpoint, endpoint, key, secret)
        finally:
            server.kill()


def unused(address):
    """Another prefix in the same bucket."""
    return replace(address, prefix=f"lab/{secrets.token_hex(4)}")


def variables(address):
    """What makes `wild-server` use the bucket."""
    return {
        "WILD_STORAGE": address.url,
        "WILD_S3_ENDPOINT": address.endpoint,
        "WILD_S3_PUBLIC_ENDPOINT": address.public_endpoint or "none",
        "WILD_S3_ACCESS_KEY": address.access_key,
        "WILD_S3_SECRET_KEY": address.secret_key,
    }
