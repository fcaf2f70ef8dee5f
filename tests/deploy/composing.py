"""The Compose files, as Docker's own tool reads them."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PRODUCTION = ("docker-compose.yml", "deploy/production.yml")
SECRETS = {name: f"{name.lower()}-here" for name in ("POSTGRES_PASSWORD", "WILD_S3_ACCESS_KEY", "WILD_S3_SECRET_KEY")}


def need(program):
    if not shutil.which(program):
        assert not os.environ.get("CI"), f"CI must install {program}"
        pytest.skip(f"needs {program} on the PATH")


def configure(*files, **variables):
    need("docker-compose")
    line = [
        "docker-compose",
        "--env-file",
        os.devnull,
        *(f"--file={name}" for name in files),
        "config",
        "--format=json",
    ]
    return subprocess.run(line, cwd=ROOT, env={"PATH": os.environ["PATH"], **variables}, capture_output=True, text=True)


def services(*files, **variables):
    done = configure(*files, **variables)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)["services"]
