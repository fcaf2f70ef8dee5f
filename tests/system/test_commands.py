"""The smaller commands of all three programs, against a real coordinator."""

import json

import pytest
from typer.testing import CliRunner

from databases import slow_on_postgres, sqlite_only
from processes import run, until
from wild.cli import app as wild_app
from wild_client.cli import app as client_app
from wild_server.cli import app as server_app
from wild_shared.errors import WildError


def invoke(app, *arguments, status=0):
    """In this process, which spares each command its start-up."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


@slow_on_postgres
def test_a_volunteer_is_paused_resumed_and_asked_how_it_is(cluster, inputs, tmp_path):
    data = ["--data", tmp_path / "house"]

    def status():
        return json.loads(invoke(client_app, "status", "--json", *data, *cluster.access("house", "house")))

    invoke(client_app, "pause", *data)
    assert "not running, and paused" in invoke(client_app, "status", *data)
    cluster.start_volunteer("house", "house")
    invoke(wild_app, "submit", inputs / "footage", "-m", inputs / "model", *cluster.access())
    until(lambda: "paused" in status().get("doing", ""))
    assert status()["downloaded"] == 0
    assert "already runs" in run("wild_client", "run", *data, *cluster.access("house")).stderr
    invoke(client_app, "resume", *data)
    invoke(wild_app, "fetch", 1, "--wait", "-o", tmp_path / "out", *cluster.access())

    assert until(lambda: status()["frames"] == 160 and status()["downloaded"])
    assert "house: 3 units validated" in invoke(client_app, "status", *data, *cluster.access("house"))
    assert (tmp_path / "out/a.mp4/series.csv").read_bytes() == (inputs / "detected/a.mp4/series.csv").read_bytes()


@slow_on_postgres
def test_a_researcher_shares_cancels_and_deletes_a_job(cluster, inputs):
    mine, theirs = cluster.access(), cluster.access("colleague")
    invoke(
        wild_app, "submit", inputs / "footage", "-m", inputs / "model", "--name", "May", "--adaptive", "--public", *mine
    )
    assert "No jobs yet" in invoke(wild_app, "jobs", *theirs)
    invoke(wild_app, "share", 1, "colleague", *mine)
    (job,) = json.loads(invoke(wild_app, "jobs", "--json", *theirs))
    assert (job["name"], job["audience"], job["replication"]) == ("May", "anyone", "adaptive")
    assert "is running" in invoke(wild_app, "retry", 1, *mine)
    assert "is cancelled" in invoke(wild_app, "cancel", 1, *mine)
    invoke(wild_app, "delete", 1, *mine, status=1)
    assert "May" in invoke(wild_app, "jobs", *mine)
    invoke(wild_app, "delete", 1, "--yes", *mine)

    assert "No jobs yet" in invoke(wild_app, "jobs", *mine)


def test_an_admin_runs_access_from_the_command_line_while_the_coordinator_serves(cluster, tmp_path):
    data, server = cluster.site, ["--server", cluster.address]
    one, two = (["--data", tmp_path / name] for name in ("one", "two"))
    code = invoke(server_app, "invite", *data).strip()
    invoke(server_app, "revoke", "--invitation", 1, *data)
    with pytest.raises(WildError, match="ask for a new one"):
        invoke(client_app, "join", code, *server, *one)
    assert json.loads(invoke(server_app, "policy", "--open-sign-up", "--monthly-gb", 5, *data))["monthly_gb"] == 5
    assert json.loads(invoke(server_app, "policy", "--monthly-gb", "none", *data))["open_sign_up"]
    invoke(server_app, "policy", "--monthly-gb", "lots", *data, status=2)
    invoke(client_app, "join", "--name", "wren", *server, *one)
    assert "as wren" in invoke(client_app, "join", "--token", invoke(client_app, "token", *one).strip(), *server, *two)
    with pytest.raises(WildError, match="has the role volunteer"):
        invoke(server_app, "token", "wren", "--role", "admin", *data)
    invoke(server_app, "suspend", "wren", *data)
    assert "suspended" in invoke(client_app, "status", *two)
    invoke(server_app, "reinstate", "wren", *data)
    (line,) = (line for line in invoke(server_app, "access", *data).splitlines() if "another machine" in line)
    invoke(server_app, "revoke", "--token", line.split()[1].rstrip(":"), *data)

    assert "revoked" in invoke(client_app, "status", *two)
    assert "wren: 0 units" in invoke(client_app, "status", *one)


@sqlite_only
def test_a_port_in_use_is_one_line(cluster, tmp_path):
    done = run("wild_server", "serve", "--port", cluster.port, "--data", tmp_path / "second")

    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert "another --host or --port" in done.stderr
