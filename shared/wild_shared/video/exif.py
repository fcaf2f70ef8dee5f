"""What a JPEG's EXIF data says: when it was taken, and whether it needs turning."""

import re
import struct
import warnings
from pathlib import Path
from typing import NamedTuple

from PIL import Image
from PIL.ExifTags import IFD, Base

_TIME = re.compile(r"(\d{4})[-:/](\d\d)[-:/](\d\d)[ T](\d\d:\d\d:\d\d)")
_DAMAGED = (OSError, SyntaxError, TypeError, ValueError, struct.error, UserWarning)
"""The last is raised where warnings are errors."""

# Pillow warns of each damaged tag. A time that cannot be read is reported where it is needed.
warnings.filterwarnings("ignore", module=r"PIL\.")


class Exif(NamedTuple):
    taken: str | None = None
    """The camera's clock in ISO 8601, with its offset if the JPEG states one."""
    upright: bool = False
    """False also where that cannot be told."""


def read_exif(path: Path) -> Exif:
    try:
        with Image.open(path, formats=["JPEG"]) as picture:
            tags = picture.getexif()
            return Exif(_time_taken(tags.get_ifd(IFD.Exif)), tags.get(Base.Orientation, 1) == 1)
    except _DAMAGED:
        return Exif()


def _time_taken(tags: dict[int, object]) -> str | None:
    """The plain DateTime tag is not used: an editor sets it to when the picture was saved."""

    def tag(number: int, pattern: str | re.Pattern[str]) -> re.Match[str] | None:
        return re.match(pattern, str(tags.get(number, "")))

    if not (time := tag(Base.DateTimeOriginal, _TIME)):
        return None
    fraction, offset = tag(Base.SubsecTimeOriginal, r"\d{1,3}"), tag(Base.OffsetTimeOriginal, r"[+-]\d\d:\d\d")
    return time.expand(r"\1-\2-\3T\4") + (f".{fraction[0]}" if fraction else "") + (offset[0] if offset else "")
