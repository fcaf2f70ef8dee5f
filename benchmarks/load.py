"""The coordinator under a crowd, on loopback: `scripts/with-postgres.sh python -m benchmarks.load`."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

import numpy as np
import sqlalchemy as sa

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from benchmarks.measuring import machine, table
from crowd import BATCH, Crowd, queue_clips, register, reports_body
from databases import KINDS, new_database
from processes import Cluster
from wild_server.serving import allow_many_connections
from wild_server.site import Site
from wild_server.storage.tables import accounts

AT_ONCE, TURNS = 64, 8
SHORT_QUEUE = 10_000
WARM_UP, SHORT_RUN = 1500, 16_000
"""Results. The short queue has 20,000 to give."""


def for_seconds(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def p99(seconds):
    return f"{np.percentile(seconds, 99) * 1000:.0f} ms"


@contextmanager
def deployment(kind, units, volunteers):
    with TemporaryDirectory() as folder, new_database(kind) as url, Site(Path(folder, "server"), url) as site:
        queue_clips(site, units)
        tokens = register(site, volunteers)
        os.sync()  # the first commits would otherwise wait for all that was just loaded
        with Cluster(Path(folder), database=url) as cluster:
            yield site, Crowd([cluster.address], tokens)


def validated_rate(site, crowd, done):
    """Results a second that were found valid, by the database's own count, and the times of the requests."""

    def valid():
        with site.database.read() as db:
            return int(db.scalar(sa.select(sa.func.sum(accounts.c.valid))))

    before, crowd.seconds, started = valid(), [], time.perf_counter()
    crowd.repeat(crowd.compute, done, AT_ONCE)
    seconds = time.perf_counter() - started
    return (valid() - before) / seconds, crowd.seconds


def in_turns(*deployments):
    """For each, its first results. They take turns, so that a change in the machine's speed touches all alike."""
    for _, crowd in deployments:
        crowd.repeat(crowd.compute, until_there_are(crowd, WARM_UP), AT_ONCE)
        crowd.keep_one_out()  # or a coordinator would merge at full speed during the other's turn
    turns = [
        [validated_rate(site, crowd, until_there_are(crowd, goal)) for site, crowd in deployments]
        for goal in np.linspace(WARM_UP, WARM_UP + SHORT_RUN, TURNS + 1)[1:]
    ]
    return [
        (harmonic_mean([rate for rate, _ in own]), np.concatenate([seconds for _, seconds in own]))
        for own in zip(*turns, strict=True)
    ]


def until_there_are(crowd, results):
    return lambda: len(crowd.acknowledged) >= results


def request_rate(crowd, visit, seconds):
    crowd.seconds, started = [], time.perf_counter()
    crowd.repeat(visit, for_seconds(seconds), AT_ONCE)
    return len(crowd.seconds) / (time.perf_counter() - started), crowd.seconds


def bare_rates(kind, seconds):
    """Requests a second and their times: with eight results, and with none."""
    with TemporaryDirectory() as folder, new_database(kind) as url:
        command = [sys.executable, "-m", "benchmarks.bare", folder, *([url] if url else [])]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                crowd = Crowd([server.stdout.readline().strip()], ["anyone"] * AT_ONCE)

                def rate(body):
                    return request_rate(crowd, lambda http, token, _: crowd.post(http, token, "/bare", body), seconds)

                return rate(reports_body(["0" * 24] * BATCH)), rate(reports_body([]))
            finally:
                server.terminate()


def storm(crowd, seconds):
    """Every volunteer holds a unit. Then all connect at once: half with a heartbeat, and half asking for more."""
    held, beats = {}, []

    async def take(http, token, _):
        held[token] = await crowd.claim(http, token, 1)

    async def reconnect(http, token, number):
        await crowd.claim(http, token, number % 2, held[token])
        beats.extend([] if number % 2 else [time.perf_counter() - started])

    crowd.repeat(take, lambda: len(held) + AT_ONCE > len(crowd.tokens), AT_ONCE)
    crowd.repeat(take, lambda: len(held) == len(crowd.tokens), 1)
    steady, _ = request_rate(crowd, lambda http, token, _: crowd.claim(http, token, 0, held[token]), seconds)
    started = time.perf_counter()
    crowd.stampede(reconnect)
    return steady, max(beats), time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="DATABASE", help=", ".join(KINDS))
    parser.add_argument("--units", type=int, default=1_000_000)
    parser.add_argument("--volunteers", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    allow_many_connections()
    print(machine())
    for kind in options.kinds or KINDS:
        with deployment(kind, options.units, options.volunteers) as (site, crowd):
            with deployment(kind, SHORT_QUEUE, options.volunteers) as small:
                short, long = in_turns(small, (site, crowd))
            sustained = validated_rate(site, crowd, for_seconds(options.seconds))
            heartbeats, slowest, whole = storm(crowd, options.seconds / 6)
        full, empty = bare_rates(kind, options.seconds / 5)
        row = table(kind, "Load", "A second", "99th percentile", "Ratio")
        row(f"{SHORT_RUN:,} results, {SHORT_QUEUE:,} units queued", f"{short[0]:,.0f}", p99(short[1]), "")
        row(f"the same, {options.units:,} queued", f"{long[0]:,.0f}", p99(long[1]), f"{long[0] / short[0]:.2f} of that")
        row("bare endpoint, storing results", f"{full[0] * BATCH:,.0f}", p99(full[1]), "")
        row("bare endpoint, empty commits", f"{empty[0]:,.0f}", p99(empty[1]), "")
        ratios = f"{sustained[0] / (full[0] * BATCH):.2f} and {sustained[0] / empty[0]:.2f} of those"
        row(f"results for {options.seconds:g} s more", f"{sustained[0]:,.0f}", p99(sustained[1]), ratios)
        row("heartbeats", f"{heartbeats:,.0f}", "", "")
        print(f"\nAll {options.volunteers:,} at once: heartbeats answered within {slowest:.1f} s, all in {whole:.1f} s")


if __name__ == "__main__":
    main()
