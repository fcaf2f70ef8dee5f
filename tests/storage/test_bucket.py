"""Coordinators whose files are in a real S3 server."""

import random
from contextlib import closing
from dataclasses import replace

import httpx
import pytest

from footage import encode, moving_pictures, random_model, write_clip
from lab import answer
from served import served
from storage.relay import relay
from storage.seaweed import variables
from wild_client.connection import Connection
from wild_server.footage.slicing import remove_idle_slices
from wild_server.site import Site
from wild_server.storage import cache
from wild_server.storage.address import BucketAddress
from wild_server.storage.bucket import connect
from wild_server.storage.catalogue import UNUSED_UPLOAD_S, collect
from wild_server.storage.store import StoreError, listing
from wild_shared.errors import InputError
from wild_shared.files import sha256
from wild_shared.protocol.links import LINK_HEADER
from wild_shared.video.index import index_video
from wild_shared.video.slices import Slice, cut_slice
from wild_shared.video.spans import plan_spans

CONTENT = random.Random(0).randbytes(300_000)
FILE = f"/files/{sha256(CONTENT)}"
LINK = {LINK_HEADER: "1"}


@pytest.fixture
def api(tmp_path, bucket):
    with served(tmp_path / "data", storage=bucket) as opened:
        yield opened


@pytest.fixture
def pair(tmp_path, postgres, bucket):
    """Two coordinators that share nothing but the database and the bucket."""
    with served(tmp_path / "a", postgres, storage=bucket) as a, served(tmp_path / "b", postgres, storage=bucket) as b:
        yield a, b


def keys(bucket, prefix):
    return [key for key, _, _ in listing(connect(bucket, bucket.endpoint), prefix)]


def leased_slice(api):
    api.account("researcher").submit(api.clip(), unit_frames=20)
    volunteer = api.account("volunteer")
    (assignment,) = volunteer.claim().assignments
    return volunteer, f"/work/attempts/{assignment.attempt}/slice"


def send(client, start, stop, content=CONTENT):
    return client.put(FILE, params={"offset": start, "size": len(content)}, content=content[start:stop])


def test_the_parts_of_an_upload_may_arrive_at_different_coordinators(pair, bucket):
    one, other = (api.account("researcher") for api in pair)
    send(one, 0, 100_000)
    assert other.ok("GET", FILE) == {"received": 100_000, "complete": False}
    assert send(other, 100_001, 200_000).status_code == 409
    send(other, 90_000, 200_000)

    assert send(one, 150_000, None).json()["complete"]
    assert pair[1].site.files.read(sha256(CONTENT)) == CONTENT
    assert keys(bucket, "parts") == []


def test_an_upload_with_a_wrong_part_is_begun_again_and_one_given_up_goes(pair, bucket):
    api, researcher = pair[0], pair[1].account("researcher")
    send(researcher, 0, 1000, bytes(len(CONTENT)))
    assert send(researcher, 1000, None).status_code == 422
    assert researcher.ok("GET", FILE)["received"] == 0
    send(researcher, 0, 1000)
    collect(api.site, strays=True)
    assert researcher.ok("GET", FILE)["received"] == 1000
    later = api.site.now() + UNUSED_UPLOAD_S + 60
    api.site.now = lambda: later
    collect(api.site, strays=True)

    assert keys(bucket, "parts") == []


def test_a_file_that_is_collected_on_its_way_in_is_sent_again(pair, monkeypatch):
    (one, other), sent = pair, []
    real_send = one.site.files.send

    def send_then_collect(draft):
        real_send(draft)
        if not sent:
            collect(other.site, strays=True)
        sent.append(other.site.files.has(draft.digest))

    monkeypatch.setattr(one.site.files, "send", send_then_collect)
    one.account("researcher").upload(CONTENT)

    assert sent == [False, True]
    assert other.site.files.read(sha256(CONTENT)) == CONTENT


