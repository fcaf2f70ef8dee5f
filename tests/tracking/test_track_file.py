import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
