"""A seeded fleet that drives the real scheduler and database on a virtual clock.

Each machine claims a batch, computes it while sending heartbeats, and reports it. Speeds vary widely. Machines vanish
in mid-batch: some return and report late, and the others are replaced by new accounts.
"""

import heapq
import random
from collections import Counter
from dataclasses import dataclass, field
from itertools import count

from lab import START, Lab, answer, machine, result
from wild_server.refusals import Refused

UNIT_S = 60
BATCH = 4
HEARTBEAT_S = 200
IDLE_S = 120
SWEEP_S = 30
SLOW_SHARE, SLOW_SPEED = 0.05, 0.1
LEAVING = 0.01
"""The chance, for each batch, that a machine vanishes in the middle of it."""
HOUSE_SHARE = 0.03
"""The house's speed, as a share of the fleet's."""
TURNING_POINT = 25
VENDORS = ("pocl", "pocl", "intel", "nvidia", "amd")

INDEPENDENT = ("flaky", "lazy", "turncoat")
COLLUDING = ("driver", "script", "pair", "stealthy")
"""
flaky      hardware that gives a different wrong answer one time in five
lazy       does no work, and invents its own digest
turncoat   honest for TURNING_POINT answers, which earns trust, then lazy
driver     one vendor's faulty driver: the same wrong answer on all its machines, for one unit in five
script     lazy with a shared script, so that all give the same all-zero answer
pair       two accounts that always give each other's wrong answer
stealthy   two accounts that lie only when they hold the same unit at once
"""


@dataclass(frozen=True)
class Scenario:
    volunteers: int
    units: int
    bad: dict = field(default_factory=dict)
    """The share of volunteers of each kind."""
    replication: str = "quorum"
    house: bool = True
    seed: int = 0


@dataclass(frozen=True)
class Tally:
    done: bool
    hours: float
    computations: float
    """For each unit: all computing, the house's and that which was cut short included."""
    attempts: float
    """For each unit: all that were given out, begun or not."""
    wrong_accepted: Counter
    """Units on which a wrong answer was ever accepted, by the kind that gave it."""
    wrong_left: Counter
    """The same at the end."""
    wrong_left_of_caught: int
    liars: Counter
    caught: Counter
    """Accounts by kind; the honest are "honest"."""


@dataclass(eq=False)
class Volunteer:
    caller: object
    kind: str
    speed: float
    machine: object
    partner: "Volunteer | None" = None
    held: list = field(default_factory=list)
    agreed: set = field(default_factory=set)
    answers: int = 0


def simulate(scenario, folder):
    with Lab(folder, scenario.seed) as lab:
        return _Fleet(scenario, lab).run()