def test_either_coordinator_cuts_the_same_slice_and_either_removes_it(pair):
    pair[0].account("researcher").submit(pair[0].clip(), unit_frames=20)
    one, other = (api.account("house") for api in pair)
    (assignment,) = one.claim().assignments
    path = f"/work/attempts/{assignment.attempt}/slice"
    first = one.ok("GET", path)
    pair[0].site.slices.remove(sha256(first))

    assert other.ok("GET", path) == first
    assert Slice.from_bytes(first).wanted.tolist() == list(range(20))
    remove_idle_slices(pair[0].site)
    assert list(pair[0].site.slices) == [sha256(first)]
    other.report(answer(assignment))
    remove_idle_slices(pair[0].site)
    assert list(pair[1].site.slices) == []


@pytest.mark.parametrize(("ending", "fetched_whole"), [("mp4", False), ("mkv", True), ("ts", True)])
def test_a_coordinator_fetches_only_the_stretch_that_it_cuts_where_the_container_allows(
    api, tmp_path, ending, fetched_whole
):
    clip, house = tmp_path / f"clip.{ending}", api.account("house")
    encode(clip, moving_pictures(60, (96, 64), 0), "libx264", options={"x264-params": "keyint=10:scenecut=0"})
    api.account("researcher").submit(clip.read_bytes(), unit_frames=20)
    (copy := api.site.folder / "cache" / sha256(clip.read_bytes())).unlink()
    index = index_video(clip)
    local = [cut_slice(clip, index, span, index.select(None)) for span in plan_spans(index, range(60), max_frames=20)]
    served_slices = [house.ok("GET", f"/work/attempts/{given.attempt}/slice") for given in house.claim(3).assignments]

    assert sorted(served_slices) == sorted(piece.to_bytes() for piece in local)
    assert copy.exists() == fetched_whole


def test_a_daemon_resumes_from_the_public_address_without_its_token_and_does_without_it(tmp_path, bucket):
    with (
        relay(bucket.endpoint) as public,
        served(tmp_path / "data", storage=replace(bucket, public_endpoint=public.endpoint)) as api,
    ):
        volunteer, path = leased_slice(api)
        whole, target = volunteer.ok("GET", path), tmp_path / "slice"  # as a client that knows no links asks
        assert not public.heard
        with closing(Connection(api.address, volunteer.token)) as connection:
            target.write_bytes(whole[:101])
            assert connection.download(path, target, by_link=True) == sha256(whole)
            assert b"Range: bytes=100-" in public.heard
            assert b"X-Amz-Expires=60&" in public.heard
            assert volunteer.token.encode() not in public.heard

            public.cut = True
            target.unlink()
            connection.download(path, target, by_link=True)

    assert target.read_bytes() == whole


def test_a_link_opens_only_its_slice_and_comes_out_of_the_budget(api):
    volunteer, path = leased_slice(api)
    link = volunteer.get(path, headers=LINK).headers["Location"]
    with httpx.Client(trust_env=False, verify=False) as stranger:
        assert sha256(stranger.get(link).content) in link
        assert stranger.get(link.partition("?")[0]).status_code == 403
        assert stranger.get(link.replace("/slices/", "/files/")).status_code == 403
    api.account("admin").ok("PATCH", "/policy", json={"monthly_gb": 1e-9})

    assert volunteer.get(path, headers=LINK).json()["code"] == "budget"


def test_under_a_rate_limit_slices_come_from_the_coordinator(api):
    volunteer, path = leased_slice(api)
    api.account("admin").ok("PATCH", "/policy", json={"mbit_per_s": 50})

    assert volunteer.get(path, headers=LINK).status_code == 200


def test_without_a_public_address_slices_stay_out_of_the_bucket(tmp_path, bucket):
    with served(tmp_path / "data", storage=replace(bucket, public_endpoint=None)) as api:
        volunteer, path = leased_slice(api)

        assert len(Slice.from_bytes(volunteer.ok("GET", path, headers=LINK)).wanted) == 20
    assert keys(bucket, "slices") == []


def test_a_store_that_is_away_gives_503_and_loses_nothing(tmp_path, database, bucket, caplog):
    with (
        relay(bucket.endpoint) as road,
        served(tmp_path / "data", database, storage=replace(bucket, endpoint=road.endpoint)) as api,
    ):
        volunteer, path = leased_slice(api)
        researcher = api.account("researcher")
        send(researcher, 0, 1000)
        road.cut = True
        refusals = [volunteer.get(path), send(researcher, 1000, None)]
        assert volunteer.claim().assignments
        road.cut = False

        assert [refusal.status_code for refusal in refusals] == [503, 503]
        assert send(researcher, 1000, None).json()["complete"]
        assert volunteer.get(path).status_code == 200
    shown = str([vars(record) for record in caplog.records] + [refusal.text for refusal in refusals])
    assert not any(secret in shown for secret in (bucket.secret_key, bucket.access_key))
    assert "no answer" in shown


