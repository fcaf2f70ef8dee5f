"""Downloads, uploads and the outbox, against a real coordinator."""

import shutil
import ssl
import subprocess
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import wild
from footage import random_model, write_clip
from lab import answer
from wild.remote import coordinator
from wild.remote.fetching import fetch_video
from wild_client.connection import Connection, Unavailable
from wild_client.outbox import Outbox
from wild_shared.errors import InputError
from wild_shared.protocol.jobs import JobVideo
from wild_shared.protocol.people import Account


@pytest.fixture
def holder(api):
    """A volunteer's connection, an attempt that it holds, and the whole slice."""
    api.account("researcher").submit(api.clip())
    client = api.account("house")
    (assignment,) = client.claim().assignments
    with closing(Connection(api.address, client.token)) as connection:
        yield connection, assignment, client.ok("GET", f"/work/attempts/{assignment.attempt}/slice")


def test_a_download_goes_on_from_what_is_on_disk(holder, tmp_path):
    connection, assignment, whole = holder
    target, counted = tmp_path / "slice", []
    target.write_bytes(whole[:-500])
    connection.download(f"/work/attempts/{assignment.attempt}/slice", target, counted.append)

    assert target.read_bytes() == whole
    assert sum(counted) == 501


@pytest.mark.parametrize("length", [100, 10**6])
def test_a_damaged_download_is_thrown_away_and_the_next_is_whole(holder, tmp_path, length):
    connection, assignment, whole = holder
    path, target = f"/work/attempts/{assignment.attempt}/slice", tmp_path / "slice"
    target.write_bytes(b"?" * length)
    with pytest.raises(Unavailable, match="hash"):
        connection.download(path, target)
    connection.download(path, target)

    assert target.read_bytes() == whole


def test_a_result_waits_on_disk_through_an_outage_and_a_restart(api, holder, tmp_path):
    connection, assignment, _ = holder
    outbox = Outbox(tmp_path / "outbox")
    outbox.put(answer(assignment))
    with closing(Connection(f"{api.address}/elsewhere")) as astray, pytest.raises(Exception, match="Not Found"):
        outbox.send(astray)
    (tmp_path / "outbox" / ".cut-short.part").write_text('{"attempt": "')
    Outbox(tmp_path / "outbox").send(connection)

    assert connection.call("GET", "/me", Account).valid == 1
    assert list((tmp_path / "outbox").iterdir()) == []


def test_an_upload_goes_in_pieces_and_nothing_is_sent_twice(api, tmp_path, monkeypatch):
    monkeypatch.setattr("wild_client.connection.PIECE_BYTES", 1000)
    (tmp_path / "file").write_bytes(bytes(range(250)) * 16)
    shares = []

    def interrupt(share):
        shares.append(share)
        if share == 0.5:
            raise KeyboardInterrupt

    with coordinator.Coordinator(api.address, api.account("researcher").token) as lab:
        with pytest.raises(KeyboardInterrupt):
            lab.upload(tmp_path / "file", interrupt)
        digest = lab.upload(tmp_path / "file", shares.append)
        sent = len(shares)
        lab.upload(tmp_path / "file", shares.append)

    assert shares.count(0.25) == 1
    assert len(shares) == sent
    assert api.site.files.path(digest).read_bytes() == (tmp_path / "file").read_bytes()


def test_fetching_never_overwrites_the_results_of_another_video(api, tmp_path):
    access = {"server": api.address, "token": api.account("researcher").token}
    for seed in (0, 1):
        wild.submit(write_clip(tmp_path / "clip.mp4", seed=seed), random_model(), **access)
    with coordinator.Coordinator(**access) as lab:
        (first,), (second,) = (lab.fetch(job, tmp_path / "out") for job in (1, 2))

    assert "only 0 of 1 units are validated" in first.error
    assert "holds the results of other footage" in second.error


def test_a_name_from_the_coordinator_cannot_lead_out_of_the_output_folder(tmp_path):
    counts = {"units": 1, "validated": 1, "failed": 0, "frames": 1, "frames_validated": 1}
    video = JobVideo(id=1, name="../escape", sha256="", problem=None, **counts)

    assert "lead out" in fetch_video(pytest.fail, video, tmp_path, None).error


@pytest.mark.parametrize("address", ["localhost:8470", "ftp://127.0.0.1", "http://", "http://127.0.0.1:99999"])
def test_a_bad_address_is_explained(address):
    with pytest.raises(InputError, match="check --server"):
        Connection(address)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl to make a certificate")
def test_an_untrusted_certificate_does_not_look_like_an_outage(tmp_path):
    making = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout key -out certificate"
    subprocess.run(making.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), BaseHTTPRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        thread = threading.Thread(target=server.handle_request)
        thread.start()
        with closing(Connection(f"https://127.0.0.1:{server.server_port}")) as connection:
            with pytest.raises(Unavailable, match=r"certificate .* is not trusted"):
                connection.call("GET", "/me", Account)
            thread.join()
