"""Any order of claims, reports, silences and admins' acts keeps the invariants, and can still be finished."""

import tempfile
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from lab import WINDOWS, Lab, answer, failure, machine, result
from wild_server.jobs.control import cancel_job, retry_job
from wild_server.people.accounts import set_status
from wild_server.people.tokens import OPERATOR
from wild_server.refusals import Refused
from wild_shared.protocol.people import Status
from wild_shared.protocol.work import Outcome

WHO = st.integers(0, 4)
DEEDS = st.sampled_from(["true", "true", "true", "plot", "plot", "noise", Outcome.ERROR, Outcome.RELEASED])


class LifeCycle(RuleBasedStateMachine):
    @initialize(replication=st.sampled_from(["quorum", "adaptive"]), seed=st.integers(0, 9), units=st.integers(1, 3))
    def open(self, replication, seed, units):
        self.folder = tempfile.TemporaryDirectory()
        self.lab = Lab(Path(self.folder.name), seed)
        self.job, self.adaptive = self.lab.submit(units, replication=replication), replication == "adaptive"
        self.callers = [self.lab.account("h", "house"), *map(self.lab.account, "abcd")]
        self.given, self.acknowledged = [], {}
        with self.lab.site.database.write() as db:
            db.exec_driver_sql("UPDATE accounts SET streak = 50, audited = 1 WHERE name = 'a'")

    @rule(who=WHO, want=st.integers(1, 3), key=st.sampled_from(["one", "two"]))
    def claim(self, who, want, key):
        with suppress(Refused):
            work = self.lab.claim(self.callers[who], want, on=machine(key))
            self.given += [(self.callers[who], assignment) for assignment in work.assignments]

    @precondition(lambda self: self.given)
    @rule(place=st.integers(0, 30), deed=DEEDS)
    def report(self, place, deed):
        """Also on attempts that were reported, have expired or were cancelled."""
        caller, assignment = self.given[-1 - place % len(self.given)]
        story = "true" if caller.role == "house" else f"{deed} {assignment.attempt * (deed == 'noise')}".strip()
        with suppress(Refused):
            if isinstance(deed, Outcome):
                self.lab.report(caller, failure(assignment, deed))
            elif self.lab.report(caller, answer(assignment, story))[0].recorded:
                self.acknowledged.setdefault(assignment.attempt, result(assignment, story).fingerprint)

    @rule(who=WHO, deed=DEEDS)
    def claim_and_report(self, who, deed):
        self.claim(who, 1, "one")
        if self.given:
            self.report(0, deed)

    @rule(seconds=st.sampled_from([25, 130, 400]))
    def wait(self, seconds):
        self.lab.wait(seconds)

    @rule(who=st.integers(1, 4), status=st.sampled_from([Status.ACTIVE, *Status]))
    def change_status(self, who, status):
        set_status(self.lab.site, OPERATOR, self.callers[who].id, status)

    @precondition(lambda self: len(self.given) > 4)
    @rule(act=st.sampled_from([retry_job, retry_job, retry_job, cancel_job]))
    def steer(self, act):
        with suppress(Refused):
            act(self.lab.site, self.lab.owner, self.job)

    @invariant()
    def every_accepted_answer_has_the_backing_that_it_needs(self):
        voices = defaultdict(list)
        for row in self.lab.rows("SELECT * FROM attempts WHERE state = 'answered' AND verdict != 'void'"):
            voices[row.unit_id, row.round, row.fingerprint].append(row)
        stored = set(self.lab.rows("SELECT unit_id, fingerprint FROM answers"))
        for unit in self.lab.rows("SELECT * FROM units WHERE state = 'validated'"):
            backing = voices[unit.id, unit.round, unit.accepted]
            alone = any(row.house or (row.alone and self.adaptive) for row in backing)
            assert alone or len({row.account_id for row in backing}) >= 2
            assert (unit.id, unit.accepted) in stored

    @invariant()
    def nothing_acknowledged_is_lost_or_counted_twice(self):
        assert dict(self.lab.rows("SELECT id, fingerprint FROM attempts WHERE state = 'answered'")) == self.acknowledged
        valid = Counter(
            account for (account,) in self.lab.rows("SELECT account_id FROM attempts WHERE verdict = 'valid'")
        )
        for account in self.lab.rows("SELECT * FROM accounts"):
            assert (account.valid, account.windows) == (valid[account.id], valid[account.id] * WINDOWS)

    @invariant()
    def progress_is_a_count_of_the_units(self):
        states = Counter(state for (state,) in self.lab.rows("SELECT state FROM units"))
        (job,), (video,) = self.lab.rows("SELECT * FROM jobs"), self.lab.rows("SELECT * FROM job_videos")
        assert (job.validated, job.failed) == (video.validated, video.failed) == (states["validated"], states["failed"])
        assert (job.state == "running") == bool(states["open"])

    @invariant()
    def only_active_accounts_hold_attempts_and_the_caught_have_no_say(self):
        joined = "SELECT 1 FROM attempts JOIN accounts ON accounts.id = account_id WHERE"
        assert not self.lab.rows(f"{joined} status != 'active' AND state = 'leased'")
        assert not self.lab.rows(f"{joined} status = 'caught' AND verdict != 'void'")

    def teardown(self):
        if not hasattr(self, "lab"):
            return
        with self.folder, self.lab as lab:
            if lab.job(self.job).state != "cancelled":
                lab.wait(1000)
                lab.work(self.callers[0], most=50)
                retry_job(lab.site, lab.owner, self.job)
                lab.work(self.callers[0], most=50)
                assert lab.job(self.job).validated == lab.job(self.job).units


TestLifeCycle = LifeCycle.TestCase
TestLifeCycle.settings = settings(
    max_examples=40,
    stateful_step_count=50,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
