import pytest

from cameras import KINDS
from wild.results import thumbnails
from wild_shared.video.index import index_video


@pytest.mark.parametrize(
    "kind", ["open GOP in MP4", "open GOP in Matroska", "MJPEG", "edit list", "rate drops in dim light"]
)
def test_seeking_in_a_large_file_finds_the_frames_that_its_index_would(tmp_path, monkeypatch, kind):
    clip, times = KINDS[kind](tmp_path), [0.01, 0.5, 0.9, 1.3]
    length = float(index_video(clip).times[-1])
    shown = []
    monkeypatch.setattr(thumbnails, "_jpeg", lambda rgb: shown.append(rgb @ [0.3, 0.59, 0.11]))
    thumbnails.thumbnails(clip, times, length)
    monkeypatch.setattr(thumbnails, "_WORTH_SEEKING_BYTES", 0)
    thumbnails.thumbnails(clip, times, length)
    assert len(shown) == 8
    assert all(abs(indexed - sought).mean() < 1.5 for indexed, sought in zip(shown[:4], shown[4:], strict=True))
