"""A real site on a virtual clock, driven without HTTP. Its jobs have made-up units; `size` says which unit is which."""

import hashlib
import random
from contextlib import AbstractContextManager

import numpy as np
import sqlalchemy as sa

from footage import random_model
from wild_server.jobs.creation import Plan, insert_job
from wild_server.jobs.views import describe_job
from wild_server.people.accounts import add_account, describe_account
from wild_server.people.tokens import Caller
from wild_server.scheduling.leases import answer_claims
from wild_server.scheduling.reports import record_reports
from wild_server.scheduling.sweeps import sweep
from wild_server.site import Site
from wild_server.storage.uploads import receive
from wild_shared.files import sha256
from wild_shared.protocol.base import PROTOCOL
from wild_shared.protocol.jobs import NewJob, NewVideo
from wild_shared.protocol.people import Role
from wild_shared.protocol.work import Claim, DeviceInfo, Machine, Outcome, Report
from wild_shared.results.features import ARITHMETIC, FEATURES, ScanResult
from wild_shared.video.spans import Span

WINDOWS = 1350
START = 1_800_000_000.0


def machine(key="one", vendor="pocl"):
    device = DeviceInfo(name="cpu", vendor=vendor, platform=vendor, kind="cpu")
    return Machine(key=key, name=key, version="test", devices=(device,))


def claim_body(on=None, **fields):
    return Claim(protocol=PROTOCOL, arithmetic=ARITHMETIC, machine=on or machine(), **fields)


def result(assignment, story="true", **fields):
    """Results for one unit agree exactly when they tell the same story."""
    digest = hashlib.sha256(f"{assignment.size} {story}".encode()).digest()
    features = np.zeros(assignment.rows, FEATURES)
    features["decoded"], features["red"] = 1, len(story)
    return ScanResult(features, digest, **fields)


def answer(assignment, story="true", **fields):
    content = result(assignment, story, **fields).to_bytes()
    return Report(attempt=assignment.attempt, outcome=Outcome.ANSWERED, result=content)


def failure(assignment, outcome=Outcome.ERROR):
    return Report(attempt=assignment.attempt, outcome=outcome, error="it broke")


def only(replies):
    (reply,) = replies
    if isinstance(reply, Exception):
        raise reply
    return reply


class Lab(AbstractContextManager):
    def __init__(self, folder, seed=0, database=None):
        self.time = START
        self.site = Site(folder, database, clock=lambda: self.time, dice=random.Random(seed))
        hurry = "SET synchronous_commit = off; COMMIT" if database else "PRAGMA synchronous=OFF"
        sa.event.listen(self.site.database.engine, "connect", lambda db, _: db.execute(hurry))
        self.site.database.close()
        self.owner = self.account("owner", "researcher")
        self._units = 0

    def __exit__(self, *_):
        self.site.__exit__()

    def account(self, name, role="volunteer", invited=True):
        with self.site.database.write() as db:
            return Caller(add_account(db, self.time, name, Role(role), invited=invited), name, Role(role), invited)

    def upload(self, content):
        receive(self.site, self.owner.id, sha256(content), 0, len(content), [content])
        return sha256(content)

    def submit(self, units, **options):
        model, video = random_model(), NewVideo(name="video", sha256=self.upload(b"stands for a video"))
        numbers = range(self._units + 1, self._units + units + 1)
        spans = [Span(lead=n, start=n, stop=n + 1, first_frame=n, stop_frame=n + 1, rows=1, size=n) for n in numbers]
        self._units += units
        request = NewJob(model=self.upload(model.to_bytes()), videos=(video,), name=f"up to {self._units}", **options)
        return insert_job(self.site, self.owner, request, model, [Plan(video, spans, WINDOWS)])

    def claim(self, caller, want=1, held=(), **fields):
        body = claim_body(want=want, held=tuple(a.attempt for a in held), **fields)
        return only(answer_claims(self.site, [(caller, body)]))

    def take(self, caller, **fields):
        (assignment,) = self.claim(caller, **fields).assignments
        return assignment

    def report(self, caller, *reports):
        return only(record_reports(self.site, [(caller, reports)]))

    def work(self, caller, story="true", most=10**6):
        """Answer units one by one until none is given. Returns their assignments."""
        done = []
        while len(done) < most and (given := self.claim(caller).assignments):
            self.report(caller, answer(given[0], story))
            done += given
        return done

    def wait(self, seconds):
        self.time += seconds
        sweep(self.site)

    def job(self, job):
        with self.site.database.read() as db:
            return describe_job(db, self.time, self.owner, job)

    def standing(self, caller):
        with self.site.database.read() as db:
            return describe_account(db, self.time, caller.id)

    def rows(self, statement):
        with self.site.database.read() as db:
            return db.exec_driver_sql(statement).all()
