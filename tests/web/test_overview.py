"""What the dashboard reads of jobs and units."""

from itertools import product

import sqlalchemy as sa

from lab import Lab
from wild_server.jobs.overview import fleet, strip
from wild_server.jobs.paging import computing_by_job, unit_page
from wild_server.jobs.pulse import take_pulse
from wild_server.storage.tables import jobs, units
from wild_shared.protocol.jobs import UnitState


def test_throughput_counts_each_validated_frame_once_and_gives_the_time_to_finish(tmp_path):
    with Lab(tmp_path) as lab:
        lab.submit(50)
        house = lab.account("house", "house")
        for _ in range(2):
            lab.wait(10)
            lab.work(house, most=10)
            take_pulse(lab.site)
            take_pulse(lab.site)
        with lab.site.database.read() as db:
            found = fleet(db, lab.time)

    assert (found.rates[-3:], found.rate, found.units_left, found.seconds_left) == ([0, 1, 1], 1, 30, 30)


def test_a_page_of_units_holds_only_its_own_jobs_in_order_for_every_state_and_place(tmp_path, database):
    with Lab(tmp_path, database=database) as lab:
        for size in (7, 9, 5):
            lab.submit(size)
        house = lab.account("house", "house")
        lab.work(house, most=8)
        held = lab.claim(house, want=2).assignments
        with lab.site.database.read() as db:
            everything = db.execute(sa.select(units).order_by(units.c.id)).all()
            for job, state, after in product((1, 2, 3), (None, *UnitState), (0, 9, 15)):
                own = [u.id for u in everything if u.job_id == job and state in (None, u.state) and u.id > after]
                assert [unit.id for unit, _ in unit_page(db, job, state, after, 4)] == own[:4]
            assert computing_by_job(db).total() == len(held) == 2


def test_a_long_jobs_strip_shows_a_failed_unit_that_its_sample_misses(tmp_path, database):
    with Lab(tmp_path, database=database) as lab:
        lab.submit(3)
        lab.submit(1200)
        with lab.site.database.write() as db:
            db.execute(units.update().where(units.c.id == 3 + 601).values(state="failed", wanted=0))
            db.execute(jobs.update().where(jobs.c.id == 2).values(failed=1))
            runs = strip(db, db.execute(sa.select(jobs).where(jobs.c.id == 2)).one())

    assert runs == [("open", 0, 60), ("failed", 60, 1), ("open", 61, 59)]
