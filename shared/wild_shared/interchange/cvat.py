"""CVAT for video 1.1: tracks whose shapes have pixel corners and the video's own frame numbers."""

import re
from math import cos, radians, sin
from pathlib import Path
from xml.etree import ElementTree

from wild_shared.errors import LabelError
from wild_shared.interchange.foreign import MAX_FILE_BYTES
from wild_shared.interchange.sheet import Clip, Sheet
from wild_shared.labels import EMPTY, PRESENT
from wild_shared.tables import read_bytes


def read_cvat(path: Path, sheet: Sheet) -> None:
    """Between the first and the last annotated frame, one without the animal is empty."""
    try:
        _read(ElementTree.fromstring(read_bytes(path, MAX_FILE_BYTES)), path, sheet)
    except (ElementTree.ParseError, LookupError, ValueError, ArithmeticError) as error:
        raise LabelError(f"{path} is not CVAT video XML ({error}); export it as CVAT for video 1.1") from None


def _read(root: ElementTree.Element, path: Path, sheet: Sheet) -> None:
    if root.tag != "annotations" or root.find("image") is not None or root.find("meta/project") is not None:
        raise LabelError(f"{path} does not hold the tracks of one video; export one task as CVAT for video 1.1")
    if not (clip := _clip(root.findtext("meta//source"), sheet)):
        return
    width, height = clip.index.stream.size
    size = (
        float(root.findtext("meta//original_size/width") or width),
        float(root.findtext("meta//original_size/height") or height),
    )
    tracks = root.findall("track")
    declared = [name.text or "" for name in root.findall("meta//labels/label/name")] if sheet.choices.labels else []
    wanted = sheet.choices.wanted([*(track.attrib["label"] for track in tracks), *declared])
    annotated = []
    for track in tracks:
        for shape in track.findall("*[@frame]"):
            frame = int(shape.attrib["frame"])
            if track.attrib["label"] in wanted:
                annotated.append(frame)
                if shape.get("outside") != "1":
                    box = _bounds(shape)
                    clip.add_box(frame, box, size) if box else clip.mark(frame, PRESENT)
    first, last = min(annotated, default=0), max(annotated, default=-1)
    if sheet.choices.complete:
        first = int(root.findtext("meta//start_frame") or 0)
        last = int(root.findtext("meta//stop_frame") or clip.index.frame_count - 1)
    step = re.search(r"step=(\d+)", root.findtext("meta//frame_filter") or "")
    for frame in range(first, min(last + 1, clip.index.frame_count), int(step[1]) if step else 1):
        clip.mark(frame, EMPTY)


def _clip(source: str | None, sheet: Sheet) -> Clip | None:
    """A task is one video, so the only video given is it, whatever it is called now."""
    return sheet.videos[0] if len(sheet.videos) == 1 else next(iter(sheet.match([source or ""]).values()), None)


def _bounds(shape: ElementTree.Element) -> tuple[float, float, float, float] | None:
    """None for a shape that does not show the animal's extent."""
    if shape.tag == "polygon":
        numbers = [float(number) for number in re.split("[,;]", shape.attrib["points"])]
        left, top, right, bottom = min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])
    elif shape.tag == "box":
        left, top, right, bottom = (float(shape.attrib[corner]) for corner in ("xtl", "ytl", "xbr", "ybr"))
    else:
        return None
    angle = radians(float(shape.get("rotation", 0)))
    along, across = abs(cos(angle)), abs(sin(angle))
    w, h = along * (right - left) + across * (bottom - top), across * (right - left) + along * (bottom - top)
    return (left + right - w) / 2, (top + bottom - h) / 2, w, h
