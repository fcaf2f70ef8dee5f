import wild
from footage import random_model, write_clip
from wild.remote.uploading import upload_results


def test_fetching_says_which_videos_have_corrections_that_the_files_leave_out(api, tmp_path):
    researcher = api.account("researcher")
    random_model().save(model := tmp_path / "model")
    wild.detect([write_clip(tmp_path / f"{n}.mp4", seed=n) for n in range(2)], model, tmp_path / "results")
    with wild.Coordinator(api.address, researcher.token) as lab:
        (job,), _ = upload_results(lab, tmp_path / "results", model)
        marks = [{"start_frame": 0, "end_frame": 5, "behaviour": "on nest"}]
        researcher.ok("POST", f"/reviews/{lab.videos(job.id)[1].id}/corrections", json={"marks": marks})
        outcomes = lab.fetch(job.id, tmp_path / "fetched")
    assert [any("corrections" in note for note in outcome.notes) for outcome in outcomes] == [False, True]
