"""Real processes that share only PostgreSQL and a bucket."""

import processes
import wild
from footage import random_model, write_clip
from processes import Cluster, run
from storage.relay import relay
from storage.seaweed import variables


def test_a_job_that_is_sent_to_one_coordinator_and_computed_through_another_equals_wild_detect(
    tmp_path, postgres, bucket, monkeypatch
):
    clip, model = write_clip(tmp_path / "clip.mp4"), tmp_path / "nest.model"
    random_model().save(model)
    for name in "ab":
        (tmp_path / name).mkdir()
    with relay(bucket.endpoint) as public:
        for name, value in (variables(bucket) | {"WILD_S3_PUBLIC_ENDPOINT": public.endpoint}).items():
            monkeypatch.setitem(processes.ENVIRONMENT, name, value)
        with Cluster(tmp_path / "a", database=postgres) as a, Cluster(tmp_path / "b", database=postgres) as b:
            b.start_volunteer("house", "house")
            job = (clip, "--model", model, "--unit-frames", 20, "--wait", "-o", tmp_path / "remote")
            done = run("wild", "submit", *job, *a.access())
            assert done.returncode == 0, done.stderr
            assert bucket.secret_key not in a.output("server") + b.output("server")
    wild.detect(clip, model, tmp_path / "local")

    for name in ("series.csv", "events.csv", "series.png"):
        assert (tmp_path / "remote/clip.mp4" / name).read_bytes() == (tmp_path / "local/clip.mp4" / name).read_bytes()
    assert public.heard.count(b"/slices/") == 3
    assert not list(tmp_path.glob("?/server/files"))
