"""Finding labelled sequences in folders laid out as OTB, as LaSOT, or as `video.mp4` beside `groundtruth.txt`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from wild_shared.errors import LabelError, VideoError
from wild_shared.records import Array
from wild_shared.tables import read_text
from wild_shared.video.container import PICTURE_SUFFIXES, VIDEO_SUFFIXES
from wild_shared.video.index import index_video
from wild_shared.video.picture import Picture
from wild_shared.video.reader import pictures_along

_OTB_FLAGS = ("IV", "OPR", "SV", "OCC", "DEF", "MB", "FM", "IPR", "OV", "BC", "LR")
_LASOT_FLAGS = ("IV", "POC", "DEF", "MB", "CM", "ROT", "BC", "VC", "SV", "FOC", "FM", "OV", "LR", "ARC")
_OTB_SKIPS = {("david", 770): 299}
"""By name and number of pictures: how many precede the first label. Other sequences have their spare ones last."""


@dataclass(frozen=True, eq=False)
class LabelledSequence:
    name: str
    footage: Path | list[Path]
    """A video, or a picture for each frame."""
    truths: Array
    """x, y, w, h from 0 for each frame; NaN where the animal is absent."""
    attributes: tuple[str, ...]

    def pictures(self) -> Iterator[Picture]:
        """One for each truth. Raises VideoError."""
        if isinstance(self.footage, list):
            yield from map(_read_picture, self.footage)
            return
        index = index_video(self.footage)
        if index.frame_count != len(self.truths):
            raise VideoError(f"it has {index.frame_count} frames and {len(self.truths)} boxes; give a line for each")
        for number, picture in enumerate(pictures_along(self.footage, index, range(index.frame_count))):
            if picture is None:
                raise VideoError(f"frame {number} is damaged; get the video again")
            yield picture


def find_truths(folder: Path) -> list[Path]:
    """The ground-truth files in a sequence's folder, or up to two folders further down."""
    found = [path for depth in range(3) for path in folder.glob("*/" * depth + "groundtruth*.txt")]
    if not (found := sorted(path for path in found if path.stat().st_size)):  # OTB's Human4 has an empty one
        raise LabelError(f"there is no groundtruth.txt or groundtruth_rect.txt in or below {folder}; check the path")
    return found


def sequence_name(truth: Path) -> str:
    """OTB numbers the files of a video that has two targets."""
    return truth.absolute().parent.name + "".join(truth.suffixes[:-1]).replace(".", "-")


def read_sequence(truth: Path) -> LabelledSequence:
    """Raises LabelError."""
    folder, truths = truth.absolute().parent, _read_boxes(truth)
    for name in ("full_occlusion.txt", "out_of_view.txt"):
        if (folder / name).exists():
            flags = _words(read_text(folder / name))
            if len(flags) != len(truths):
                raise LabelError(f"{folder / name} has {len(flags)} flags for {len(truths)} boxes; give one for each")
            truths[np.array(flags) == "1"] = np.nan
    if np.isnan(truths[0, 0]):
        raise LabelError(f"{truth} has no box for the first frame; start the sequence where the animal shows")
    attributes = _attributes(folder, sequence_name(truth))
    if not (pictures := _files(folder / "img", PICTURE_SUFFIXES)):
        if len(videos := _files(folder, VIDEO_SUFFIXES)) != 1:
            raise LabelError(f"{folder} should hold one video, or its frames in img/")
        return LabelledSequence(sequence_name(truth), videos[0], truths, attributes)
    if len(pictures) < len(truths):
        raise LabelError(f"{folder} has {len(pictures)} pictures and {len(truths)} boxes; get the sequence again")
    pictures = pictures[_OTB_SKIPS.get((folder.name.lower(), len(pictures)), 0) :][: len(truths)]
    return LabelledSequence(sequence_name(truth), pictures, truths - [1, 1, 0, 0], attributes)  # theirs count from 1


def _read_boxes(path: Path) -> Array:
    boxes = []
    for number, line in enumerate(read_text(path).rstrip().splitlines(), 1):
        try:
            x, y, w, h = map(float, _words(line))
        except ValueError:
            raise LabelError(f"{path} line {number} is not x,y,w,h; write four numbers, or 0,0,0,0 if absent") from None
        boxes.append((x, y, w, h) if w > 0 and h > 0 and np.isfinite([x, y, w, h]).all() else (np.nan,) * 4)
    return np.array(boxes or [(np.nan,) * 4])


def _attributes(folder: Path, name: str) -> tuple[str, ...]:
    """From the sequence's own list of names, or from the toolkits' `att` folder of flags."""
    shelves = (parent / shelf for parent in folder.parents[:3] for shelf in ("att", "anno/att", "annos/att"))
    flag_files = (shelf / f"{stem}.txt" for shelf in shelves for stem in (name, name.lower()))
    for path in filter(Path.exists, (folder / "attrs.txt", folder / "attributes.txt", *flag_files)):
        words = _words(read_text(path))
        if not set(words) <= {"0", "1"} or not words:
            return tuple(words)
        for names in (_OTB_FLAGS, _LASOT_FLAGS):
            if len(names) == len(words):
                return tuple(attribute for attribute, flag in zip(names, words, strict=True) if flag == "1")
        raise LabelError(f"{path} has {len(words)} flags; write OTB's 11, LaSOT's 14, or the attributes' names")
    return ()


def _files(folder: Path, suffixes: frozenset[str] | set[str]) -> list[Path]:
    """In the order of their numbers, with or without leading zeros."""
    found = (path for path in folder.glob("[!.]*") if path.suffix.lower() in suffixes)
    return sorted(found, key=lambda path: (len(path.name), path.name))


def _words(text: str) -> list[str]:
    return re.findall(r'[^\s,;"]+', text)


def _read_picture(path: Path) -> Picture:
    content = np.fromfile(path, np.uint8)
    if not len(content) or (rgb := cv2.imdecode(content, cv2.IMREAD_COLOR_RGB)) is None:
        raise VideoError(f"{path} is not a picture; get the sequence again")
    return Picture.from_rgb(rgb)
