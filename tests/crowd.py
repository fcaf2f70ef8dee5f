"""A crowd of volunteers over real HTTP, who hand in a ready-made result for whatever they are given."""

import asyncio
import base64
import json
import time
from collections import deque
from dataclasses import dataclass, field

import aiohttp
import numpy as np
import sqlalchemy as sa

from footage import random_model, write_clip
from lab import claim_body, machine
from wild_server.footage.indexes import ensure_index
from wild_server.jobs.creation import insert_job, plan_video
from wild_server.people.accounts import add_account
from wild_server.people.tokens import Caller, digest_of
from wild_server.storage.batching import insert_rows
from wild_server.storage.tables import TokenKind, accounts, machines, tokens
from wild_server.storage.uploads import receive
from wild_shared.files import sha256
from wild_shared.protocol.base import API, MAX_JOB_VIDEOS
from wild_shared.protocol.jobs import NewJob, NewVideo
from wild_shared.protocol.people import Role, Status
from wild_shared.results.features import FEATURES, ScanResult

FRAMES = 300
BATCH = 8
QUOTA = 16
"""What an account has after a dozen valid answers."""


def queue_clips(site, count):
    """Jobs of `count` videos in all, each a camera trap's clip and one unit. They share one file."""
    with site.database.write() as db:
        owner = Caller(add_account(db, site.now(), "owner", Role.RESEARCHER), "owner", Role.RESEARCHER, True)
    model, clip = random_model(), write_clip(site.scratch / "clip.mp4", FRAMES, rate=30, gop=30).read_bytes()
    for content in (clip, model.to_bytes()):
        receive(site, owner.id, sha256(content), 0, len(content), [content])
    index, one = ensure_index(site, owner.id, sha256(clip)), NewVideo(name="clip", sha256=sha256(clip))
    for first in range(0, count, MAX_JOB_VIDEOS):
        videos = [one.model_copy(update={"name": f"{n}.mp4"}) for n in range(first, min(first + MAX_JOB_VIDEOS, count))]
        request = NewJob(model=sha256(model.to_bytes()), videos=videos, unit_frames=FRAMES)
        plan = plan_video(one, index, request, request.analysis.scan_settings(model.scale))
        insert_job(site, owner, request, model, [plan._replace(video=video) for video in videos])


def register(site, count):
    """Volunteers who have worked here before, each with one machine. Returns their tokens."""
    now, known = site.now(), {"role": Role.VOLUNTEER, "status": Status.ACTIVE, "invited": True, "audited": True}
    with site.database.write() as db:
        insert_rows(db, accounts, [known | {"name": f"v{n}", "created": now, "quota": QUOTA} for n in range(count)])
        ids = db.scalars(sa.select(accounts.c.id).where(accounts.c.role == Role.VOLUNTEER)).all()
        token = {"kind": TokenKind.API, "label": "", "created": now}
        insert_rows(db, tokens, [token | {"account_id": n, "digest": digest_of(f"token-{n}")} for n in ids])
        insert_rows(db, machines, [machine().model_dump() | {"account_id": n, "last_seen": 0.0} for n in ids])
    return [f"token-{n}" for n in ids]


def _result():
    """Random, so that no database can compress it."""
    features = np.frombuffer(np.random.default_rng(0).bytes(FRAMES * FEATURES.itemsize), FEATURES).copy()
    features["decoded"], features["red"] = 1, features["red"] & 0xFFFFFF
    return base64.urlsafe_b64encode(ScanResult(features, bytes(32)).to_bytes())


_REPORT = b'{"attempt":"%s","outcome":"answered","result":"' + _result() + b'"}'
_CLAIM = claim_body().model_dump(mode="json")


def reports_body(attempts):
    return b'{"reports":[%s]}' % b",".join(_REPORT % attempt.encode() for attempt in attempts)


def claim_json(want, held=()):
    return json.dumps(_CLAIM | {"want": want, "held": list(held)}).encode()


@dataclass
class Crowd:
    """A request that gets no answer is sent again to the next address, as a reverse proxy would."""

    addresses: list
    tokens: list
    given: dict = field(default_factory=dict)
    """The tokens to which each attempt was given."""
    acknowledged: list = field(default_factory=list)
    seconds: list = field(default_factory=list)
    """What each request took."""
    resent: int = 0

    def __post_init__(self):
        self._resting = deque(self.tokens)

    async def post(self, http, token, path, body, lane=0):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        started = time.perf_counter()
        for turn in range(lane, lane + len(self.addresses)):
            try:
                url = self.addresses[turn % len(self.addresses)] + API + path
                async with http.post(url, data=body, headers=headers) as response:
                    assert response.ok, await response.text()
                    reply = await response.json()
                self.seconds.append(time.perf_counter() - started)
                return reply
            except aiohttp.ClientError:
                self.resent += 1
        raise AssertionError("no coordinator answers")

    async def claim(self, http, token, want, held=(), lane=0):
        work = await self.post(http, token, "/work/claims", claim_json(want, held), lane)
        assert not work["drop"]
        attempts = [assignment["attempt"] for assignment in work["assignments"]]
        for attempt in attempts:
            self.given.setdefault(attempt, set()).add(token)
        return attempts

    async def compute(self, http, token, lane):
        if attempts := await self.claim(http, token, BATCH, lane=lane):
            receipts = await self.post(http, token, "/work/reports", reports_body(attempts), lane)
            self.acknowledged += [receipt["attempt"] for receipt in receipts if receipt["recorded"]]

    def repeat(self, visit, done, at_once):
        """Each volunteer in turn makes a `visit(http, token, lane)`, so many at once, until `done()`."""

        async def turns(http, lane):
            while not done():
                token = self._resting.popleft()
                await visit(http, token, lane)
                self._resting.append(token)

        _together(lambda http: [turns(http, lane) for lane in range(at_once)])

    def keep_one_out(self):
        """The volunteer whose turn is furthest off takes a unit."""
        _together(lambda http: [self.claim(http, self._resting[-1], 1)])

    def stampede(self, visit):
        """Every volunteer makes a `visit(http, token, number)` at once, each on a new connection."""
        return _together(lambda http: [visit(http, token, number) for number, token in enumerate(self.tokens)])


def _together(visits):
    async def run():
        patience = aiohttp.ClientTimeout(total=90, sock_connect=10)  # the daemon's
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), timeout=patience) as http:
            return await asyncio.gather(*visits(http))

    return asyncio.run(run())
