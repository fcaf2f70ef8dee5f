"""When a still picture was taken, from its EXIF data."""

import re
import struct
import warnings
from pathlib import Path

from PIL import Image
from PIL.ExifTags import IFD, Base

_TIME = re.compile(r"(\d{4})[-:/](\d\d)[-:/](\d\d)[ T](\d\d:\d\d:\d\d)")

# Pillow warns of each damaged tag. A time that cannot be read is reported where it is needed.
warnings.filterwarnings("ignore", module=r"PIL\.")


def time_taken(path: Path) -> str | None:
    """The camera's clock in ISO 8601, with its offset if the JPEG states one.

    The plain DateTime tag is not used: an editor sets it to when the picture was saved.
    """
    try:
        with Image.open(path, formats=["JPEG"]) as picture:
            tags = picture.getexif().get_ifd(IFD.Exif)
    except (
        OSError,
        SyntaxError,
        TypeError,
        ValueError,
        struct.error,
        UserWarning,
    ):  # the last, where warnings are errors
        return None

    def tag(number: int, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        return re.match(pattern, str(tags.get(number, "")))

    if not (time := tag(Base.DateTimeOriginal, _TIME)):
        return None
    fraction, offset = tag(Base.SubsecTimeOriginal, r"\d{1,3}"), tag(Base.OffsetTimeOriginal, r"[+-]\d\d:\d\d")
    return time.expand(r"\1-\2-\3T\4") + (f".{fraction[0]}" if fraction else "") + (offset[0] if offset else "")
