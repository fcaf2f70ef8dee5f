import wild
from footage import random_model, remux, write_clip
from wild_shared.season.recordings import read_recording


def test_events_that_a_spreadsheet_has_sorted_leave_the_same_gap(tmp_path):
    clip = write_clip(tmp_path / "clip.mp4")
    gappy = remux(clip, tmp_path / "gappy.ts", lambda place, packet: None if 10 <= place < 40 else packet)
    record = (wild.detect(gappy, random_model(), tmp_path / "out").outcomes[0].folder / "record.json").read_bytes()
    events = b"kind,start_frame,end_frame,start_s,end_s,duration_s,confidence\n"
    events += b"absent,20,29,5.0,6.0,1.0,0.9\npresent,0,19,0.0,5.0,5.0,0.9\n"

    stretches = read_recording("gappy.ts", record, events).stretches

    assert [stretch[:3] for stretch in stretches] == [(0, 1, "on"), (4, 5, "on"), (5, 6, "off")]
