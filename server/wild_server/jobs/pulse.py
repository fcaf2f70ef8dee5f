"""The fleet's throughput, from notes of how many frames have been validated."""

import sqlalchemy as sa

from wild_server.site import Site
from wild_server.storage.tables import jobs, pulses
from wild_shared.protocol.jobs import SCAN

STEP_S = 10
STEPS = 90

_VALIDATED = sa.select(sa.func.coalesce(sa.func.sum(jobs.c.frames_validated), 0)).where(
    jobs.c.kind == SCAN, jobs.c.units > 0
)
_NEWEST = sa.select(pulses.c.frames).order_by(pulses.c.id.desc()).limit(1)


def take_pulse(site: Site) -> None:
    """Nothing is written while the fleet is idle."""
    with site.database.read() as db:
        if db.scalar(_VALIDATED) == db.scalar(_NEWEST):
            return
    with site.database.write() as db:
        before, frames = db.scalar(_NEWEST) or 0, db.execute(_VALIDATED).scalar_one()
        db.execute(pulses.delete().where(pulses.c.time < site.now() - (STEPS + 1) * STEP_S))
        db.execute(pulses.insert().values(time=site.now(), frames=frames, gained=max(frames - before, 0)))


def throughput(db: sa.Connection, now: float) -> list[float]:
    """Frames a second in each of the last STEPS steps, oldest first."""
    rates = [0.0] * STEPS
    for pulse in db.execute(sa.select(pulses).where(pulses.c.time > now - STEPS * STEP_S, pulses.c.time <= now)):
        rates[STEPS - 1 - min(int((now - pulse.time) // STEP_S), STEPS - 1)] += pulse.gained / STEP_S
    return rates


def present_rate(rates: list[float]) -> float:
    """Over the last minute, or since the work began if that is later. Slow units are given longer."""
    for steps in (60 // STEP_S, STEPS // 3):
        recent = rates[-steps:]
        if any(recent):
            begun = 0 if any(rates[:-steps]) else next(step for step, rate in enumerate(recent) if rate)
            return sum(recent) / (len(recent) - begun)
    return 0
