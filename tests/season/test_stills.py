import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

import wild
from footage import random_model, texture
from wild_shared.video.index import index_video
from wild_shared.video.slices import cut_slice
from wild_shared.video.spans import plan_spans

TAKEN = {Base.DateTimeOriginal: "2026:05:01 10:15:00"}
STILLS = {
    "plain.jpg": (TAKEN, "2026-05-01T10:15:00.000+02:00"),
    "offset.jpg": (
        TAKEN | {Base.OffsetTimeOriginal: "-05:00", Base.SubsecTimeOriginal: "25"},
        "2026-05-01T17:15:00.250+02:00",
    ),
    "blank offset.jpg": (TAKEN | {Base.OffsetTimeOriginal: "   :  "}, "2026-05-01T10:15:00.000+02:00"),
    "unset.jpg": ({Base.DateTimeOriginal: "0000:00:00 00:00:00"}, None),
    "only edited.jpg": ({}, None),
}


@pytest.fixture(scope="module")
def stills(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stills")
    for name, (tags, _) in STILLS.items():
        exif = Image.Exif()
        exif[Base.DateTime] = "2026:09:09 09:09:09"
        exif.get_ifd(IFD.Exif).update(tags)
        Image.fromarray(texture(96, 64)).save(folder / name, exif=exif)
    return folder


def test_a_stills_clock_time_is_when_it_was_taken_in_the_zone_that_was_given(stills, tmp_path):
    wild.detect(stills, random_model(), tmp_path)

    files = wild.report(tmp_path, clock="container", zone="Europe/Oslo").files

    assert {row.file: row.start for row in files} == {name: start for name, (_, start) in STILLS.items()}
    assert {row.start for row in wild.report(tmp_path, clock="container").files} == {None}


def test_volunteers_do_not_get_that_time(stills):
    index = index_video(path := stills / "plain.jpg")
    (span,) = plan_spans(index, frames := index.select(None))
    assert index.created and b"2026" not in cut_slice(path, index, span, frames).to_bytes()


def test_a_picture_with_any_byte_of_its_exif_spoilt_is_still_read(stills, tmp_path):
    content = (stills / "offset.jpg").read_bytes()
    start = content.index(b"Exif") + 6
    for at in range(start, start + 110):
        (tmp_path / "a.jpg").write_bytes(content[:at] + b"\xf7" + content[at + 1 :])
        assert index_video(tmp_path / "a.jpg").frame_count == 1
