import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wild_shared.errors import LabelError
from wild_shared.tracks import Track


@pytest.mark.parametrize(("separator", "mark", "group"), [";,.", ";.,", "\t.'", ",,.", ",.,", ";,\N{NO-BREAK SPACE}"])
@given(first=st.integers(0, 200_000), grouped=st.booleans())
def test_a_track_reads_the_same_in_any_countrys_numbers(tmp_path_factory, separator, mark, group, first, grouped):
    frames = np.arange(first, first + 3)
    values = np.array([[frame / 30, 1067, 12.5, 40, 30, 1] for frame in frames]).round(3)
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    writer.writerow(["frame", "time_s", "x", "y", "w", "h", "confidence"])
    for row in np.column_stack([frames, values]):
        cells = (f"{value:{',' * grouped}.{places}f}" for value, places in zip(row, (0, 3, 0, 1, 0, 0, 3), strict=True))
        writer.writerow(cell.translate(str.maketrans(".,", mark + group)) for cell in cells)
    (path := tmp_path_factory.getbasetemp() / "saved.csv").write_text(text.getvalue(), encoding="utf-8", newline="")

    assert Track.load(path).to_csv() == Track.of(frames, values).to_csv()


@pytest.mark.parametrize("row", ["0,0.1,1.0,2.0,3.0,4.0,0.5", "1,0.1,1.0,,3.0,4.0,0.5", "1,0.1,1.0,2.0,3.0,4.0,1.5"])
def test_a_wrong_row_is_named_even_in_a_file_that_looks_unedited(tmp_path, row):
    (tmp_path / "a.csv").write_text(f"frame,time_s,x,y,w,h,confidence\n0,0.0,,,,,0.0\n{row}\n")
    with pytest.raises(LabelError, match="row 3"):
        Track.load(tmp_path / "a.csv")
