"""Work stealing: first the pool with stand-in devices, whose timing a test controls, and then real ones."""

import threading
from itertools import count, islice

import pytest

from footage import random_model, write_clip
from wild_kernels.devices import choose_devices
from wild_kernels.engine import Engine
from wild_kernels.scanning.pool import Pool
from wild_kernels.scanning.scanner import Scanner
from wild_shared.errors import Cancelled, DeviceError
from wild_shared.settings import ScanSettings
from wild_shared.video.index import index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans


@pytest.fixture
def release():
    """Lets stuck devices go when the test ends."""
    event = threading.Event()
    yield event
    event.set()


def pool_of(hang_s=60, **devices):
    pool = Pool([(name, lambda device=device: [device, device]) for name, device in devices.items()], hang_s)
    pool.wait_until_ready()
    return pool


def answers(pool, items, stop=None):
    return (answer for _, answer in pool.map(lambda device, item: device(item), items, lambda _: 1, stop))


def once_other_has_begun(misbehave):
    """A good device, and a bad one that is sure to get a task."""
    begun = threading.Event()

    def bad(item):
        begun.set()
        return misbehave(item)

    return {"good": lambda item: begun.wait() and item * item, "bad": bad}


def test_a_stuck_device_does_not_hold_up_the_end(release):
    pool = pool_of(**once_other_has_begun(lambda _: release.wait()))
    assert list(answers(pool, range(50))) == [n * n for n in range(50)]
    assert {worker.failure for worker in pool.workers} == {None}


def test_a_failing_device_is_dropped_and_its_work_goes_to_the_other():
    pool = pool_of(**once_other_has_begun(lambda _: 1 / 0))
    assert list(answers(pool, range(50))) == [n * n for n in range(50)]
    assert {worker.name for worker in pool.ready} == {"good"}


def test_when_the_last_device_hangs_the_scan_fails_and_names_it(release):
    with pytest.raises(DeviceError, match="only gave no answer"):
        list(answers(pool_of(hang_s=0.3, only=lambda _: release.wait()), range(3)))


def test_only_a_few_items_are_taken_ahead_of_the_consumer():
    source = count()
    assert list(islice(answers(pool_of(a=abs, b=abs), source), 100)) == list(range(100))
    assert next(source) <= 105


def test_a_stop_reaches_a_scan_that_is_waiting(release):
    stop = threading.Event()
    with pytest.raises(Cancelled):
        list(answers(pool_of(only=lambda _: (stop.set(), release.wait())), range(3), stop))


@pytest.fixture(scope="module")
def unit(tmp_path_factory):
    index = index_video(path := write_clip(tmp_path_factory.mktemp("clip") / "clip.mp4", count=640, size=(160, 96)))
    frames = index.select(None)
    return cut_slice(path, index, plan_spans(index, frames)[0], frames), random_model().network, ScanSettings(stride=4)


def test_two_real_devices_share_a_scan_and_give_the_bytes_of_one(two_devices, engine, unit):
    with Engine([device.id for device in two_devices]) as both:
        assert both.scan(*unit).to_bytes() == engine.scan(*unit).to_bytes()
        assert len(both.batches_by_device) == 2 and min(both.batches_by_device.values()) > 0


@pytest.mark.parametrize("fault", ["fails", "hangs"])
def test_a_real_device_that_breaks_mid_scan_changes_nothing(two_devices, engine, unit, monkeypatch, release, fault):
    expected, honest, struck = engine.scan(*unit).to_bytes(), Scanner.scores, threading.Event()

    def faulty(scanner, *arguments):
        if scanner.session.device != two_devices[1]:
            struck.wait()
            return honest(scanner, *arguments)
        struck.set()
        return release.wait() if fault == "hangs" else scanner.session.buffer("impossible", 1 << 60)

    with Engine([device.id for device in two_devices]) as both:
        monkeypatch.setattr(Scanner, "scores", faulty)
        assert both.scan(*unit).to_bytes() == expected
        assert fault == "hangs" or both.devices == two_devices[:1]
        release.set()


def test_a_device_that_starts_to_answer_wrongly_fails_the_repeated_self_test(monkeypatch):
    honest = Scanner.scores
    with Engine() as engine:
        engine.self_test()
        monkeypatch.setattr(Scanner, "scores", lambda *arguments: honest(*arguments) ^ 1)
        with pytest.raises(DeviceError, match="wrong answer in the self-test"):
            engine.self_test()


def test_hardware_that_two_platforms_list_is_used_once_unless_both_are_named(two_devices):
    assert sum(choices[0].kind == "cpu" for choices in choose_devices()) <= 1
    assert choose_devices([device.id for device in two_devices]) == [[device] for device in two_devices]