def test_wrong_keys_are_named_as_the_cause_and_aws_variables_count_for_nothing(tmp_path, bucket, monkeypatch):
    with relay(bucket.endpoint) as elsewhere:
        monkeypatch.setenv("AWS_ENDPOINT_URL_S3", elsewhere.endpoint)
        monkeypatch.setenv("AWS_SKIP_SIGNATURE", "true")
        wrong = replace(bucket, secret_key="wrong")
        with Site(tmp_path, storage=wrong) as site, pytest.raises(StoreError, match="SignatureDoesNotMatch"):
            list(site.files)

    assert not elsewhere.heard


def test_a_damaged_object_is_not_held_against_the_video(pair, bucket, caplog):
    digest = pair[0].account("researcher").upload(pair[0].clip())
    connect(bucket, bucket.endpoint).put(f"files/{digest[:2]}/{digest}", b"rot")
    refusal = pair[1].account("researcher").put(f"/videos/{digest}")

    assert refusal.status_code == 503
    assert "is damaged" in caplog.records[-1].cause


def test_footage_in_place_is_cut_by_any_coordinator_and_stays_out_of_the_bucket(pair, tmp_path, bucket):
    (archive := tmp_path / "archive").mkdir()
    clip = write_clip(archive / "clip.mp4")
    for api in pair:
        api.site.archives = [archive]
    researcher = pair[0].account("researcher")
    (video,) = researcher.ok("POST", "/archives/videos", json={"paths": [str(archive)]})["videos"]
    researcher.ok("POST", "/jobs", json={"model": researcher.upload(random_model().to_bytes()), "videos": [video]})
    house = pair[1].account("house")
    (assignment,) = house.claim().assignments

    assert len(Slice.from_bytes(house.ok("GET", f"/work/attempts/{assignment.attempt}/slice")).wanted) == 60
    assert [key[-5:] for key in keys(bucket, "files") if video["sha256"] in key] == [".link"]
    researcher.ok("DELETE", "/jobs/1")
    assert (list(pair[1].site.files), clip.exists()) == ([], True)


def test_local_copies_keep_to_their_limit_and_spare_the_one_in_use(tmp_path, bucket, monkeypatch):
    monkeypatch.setattr(cache, "GRACE_S", 0)
    contents = [random.Random(seed).randbytes(100_000) for seed in range(8)]
    with served(tmp_path, storage=bucket, cache_bytes=350_000) as api:
        researcher = api.account("researcher")
        with api.site.files.pinned(researcher.upload(contents[0])) as in_use:
            for content in contents[1:]:
                researcher.upload(content)
            assert in_use.read_bytes() == contents[0]

        assert [api.site.files.read(sha256(content)) for content in contents] == contents
        assert sum(path.stat().st_size for path in (tmp_path / "cache").iterdir()) <= 350_000


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"WILD_S3_SECRET_KEY": ""}, "WILD_S3_SECRET_KEY is not set"),
        ({"WILD_S3_ENDPOINT": ""}, "WILD_S3_ENDPOINT is not set"),
        ({"WILD_S3_ENDPOINT": "http://me:hush@127.0.0.1"}, "WILD_S3_ENDPOINT is not usable"),
        ({"WILD_S3_ENDPOINT": "http://127.0.0.1:99999"}, "WILD_S3_ENDPOINT is not usable"),
        ({"WILD_STORAGE": "s3://me:hush@bucket"}, "not a bucket's URL"),
        ({"WILD_STORAGE": "s3://bucket/../up"}, "not a bucket's URL"),
    ],
)
def test_an_address_that_lacks_something_is_refused_without_being_repeated(change, cause):
    given = variables(BucketAddress("bucket", "", "http://127.0.0.1:1", None, "key", "hush")) | change
    with pytest.raises(InputError, match=cause) as refusal:
        BucketAddress.parse(given["WILD_STORAGE"], given)

    assert "hush" not in str(refusal.value)
