"""The manual's examples run as written, each page's in order, on a generated nest and against a real coordinator."""

import os
import re
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

import wild
from manual_pages import PAGES, blocks
from processes import ENVIRONMENT, Cluster, run, until
from wild.demo.scene import NestScene

NOT_RUN = {
    "python scripts/run.py": "scripts/check_install.py runs the README's; the rest are benchmarks",
    "systemctl": "needs systemd",
    "docker compose": "needs a Docker engine; tests/deploy runs its commands as processes",
    "SLURMCluster": "needs Slurm",
    "DASK_DISTRIBUTED__COMM__TLS": "only sets variables",
    "s3://": "tests/storage runs these commands against a bucket",
    "db.example.org": "the coordinator's tests run on PostgreSQL",
}
"""Blocks that hold one of these texts, and why they are left out."""
STAYS_RUNNING = {
    r"wild-server serve.*": "until curl -sf 127.0.0.1:{port}/health; do sleep 0.2; done",
    r"wild-client join.* --run": "until wild-client status | grep -q NAME; do sleep 0.2; done",
    r"dask (scheduler|worker).*": "true",
}
"""Commands that a reader leaves in a terminal of their own, and what shows that they are up."""


def runnable(page):
    return [
        (language, code)
        for language, code in blocks(page)
        if language in ("sh", "python", "r") and not any(text in code for text in NOT_RUN)
    ]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the examples take for granted."""
    folder = tmp_path_factory.mktemp("desk")
    script = [("sits", 2.2), ("leaves", 0.5), ("away", 1.8), ("returns", 0.5)]
    scene = NestScene(script, seed=1)
    NestScene(script, seed=1, noise=2).film(folder / "other.mp4")
    video, (boxes, presence) = scene.film(folder / "nest.mp4"), scene.write_labels(folder)
    copies = {
        video: ["footage/north/cam1/20260501_101500.mp4", "footage/south/20260502_060000.mp4"],
        boxes: ["other-boxes.csv"],
        presence: ["other-presence.csv"],
        folder / "nest.model": ["models/n07.model", "models/s02.model"],
    }
    wild.train(video, boxes=boxes, presence=presence, output=folder / "nest.model", epochs=1)
    for source, names in copies.items():
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, folder / name)
    return folder


def prepare(page, folder):
    """What a page expects another to have made."""
    if page.stem == "season":
        (folder / "deployments.csv").write_text(next(text for language, text in blocks(page) if language == "csv"))
    if page.stem == "interchange":
        wild.detect(folder / "nest.mp4", folder / "nest.model", folder / "results")
        (folder / "bird.csv").write_text("frame,time_s,x,y,w,h,confidence\n0,0.0,185,165,110,60,1\n")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def script_of(page, folder, cluster):
    """One shell script for the page. Training is cut short, and the reader's own machines and secrets are filled in."""
    port, lines = free_port(), ["set -euo pipefail"]
    for number, (language, code) in enumerate(runnable(page)):
        code = code.replace("wild train ", "wild train --epochs 1 ").replace('output="nest', 'epochs=1, output="nest')
        if language != "sh":
            (folder / f"example-{number}").write_text(code)
        lines.append({"sh": code, "python": f"python example-{number}", "r": f"Rscript example-{number}"}[language])
    script = "\n".join(lines)
    for pattern, ready in STAYS_RUNNING.items():
        script = re.sub(rf"^({pattern}?)( +#.*)?$", rf"\1 &\n{ready.format(port=port)}", script, flags=re.M)
    stand_ins = {
        r"https://lab\.example(\.org)?|http://127\.0\.0\.1:8470": cluster.address,
        r"(?<![$\w])TOKEN\b": cluster.token("ada", "researcher"),
        r"wild-server serve": f"wild-server serve --port {port}",
        r"--host head": f"--host 127.0.0.1 --port {port} --no-dashboard --dashboard-address 127.0.0.1:0",
        r"dask worker": "dask worker --host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0",
        r"tcp://head:8786": f"tcp://127.0.0.1:{port}",
        r"(?m)^pip install.*": "",
        r"/srv/footage/2026": str(folder / "footage"),
        r"/mnt/backup": "backups",
    }
    if "CODE" in script:
        stand_ins["CODE"] = run("wild_server", "invite", *cluster.site).stdout.strip()
    for name, value in stand_ins.items():
        script = re.sub(name, value, script)
    return script


@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, desk, tmp_path):
    if missing := [tool for tool in ("bash", "curl", "jq", "Rscript") if not shutil.which(tool)]:
        assert not os.environ.get("CI"), f"CI must install {missing}"
        pytest.skip(f"needs {missing}")
    folder = shutil.copytree(desk, tmp_path / "desk")
    prepare(page, folder)
    needs_a_house = any(re.search("WILD_TOKEN|wild (submit|upload)", code) for _, code in runnable(page))
    with ExitStack() as stack:
        stack.push(cluster := Cluster(tmp_path, house=needs_a_house, options=["--archive", folder / "footage"]))
        if needs_a_house or page.stem == "volunteer":
            cluster.start_server()
        environment = ENVIRONMENT | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "WILD_SERVER_DATA": str(tmp_path / "own-server"),
            "WILD_CLIENT_DATA": str(tmp_path / "own-client"),
        }
        if needs_a_house:
            environment |= {"WILD_SERVER": cluster.address, "WILD_TOKEN": cluster.token("ada", "researcher")}
        # The shell stays, so that the commands which it left running are still its children when they are ended.
        script = f"trap 'echo $? >status; sleep 600' EXIT\n{script_of(page, folder, cluster)}"
        cluster.start_command("shell", ["bash", "-x", "-c", script], cwd=folder, env=environment)
        status = until(lambda: (folder / "status").exists() and (folder / "status").read_text(), 300)

    assert status == "0\n", cluster.output("shell")[-4000:]
    assert "Traceback" not in cluster.output("shell")
