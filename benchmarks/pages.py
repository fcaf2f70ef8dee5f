"""How long the web app's pages take with a million units and 10,000 volunteers: `python -m benchmarks.pages`.

The rows are written straight into a real coordinator's database, and the pages are fetched over loopback.
"""

import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from lab import Lab
from served import served
from wild_server.site import Site

UNITS, VOLUNTEERS, JOBS, LOG = 1_000_000, 10_000, 20, 200_000
LARGEST = UNITS - (JOBS - 1) * 10_000
REPEATS = 9
ADMIN_PAGES = (
    "/",
    "/?q=nothing",
    "/jobs/1",
    f"/jobs/1?after={LARGEST - 100}",
    "/jobs/1?state=open",
    "/jobs/1?state=failed",
    "/jobs/1?state=cancelled",
    "/volunteers",
    "/volunteers?skip=9900",
    "/volunteers?group=online&q=99",
    "/leaderboard",
    "/log",
    "/log?q=nothing",
)


def fill(site: Site) -> None:
    """Every job is running: three fifths validated by two accounts each, and every volunteer online and computing."""
    now, device = time.time(), json.dumps([dict.fromkeys(("name", "vendor", "platform", "kind"), "cpu")])
    span = json.dumps({"first_frame": 0, "stop_frame": 9000})
    first, second = f"2 + id % {VOLUNTEERS}", f"2 + (id + 1) % {VOLUNTEERS}"
    attempt = "INSERT INTO attempts (id, unit_id, round, account_id, machine_id, house, vendor, leased, expires, state"

    def numbers(count: int) -> str:
        return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"

    def state(size: int) -> str:
        return f"CASE WHEN i > {size * 3 // 5} THEN 'open' WHEN i % 100000 = 0 THEN 'failed' ELSE 'validated' END"

    statements = [
        "DELETE FROM units",
        f"""{numbers(VOLUNTEERS)} INSERT INTO accounts (name, role, status, invited, created, quota, valid, windows)
            SELECT 'volunteer ' || i, 'volunteer', 'active', 1, {now}, 4, i, i * 7919 % 10007 * 1000000 FROM n""",
        f"""INSERT INTO machines (id, account_id, key, name, version, devices, last_seen)
            SELECT id, id, 'key', 'machine', '1', '{device}', {now + 3600} FROM accounts""",
        *(
            f"""{numbers(size)} INSERT INTO units (job_id, job_video_id, span, rows, state, accepted, wanted)
                SELECT {job}, {job}, '{span}', 9000, {state(size)}, 'x', 2 * (i > {size * 3 // 5}) FROM n"""
            for job, size in enumerate([LARGEST, *[10_000] * (JOBS - 1)], 1)
        ),
        *(
            f"""{attempt}, verdict, fingerprint, ended) SELECT printf('{copy}%023d', id), id, 0, {who}, {who}, 0, 'cpu',
                {now - 20}, {now}, 'answered', 'valid', 'x', {now} FROM units WHERE state = 'validated'"""
            for copy, who in enumerate((first, second))
        ),
        f"""{attempt}) SELECT printf('2%023d', id), id, 0, {first}, {first}, 0, 'cpu', {now}, {now + 3600}, 'leased'
            FROM units WHERE state = 'open' ORDER BY id LIMIT {2 * VOLUNTEERS}""",
        """UPDATE jobs SET (units, frames, validated, failed) = (SELECT count(*), sum(rows), sum(state = 'validated'),
            sum(state = 'failed') FROM units WHERE job_id = jobs.id)""",
        f"{numbers(LOG)} INSERT INTO log (time, actor, action, detail) SELECT {now}, 'admin', 'retried', i FROM n",
    ]
    with site.database.write() as db:
        for statement in statements:
            db.exec_driver_sql(statement)


def measure(address: str, token: str, role: str, paths: tuple[str, ...]) -> None:
    with httpx.Client(base_url=address, trust_env=False, timeout=120) as browser:
        browser.post("/sign-in", data={"token": token})
        for path in paths:
            times = [browser.get(path).raise_for_status().elapsed.total_seconds() for _ in range(REPEATS)]
            print(f"{role:<10} {path:<32} median {1000 * statistics.median(times):4.0f} ms", flush=True)


def main() -> None:
    with TemporaryDirectory() as folder:
        with Lab(Path(folder)) as lab:
            for _ in range(JOBS):
                lab.submit(1)
            fill(lab.site)
        with served(Path(folder)) as api:
            measure(api.address, api.account("admin").token, "admin", ADMIN_PAGES)
            measure(api.address, api.account("volunteer", "volunteer 5000").token, "volunteer", ("/",))


if __name__ == "__main__":
    main()
