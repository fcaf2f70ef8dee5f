"""Metrics, health and logs."""

import json

import httpx
import psycopg
import sqlalchemy as sa
from prometheus_client.parser import text_string_to_metric_families

from lab import answer
from processes import Cluster, until
from served import served


def scrape(client, address):
    families = text_string_to_metric_families(client.ok("GET", f"{address}/metrics").decode())
    return {(sample.name, *sample.labels.values()): sample.value for family in families for sample in family.samples}


def test_the_metrics_count_what_the_fleet_has_done(api):
    researcher, one, other = api.account("researcher"), api.account("volunteer", "a"), api.account("volunteer", "b")
    researcher.submit(api.clip(count=30), unit_frames=10)
    one.report(*map(answer, one.claim(3).assignments))
    other.report(answer(other.claim(2).assignments[0]))
    found = scrape(researcher, api.address)

    assert [found["wildgrid_units", state] for state in ("open", "validated", "failed")] == [2, 1, 0]
    assert found["wildgrid_frames_validated",] == 10
    assert found["wildgrid_attempts_leased",] == 1
    assert found["wildgrid_machines_online",] == 2
    assert found["wildgrid_answers", "valid"] == 2
    assert found["wildgrid_jobs", "running"] == 1
    assert found["wildgrid_request_seconds_count", "claim_work", "200"] == 2


def test_only_the_lab_reads_the_metrics_and_no_stranger_adds_to_them(api):
    for number in range(3):
        api.client().get(f"{api.address}/made-up-{number}")

    assert api.client().get(f"{api.address}/metrics").status_code == 401
    assert api.account("volunteer").get(f"{api.address}/metrics").status_code == 403
    assert "made-up" not in str(scrape(api.account("admin"), api.address))


def test_a_coordinator_is_unhealthy_while_postgres_is_away_and_recovers(tmp_path, postgres):
    url = sa.make_url(postgres)
    server = url.set(database="postgres").render_as_string(hide_password=False)
    with served(tmp_path / "data", postgres) as api, psycopg.connect(server, autocommit=True) as admin:
        volunteer = api.account("volunteer")
        admin.execute(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS false")
        admin.execute("SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE datname = %s", [url.database])
        replies = [volunteer.get(f"{api.address}/health"), volunteer.get("/me"), volunteer.get("/me")]
        admin.execute(f"ALTER DATABASE {url.database} ALLOW_CONNECTIONS true")

        assert [reply.status_code for reply in replies] == [503] * 3
        assert not any(url.database in reply.text for reply in replies)
        assert volunteer.claim().reason == "no work is waiting"


def test_json_logs_hold_requests_changes_and_the_house_but_no_secret(tmp_path):
    with Cluster(tmp_path, house=True, options=["--json-logs", "--log-requests"]) as cluster:
        token = cluster.token("ada", "admin")
        with httpx.Client(
            base_url=cluster.address, headers={"Authorization": f"Bearer {token}"}, trust_env=False
        ) as ada:
            link = ada.post("/api/v1/sign-in-links").json()["path"]
            ada.get(link)
            ada.patch("/api/v1/policy", json={"open_sign_up": True})
        until(lambda: '"source": "house"' in cluster.output("server") and "/policy" in cluster.output("server"))
    events = [json.loads(line) for line in cluster.output("server").splitlines() if line.startswith("{")]

    assert {"event": "policy", "actor": "ada", "level": "info"}.items() <= next(
        event for event in events if event["event"] == "policy"
    ).items()
    assert [(e["status"], e["account"]) for e in events if e.get("path") == "/api/v1/policy"] == [(200, "ada")]
    assert not any(secret in cluster.output("server") for secret in (token, link.partition("=")[2]))