class _Fleet:
    def __init__(self, scenario, lab):
        self.scenario, self.lab, self.dice = scenario, lab, random.Random(scenario.seed + 1)
        self.events, self.order, self.everyone = [], count(), []
        self.computed, self.lies, self.liars = 0.0, {}, set()
        self.job = lab.submit(scenario.units, replication=scenario.replication)
        with lab.site.database.write() as db:
            db.exec_driver_sql("CREATE TABLE ever_accepted (fingerprint PRIMARY KEY)")
            db.exec_driver_sql(
                "CREATE TRIGGER watch AFTER UPDATE ON units WHEN new.accepted IS NOT old.accepted "
                "BEGIN INSERT OR IGNORE INTO ever_accepted VALUES (new.accepted); END"
            )
        kinds = [kind for kind, share in scenario.bad.items() for _ in range(round(share * scenario.volunteers))]
        for kind in kinds + ["honest"] * (scenario.volunteers - len(kinds)):
            self.enrol(kind)
        for kind in ("pair", "stealthy"):
            plotters = [volunteer for volunteer in self.everyone if volunteer.kind == kind]
            for one, other in zip(plotters[::2], plotters[1::2], strict=True):
                one.partner, other.partner = other, one
        if scenario.house:
            self.start(Volunteer(lab.account("house", "house"), "house", HOUSE_SHARE * scenario.volunteers, machine()))

    def enrol(self, kind):
        speed = SLOW_SPEED if self.dice.random() < SLOW_SHARE else self.dice.lognormvariate(0, 0.5)
        vendor = "amd" if kind == "driver" else self.dice.choice(VENDORS)
        self.start(Volunteer(self.lab.account(f"{kind}-{len(self.everyone)}"), kind, speed, machine(vendor=vendor)))

    def start(self, volunteer):
        self.everyone.append(volunteer)
        self.schedule(self.dice.uniform(0, IDLE_S), self.life(volunteer))

    def schedule(self, seconds, life):
        heapq.heappush(self.events, (self.lab.time + seconds, next(self.order), life))

    def run(self):
        keeper, limit = self.keep(), START + 100 * UNIT_S * (10 + self.scenario.units / self.scenario.volunteers)
        self.schedule(0, keeper)
        while self.lab.time < limit:
            self.lab.time, _, life = heapq.heappop(self.events)
            try:
                self.schedule(next(life), life)
            except Refused as refusal:
                assert "proved wrong" in str(refusal)
            except StopIteration:
                if life is keeper:
                    break
        return self.tally()

    def keep(self):
        """The coordinator's own clock, until the job and its audits are done."""
        auditing = (
            "SELECT 1 FROM units WHERE house_wanted UNION ALL SELECT 1 FROM attempts WHERE state = 'leased' LIMIT 1"
        )
        while self.lab.rows("SELECT 1 FROM jobs WHERE state = 'running'") or (
            self.scenario.house and self.lab.rows(auditing)
        ):
            self.lab.wait(0)
            yield SWEEP_S

    def life(self, volunteer):
        """Yields the seconds until the volunteer next acts."""
        while True:
            volunteer.held = self.lab.claim(volunteer.caller, BATCH, on=volunteer.machine).assignments
            if not volunteer.held:
                yield 10 if volunteer.kind == "house" else IDLE_S * self.dice.uniform(0.5, 1.5)
                continue
            leaves = volunteer.kind != "house" and self.dice.random() < LEAVING
            if leaves and volunteer.kind == "honest" and self.dice.random() < 0.5:
                self.computed += self.dice.random() * len(volunteer.held)
                return self.enrol("honest")
            finished = yield from self.compute(volunteer)
            if leaves:
                yield self.dice.uniform(600, 3600)
            if finished:
                self.lab.report(volunteer.caller, *(self.answer(volunteer, assignment) for assignment in finished))

    def compute(self, volunteer):
        idle = volunteer.kind in ("lazy", "script") or self.has_turned(volunteer)
        each, progress = 0.5 if idle else UNIT_S / volunteer.speed, 0.0
        while (left := (len(volunteer.held) - progress) * each) > 0:
            yield min(left, HEARTBEAT_S)
            self.computed += 0 if idle else min(left, HEARTBEAT_S) / each
            if left <= HEARTBEAT_S:
                break
            progress += HEARTBEAT_S / each
            drop = self.lab.claim(volunteer.caller, 0, volunteer.held, on=volunteer.machine).drop
            finished, rest = volunteer.held[: int(progress)], volunteer.held[int(progress) :]
            if rest and rest[0].attempt in drop:
                progress = len(finished)
            volunteer.held = finished + [assignment for assignment in rest if assignment.attempt not in drop]
        return volunteer.held

    def has_turned(self, volunteer):
        return volunteer.kind == "turncoat" and volunteer.answers >= TURNING_POINT

    def answer(self, volunteer, assignment):
        story = self.story(volunteer, assignment.size)
        volunteer.answers += 1
        if story != "true":
            self.lies.setdefault(result(assignment, story).fingerprint, []).append(volunteer)
            self.liars.add(volunteer)
        return answer(assignment, story)

    def story(self, volunteer, unit):
        kind, partner = volunteer.kind, volunteer.partner
        if kind == "stealthy" and any(assignment.size == unit for assignment in partner.held):
            volunteer.agreed.add(unit)
            partner.agreed.add(unit)
        if kind == "pair" or unit in volunteer.agreed:
            return f"pair {min(volunteer.caller.id, partner.caller.id)}"
        if kind == "script" or (kind == "driver" and unit % 5 == 0):
            return kind
        if kind == "lazy" or self.has_turned(volunteer) or (kind == "flaky" and self.dice.random() < 0.2):
            return f"own {self.dice.random()}"
        return "true"

    def tally(self):
        def wrong(statement):
            return [self.lies[fingerprint] for (fingerprint,) in self.lab.rows(statement) if fingerprint in self.lies]

        caught = {number for (number,) in self.lab.rows("SELECT id FROM accounts WHERE status = 'caught'")}
        left = wrong("SELECT accepted FROM units WHERE state = 'validated'")
        job = self.lab.job(self.job)
        return Tally(
            done=job.validated == job.units,
            hours=(self.lab.time - START) / 3600,
            computations=self.computed / job.units,
            attempts=self.lab.rows("SELECT count(*) FROM attempts")[0][0] / job.units,
            wrong_accepted=Counter(liars[0].kind for liars in wrong("SELECT fingerprint FROM ever_accepted")),
            wrong_left=Counter(liars[0].kind for liars in left),
            wrong_left_of_caught=sum(any(liar.caller.id in caught for liar in liars) for liars in left),
            liars=Counter(liar.kind for liar in self.liars),
            caught=Counter(volunteer.kind for volunteer in self.everyone if volunteer.caller.id in caught),
        )


def scenarios(volunteers, units):
    """The benchmark's scenarios by name, at any size."""
    independent = {"flaky": 0.04, "lazy": 0.03, "turncoat": 0.03}
    colluding = {"driver": 0.02, "script": 0.02, "pair": 0.02, "stealthy": 0.02, "turncoat": 0.02}
    return {
        "honest": Scenario(volunteers, units),
        "honest-adaptive": Scenario(volunteers, units, replication="adaptive"),
        "bad": Scenario(volunteers, units, independent),
        "colluding": Scenario(volunteers, units, colluding),
        "colluding-adaptive": Scenario(volunteers, units, colluding, "adaptive"),
        "honest-no-house": Scenario(volunteers, units, house=False),
        "bad-no-house": Scenario(volunteers, units, independent, house=False),
    }
