"""Prometheus metrics. Those of the deployment are read from the database, so every coordinator gives the same."""

import shutil
from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from wild_server.people.machines import count_online
from wild_server.people.policy import sent_this_month
from wild_server.site import Site
from wild_server.storage.tables import LIVE, accounts, attempts, jobs
from wild_shared.protocol.jobs import SCAN, JobState
from wild_shared.protocol.people import Status

_SECONDS = (0.005, 0.025, 0.1, 0.25, 1, 5, 30)


class Metrics(Collector):
    def __init__(self, site: Site) -> None:
        self._site, self.registry = site, CollectorRegistry()
        self.requests = Histogram(
            "wildgrid_request_seconds",
            "Requests that this process answered. Claims and job reads may wait for news.",
            ("route", "status"),
            buckets=_SECONDS,
            registry=self.registry,
        )
        ProcessCollector(registry=self.registry)
        self.registry.register(self)

    def collect(self) -> Iterator[Metric]:
        count, scans, now = sa.select(sa.func.count()), jobs.c.kind == SCAN, self._site.now()
        with self._site.database.read() as db:

            def total(column: sa.ColumnElement[int], *conditions: sa.ColumnElement[bool]) -> float:
                return float(db.scalar(sa.select(sa.func.sum(column)).where(*conditions)) or 0)

            by_state = {state: db.scalar(count.where(jobs.c.state == state)) for state in JobState}
            by_status = {status: db.scalar(count.where(accounts.c.status == status)) for status in Status}
            units = {
                "open": total(jobs.c.units - jobs.c.validated - jobs.c.failed, jobs.c.state == JobState.RUNNING),
                "validated": total(jobs.c.validated),
                "failed": total(jobs.c.failed),
            }
            verdicts = {name: total(accounts.c[name]) for name in ("valid", "invalid", "errors")}
            single = (
                ("frames_validated", "Frames validated in all scans.", total(jobs.c.frames_validated, scans)),
                ("attempts_leased", "Attempts being computed.", db.scalar(count.select_from(attempts).where(LIVE))),
                ("machines_online", "Machines heard from in the last 90 seconds.", count_online(db, now)),
                ("month_sent_bytes", "Footage given to volunteers in this UTC month.", sent_this_month(db, now)),
                ("free_bytes", "Room in this coordinator's data folder.", shutil.disk_usage(self._site.folder).free),
            )
        for name, meaning, value in single:
            yield GaugeMetricFamily(f"wildgrid_{name}", meaning, value)
        for name, label, values in (
            ("jobs", "state", by_state),
            ("units", "state", units),
            ("accounts", "status", by_status),
            ("answers", "outcome", verdicts),
        ):
            family = GaugeMetricFamily(f"wildgrid_{name}", f"All {name}, by {label}.", labels=[label])
            for key, value in values.items():
                family.add_metric([str(key)], value or 0)
            yield family
