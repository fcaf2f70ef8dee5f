"""The Compose files are valid, and their commands work as plain processes. No container is run."""

import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from deploy.composing import PRODUCTION, ROOT, SECRETS, configure, services
from processes import ENVIRONMENT, until
from storage.seaweed import free_ports

SETTINGS = SECRETS | {"WILD_DOMAIN": "lab.example.org"}


@pytest.mark.parametrize("missing", SETTINGS)
def test_production_has_no_default_for_a_secret(missing):
    done = configure(*PRODUCTION, **{name: value for name, value in SETTINGS.items() if name != missing})

    assert done.returncode
    assert missing in done.stderr


def test_only_the_proxy_faces_other_machines_and_volunteers_get_no_secret():
    small, large = services("docker-compose.yml"), services(*PRODUCTION, **SETTINGS)

    assert [port["host_ip"] for service in small.values() for port in service.get("ports", ())] == ["127.0.0.1"]
    assert [name for name, service in large.items() if service.get("ports")] == ["proxy"]
    assert [name for name, service in large.items() if "healthcheck" not in service] == ["invitation"]
    assert not any(secret in str(large["volunteer"]) for secret in SECRETS.values())
    assert not set(large["volunteer"]["networks"]) & set(large["postgres"]["networks"])


def test_the_default_services_start_join_and_report_health_as_plain_processes(tmp_path):
    given, (port,) = services("docker-compose.yml", WILD_VOLUNTEERS="1"), free_ports(1)
    (setting,) = (line for line in (ROOT / "Dockerfile").read_text().splitlines() if line.startswith("ENV "))
    image = dict(word.split("=") for word in setting.split()[1:])
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    (tmp_path / "invitation").mkdir()

    def start(name, words):
        data = tmp_path / ("volunteer" if name == "volunteer" else "server")
        swaps = {"/data": str(data), "/invitation": str(tmp_path / "invitation"), "8470": str(port), "$$": "$"}
        swaps |= {"0.0.0.0": "127.0.0.1", "//coordinator": "//127.0.0.1"}

        def here(text):
            return re.sub("|".join(map(re.escape, swaps)), lambda found: swaps[found[0]], text)

        variables = {key: here(value) for key, value in (image | given[name].get("environment", {})).items()}
        return subprocess.Popen(list(map(here, words)), env=ENVIRONMENT | variables | {"PATH": path})

    def healthy(name):
        kind, *words = given[name]["healthcheck"]["test"]
        return start(name, ["sh", "-c", *words] if kind == "CMD-SHELL" else words).wait() == 0

    with ExitStack() as stack:

        def up(name, *more):
            stack.callback((process := stack.enter_context(start(name, [*given[name]["command"], *more]))).kill)
            until(lambda: healthy(name) or process.poll() is not None)
            assert process.poll() is None
            return process

        assert not healthy("coordinator")
        up("coordinator", "--no-house")
        assert start("invitation", given["invitation"]["command"]).wait() == 0
        for _ in range(2):  # the second time, the code is used up and the account is there
            (volunteer := up("volunteer")).terminate()
            assert volunteer.wait() == 0
        assert not healthy("volunteer")
