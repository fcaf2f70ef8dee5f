"""The daemon in this process, on a real device and a real coordinator, while things go wrong around it."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from processes import until
from wild_client import daemon, workbench
from wild_client.backoff import Backoff
from wild_client.connection import Connection, Refused
from wild_client.home import Home
from wild_kernels.engine import Engine
from wild_shared.errors import Cancelled, DeviceError, VideoError
from wild_shared.files import sha256


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setattr(daemon, "HEARTBEAT_S", 0.2)
    monkeypatch.setattr(daemon, "WAIT_S", 1)
    monkeypatch.setattr(daemon, "is_unplugged", lambda: False)
    return Home(tmp_path / "home")


@pytest.fixture
def researcher(api):
    client = api.account("researcher")
    client.submit(api.clip(count=200), unit_frames=10)
    return client


@pytest.fixture
def endless_scans(monkeypatch):
    """Scans that run until they are stopped. Holds the stop event of each."""
    begun = []

    def scan(*_, stop):
        begun.append(stop)
        stop.wait()
        raise Cancelled

    monkeypatch.setattr(Engine, "scan", scan)
    return begun


@contextmanager
def running(api, home, role="house"):
    with closing(Connection(api.address, api.account(role).token)) as connection, ThreadPoolExecutor() as pool:
        volunteer = daemon.Daemon(home, connection)
        ended = pool.submit(volunteer.run)
        try:
            yield ended
        finally:
            volunteer.stop()


def says(home, words):
    status = home.folder / "status.json"
    return until(lambda: status.exists() and words in status.read_text())


def states(researcher):
    return [attempt["state"] for unit in researcher.ok("GET", "/jobs/1/units") for attempt in unit["attempts"]]


def test_cancelling_stops_the_scans_and_clears_their_files(api, home, researcher, endless_scans):
    with running(api, home):
        until(lambda: endless_scans)
        researcher.ok("POST", "/jobs/1/cancel")
        until(lambda: all(stop.is_set() for stop in endless_scans) and not any(home.work.iterdir()))

    assert set(states(researcher)) == {"cancelled"}


def test_the_next_slice_is_downloaded_during_a_scan_and_stopping_gives_all_back(api, home, researcher, endless_scans):
    with running(api, home) as ended:
        until(lambda: len(list(home.work.glob("*.slice"))) > len(endless_scans) > 0)

    assert ended.result() is None
    assert set(states(researcher)) == {"released"}


def test_unplugging_gives_work_back_and_plugging_in_takes_it_up(api, home, researcher, endless_scans, monkeypatch):
    with running(api, home, "volunteer"):
        until(lambda: endless_scans)
        monkeypatch.setattr(daemon, "is_unplugged", lambda: True)
        says(home, "paused on battery")
        until(lambda: set(states(researcher)) == {"released"})
        monkeypatch.setattr(daemon, "is_unplugged", lambda: False)

        assert until(lambda: "leased" in states(researcher))


def test_the_monthly_cap_stops_downloads_until_it_is_raised(api, home, researcher):
    home.config.write_text("monthly_gb = 20e-6")
    with running(api, home):
        says(home, "download limit")
        assert 0 < researcher.ok("GET", "/jobs/1")["validated"] < 10
        home.config.write_text("monthly_gb = inf\nmbit_per_s = 100")

        assert until(lambda: researcher.ok("GET", "/jobs/1")["state"] == "done")


@pytest.mark.parametrize("fault", [DeviceError("the GPU fell off"), VideoError("no decoder"), MemoryError()])
def test_a_machine_that_fails_every_unit_rests_and_does_not_drain_the_queue(api, home, researcher, monkeypatch, fault):
    def scan(*_, **__):
        raise fault

    monkeypatch.setattr(Engine, "scan", scan)
    monkeypatch.setattr(Engine, "width", 1)
    with running(api, home):
        says(home, "resting after a failure")

    assert len(states(researcher)) <= 6
    assert ("error" in states(researcher)) == isinstance(fault, VideoError)


def test_a_device_that_fails_a_later_self_test_is_given_up_until_it_passes_again(api, home, monkeypatch):
    def fail_once(_):
        monkeypatch.setattr(daemon, "SELF_TEST_S", 1000)
        raise DeviceError("wrong answer to the known question")

    monkeypatch.setattr(daemon, "SELF_TEST_S", 0.5)
    monkeypatch.setattr(daemon, "Backoff", lambda *given: Backoff(2, 2) if given else Backoff())
    monkeypatch.setattr(Engine, "self_test", fail_once)
    researcher = api.account("researcher")
    with running(api, home):
        says(home, "wrong answer to the known question")
        researcher.submit(api.clip())

        assert until(lambda: researcher.ok("GET", "/jobs/1")["state"] == "done")


def test_a_unit_that_keeps_crashing_the_client_is_reported_and_not_tried_for_ever(api, home, researcher, monkeypatch):
    monkeypatch.setattr(workbench, "MOST_STARTS", 0)
    with running(api, home):
        until(lambda: "error" in states(researcher))

    assert "ended abruptly" in researcher.get("/jobs/1/units").text


def test_a_suspended_account_ends_the_daemon_with_the_reason(api, home):
    admin = api.account("admin")
    with running(api, home, "volunteer") as ended:
        says(home, "idle")
        admin.ok("PATCH", "/accounts/2", json={"status": "suspended"})

        with pytest.raises(Refused, match="suspended; ask"):
            ended.result()


def test_lost_footage_fails_its_units_without_a_rest_and_can_be_sent_again(api, home, researcher):
    api.site.files.remove(sha256(clip := api.clip(count=200)))
    with running(api, home):
        until(lambda: researcher.ok("GET", "/jobs/1")["failed"] == 20)
        assert "has lost the file" in researcher.ok("GET", "/jobs/1/units")[0]["attempts"][0]["error"]
        researcher.upload(clip)
        researcher.ok("POST", "/jobs/1/retry")

        assert until(lambda: researcher.ok("GET", "/jobs/1")["validated"] == 20)


def test_work_that_arrives_after_a_pause_is_given_back_unscanned(api, home, endless_scans, monkeypatch):
    monkeypatch.setattr(daemon, "WAIT_S", 25)
    researcher = api.account("researcher")
    with running(api, home):
        says(home, "no work is waiting")
        home.pause_file.touch()
        says(home, "paused")
        researcher.submit(api.clip())
        until(lambda: "released" in states(researcher))

    assert not endless_scans
