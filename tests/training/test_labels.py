import pytest

from footage import write_clip
from wild_shared.errors import LabelError
from wild_shared.labels import read_labels
from wild_shared.video.index import index_video


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("labels")
    video = write_clip(folder / "clip.mp4", count=10)

    def read(boxes=None, presence=None):
        tables = [[], []]
        for files, name, text in zip(tables, ("boxes.csv", "presence.csv"), (boxes, presence), strict=True):
            if text is not None:
                (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
                files.append(folder / name)
        return read_labels({video: index_video(video)}, *tables)[video]

    return read


@pytest.mark.parametrize(
    "text",
    [
        "frame,x,y,w,h\n3,10,12,40,30\n",
        "\ufeffFrame;X;Y;W;H\r\n\r\n3;10,0;12,2;40;30\r\n;;;;\r\n",
        "h\tw\ty\tx\tframe\tnote\n30\t40\t12\t10\t3\tsitting, calm",
        'Nest 4 labels\n\n"frame", "x", "y", "width", "height"\n3.0, 10, 12, 40, 30',
        "sep=;\nframe;x;y;w;h\r3;10;12;40;30\r3;10;12;40;30\r",
        b"frame,x,y,w,h,note\n3,10,12,40,30,h\xe9ron\n",
    ],
)
def test_boxes_read_the_same_however_they_were_saved(read, text):
    assert read(text).boxes == {3: [(10, 12, 40, 30)]}


@pytest.mark.parametrize(
    "text",
    [
        "frame;x;y;w;h\n3;10.067;12;40.1;30",
        "frame;x;y;w;h\n3;10,067;12,000;40;30\n3;10;12;40;30,25",
        "frame\tx\ty\tw\th\n3.000\t10.067\t12\t40.000\t30.0",
        "frame;x;y;w;h\n3;10;12;40.000;30.000",
    ],
)
def test_three_decimals_are_told_from_thousands_by_other_cells_or_by_what_a_box_can_be(read, text):
    assert read(text).boxes == {3: [(10, 12, 40, 30)]}


def test_two_columns_call_the_other_frames_empty_and_three_leave_them_unknown(read):
    assert read(presence="start_frame,end_frame\n2,4").presence.tolist() == [0, 0, 1, 1, 1, 0, 0, 0, 0, 0]
    partial = "start_frame,end_frame,present\n2,4,1\n7,8,FALSE"
    assert read(presence=partial).presence.tolist() == [-1, -1, 1, 1, 1, -1, -1, 0, 0, -1]


def test_a_box_that_runs_a_little_over_the_edge_is_trimmed(read):
    assert read("frame,x,y,w,h\n0,-3,40,40,26").boxes == {0: [(0, 40, 37, 24)]}


@pytest.mark.parametrize(
    ("boxes", "presence", "message"),
    [
        ("frame,x,y,w,h\n\n3,90,12,40,30", None, "row 3: the box 90,12,40,30 is outside the 96x64 picture"),
        ("frame,x,y,w,h\n10,1,1,9,9", None, "row 2: frame is 10, but the video has frames 0 to 9"),
        ("frame,x,y,w,h\n1,1,ten,9,9", None, "row 2: y is 'ten'"),
        ("frame,x,y,w,h\n1,1,nan,9,9", None, "row 2: y is 'nan'"),
        ("frame,x,y,w,h\n#N/A,1,1,9,9", None, "row 2: frame is '#N/A'"),
        ("frame;x;y;w;h\n1;1.118;1;9;9", None, "row 2: x is '1.118', which may be thousands or decimals"),
        ("frame;x;y;w;h\n1;1.118;1,5;9.5;9", None, "row 2: x is '1.118', which may be thousands or decimals"),
        ("frame;x;y;w;h\n1;1.118;1,5;9;9", None, "row 2: the box 1118,2,9,9 is outside"),
        ("frame;x;y;w;h\n1.067;1;1;9;9", None, "row 2: frame is 1067, but"),
        ("frame;x;y;w;h\n1;1.118;1;9;9\n1.067;1;1;9;9", None, "row 2: the box 1118,1,9,9 is outside"),
        ("frame,x,y,w,h\n1,1,1,9", None, "row 2: h is empty"),
        ("frame,x,y,w,h\n1.5,1,1,9,9", None, "row 2: frame is '1.5'; it should be a whole number"),
        ("frame;x;y;w;h\n1.000;1;1;9;9", None, "row 2: frame is '1.000', which may be thousands or decimals"),
        ("frame,x,y,w,h\n1,1,5,1,9,9", None, "row 2: it has 6 values under 5 headings"),
        ("frame,x,y,w,h\n1,0.5,0.5,0.2,0.2", None, "row 2: the box is 0x0"),
        ("1,1,1,9,9", None, "no header row with frame, x, y, w, h"),
        ("frame,x,y,w,h\n1,1,1,9,9".encode("utf-16"), None, "save the file as CSV UTF-8"),
        ("frame,x,y,w,h\n1,1,1,9,9", "start_frame,end_frame\n4,6", "row 2: frame 1 has a box, but"),
        (None, "start_frame,end_frame\n6,4", "row 2: the range ends at 4, before"),
        (None, "start_frame,end_frame,present\n1,4,1\n4,6,0", "row 3: the range overlaps one that says the opposite"),
        (None, "start_frame,end_frame,present\n1,4,maybe", "row 2: present is 'maybe'"),
    ],
)
def test_a_table_that_cannot_be_used_is_refused_by_row_and_cause(read, boxes, presence, message):
    with pytest.raises(LabelError, match=message):
        read(boxes, presence)


def test_rows_that_another_column_calls_absent_are_not_taken_as_present(read):
    assert read(presence="start,end,presence\n0,4,0\n5,9,1").presence.tolist() == [0] * 5 + [1] * 5
    assert read(presence=",start,end,occluded\n0,0,1,0\n1,5,9,1").presence.tolist() == [1, 1, 0, 0, 0] + [1] * 5
    for table in ("kind,start_frame,end_frame\nabsent,0,4\npresent,5,9", "start,end,bird\n0,4,0\n5,9,1"):
        with pytest.raises(LabelError, match=r"row 2: .* add a `present`"):
            read(presence=table)
