"""How long the web app's pages take with a million units and 10,000 volunteers: `python -m benchmarks.pages`.

The rows are written straight into a real coordinator's database, and the pages are fetched over loopback.
For PostgreSQL, run it under scripts/with-postgres.sh with `--database postgres`.
"""

import argparse
import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import sqlalchemy as sa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from benchmarks.measuring import machine, table
from databases import KINDS, new_database
from lab import Lab
from served import served
from wild_server.site import Site

JOBS, REPEATS = 20, 9


def job_sizes(units: int) -> list[int]:
    """The first job has four fifths of the units."""
    return [units - (JOBS - 1) * (units // 100), *[units // 100] * (JOBS - 1)]


def admin_pages(units: int) -> list[str]:
    largest = ("", f"?after={job_sizes(units)[0] - 100}", "?state=open", "?state=failed", "?state=cancelled")
    return [
        *("/", "/?q=nothing"),
        *(f"/jobs/1{query}" for query in largest),
        *(f"/jobs/{JOBS}", f"/jobs/{JOBS}?state=validated"),
        *("/web/jobs", "/web/jobs/1/units?state=open", f"/web/jobs/{JOBS}/units"),
        *("/volunteers", f"/volunteers?skip={units // 100 - 20}", "/volunteers?group=online&q=99", "/leaderboard"),
        *("/log", "/log?q=nothing"),
    ]


def fill(site: Site, units: int) -> None:
    """Every job is running: three fifths validated by two accounts each, and every volunteer online and computing."""
    now, device = time.time(), json.dumps([dict.fromkeys(("name", "vendor", "platform", "kind"), "cpu")])
    span, volunteers = json.dumps({"first_frame": 0, "stop_frame": 9000}), units // 100
    first, second = f"2 + id % {volunteers}", f"2 + (id + 1) % {volunteers}"
    attempt = "INSERT INTO attempts (id, unit_id, round, account_id, machine_id, house, vendor, leased, expires, state"

    def numbers(count: int) -> str:
        return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"

    def state(size: int) -> str:
        done = "CASE WHEN i % 100000 = 0 THEN 'failed' ELSE 'validated' END"
        waits = f"i > {size * 3 // 5}"
        return f"CASE WHEN {waits} THEN 'open' ELSE {done} END, CASE WHEN {waits} THEN 2 ELSE 0 END"

    statements = [
        "DELETE FROM units",
        f"""{numbers(volunteers)} INSERT INTO accounts (name, role, status, invited, created, quota, valid, windows)
            SELECT 'volunteer ' || i, 'volunteer', 'active', true, {now}, 4, i, i * 7919 % 10007 * 1e6 FROM n""",
        f"""INSERT INTO machines (id, account_id, key, name, version, devices, last_seen)
            SELECT id, id, 'key', 'machine', '1', '{device}', {now + 3600} FROM accounts""",
        *(
            f"""{numbers(size)} INSERT INTO units (job_id, job_video_id, span, rows, accepted, state, wanted)
                SELECT {job}, {job}, '{span}', 9000, 'x', {state(size)} FROM n"""
            for job, size in enumerate(job_sizes(units), 1)
        ),
        *(
            f"""{attempt}, verdict, fingerprint, ended) SELECT '{copy}' || (id + 100000000), id, 0, {who}, {who}, false,
                'cpu', {now - 20}, {now}, 'answered', 'valid', 'x', {now} FROM units WHERE state = 'validated'"""
            for copy, who in enumerate((first, second))
        ),
        f"""{attempt}) SELECT '2' || (id + 100000000), id, 0, {first}, {first}, false, 'cpu', {now}, {now + 3600},
            'leased' FROM units WHERE state = 'open' ORDER BY id LIMIT {2 * volunteers}""",
        """UPDATE jobs SET (units, frames, validated, failed) = (SELECT count(*), sum(rows),
            count(*) FILTER (WHERE state = 'validated'), count(*) FILTER (WHERE state = 'failed')
            FROM units WHERE job_id = jobs.id)""",
        f"""{numbers(units // 5)} INSERT INTO log (time, actor, action, detail)
            SELECT {now}, 'admin', 'retried', 'job ' || i FROM n""",
    ]
    with site.database.write() as db:
        for statement in [*statements, *([] if site.database.is_sqlite else ["ANALYZE"])]:
            db.execute(sa.text(statement))


def measure(address: str, token: str, paths: list[str]) -> dict[str, float]:
    """The median milliseconds of each."""
    with httpx.Client(base_url=address, trust_env=False, timeout=120) as browser:
        browser.post("/sign-in", data={"token": token})

        def milliseconds(path: str) -> float:
            return 1000 * browser.get(path).raise_for_status().elapsed.total_seconds()

        return {path: statistics.median(map(milliseconds, [path] * REPEATS)) for path in paths}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=KINDS, default="sqlite")
    parser.add_argument("--units", type=int, default=1_000_000, help="volunteers and log entries are in proportion")
    options = parser.parse_args()
    print(machine())
    with TemporaryDirectory() as folder, new_database(options.database) as database:
        with Lab(Path(folder), database=database) as lab:
            for _ in range(JOBS):
                lab.submit(1)
            fill(lab.site, options.units)
        row = table(f"Pages with {options.units:,} units on {options.database}", "Role", "Page", "Median, ms")
        with served(Path(folder), database) as api:
            visits = (("admin", None, admin_pages(options.units)), ("volunteer", "volunteer 50", ["/"]))
            for role, name, paths in visits:
                for path, taken in measure(api.address, api.account(role, name).token, paths).items():
                    row(role, f"`{path}`", f"{taken:.0f}")


if __name__ == "__main__":
    main()
