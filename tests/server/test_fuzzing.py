"""Schemathesis against the API's own description."""

import subprocess
import sys

import pytest

from lab import answer
from wild_server.api import gate


# PostgreSQL is the stricter about values.
@pytest.mark.parametrize("database", [pytest.param("sqlite", marks=pytest.mark.thorough), "postgres"], indirect=True)
@pytest.mark.parametrize(("role", "paths"), [("admin", "^(?!.*/work/)"), ("house", "/work/")])
@pytest.mark.parametrize("examples", [3, pytest.param(25, marks=pytest.mark.thorough)])
def test_no_generated_request_gets_a_server_error_or_an_undocumented_reply(
    api, tmp_path, monkeypatch, role, paths, examples
):
    monkeypatch.setattr(gate, "STRANGER_RATE", 1e6)
    monkeypatch.setattr(api.site.news, "closing", True)  # no request waits for news
    researcher, volunteer = api.account("researcher"), api.account("volunteer")
    for seed in range(3):
        researcher.submit(api.clip(seed=seed), unit_frames=10)
    volunteer.report(*map(answer, volunteer.claim(4).assignments))
    options = {
        "--header": f"Authorization: Bearer {api.account(role).token}",
        "--include-path-regex": paths,
        "--checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
        "--phases": "coverage,fuzzing" if examples > 3 else "fuzzing",
        "--max-examples": examples,
        "--seed": "1",
        "--generation-database": "none",
        "--suppress-health-check": "all",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.address}/openapi.json", "--no-color"]
    done = subprocess.run(
        [*command, *(f"{k}={v}" for k, v in options.items())], cwd=tmp_path, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert "generated" in done.stdout
    assert api.account(role).get("/me").is_success
