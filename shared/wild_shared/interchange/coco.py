"""COCO detection JSON: boxes in pixels from 0."""

from pathlib import Path

from pydantic import NonNegativeFloat

from wild_shared.errors import LabelError
from wild_shared.interchange.foreign import Foreign
from wild_shared.interchange.sheet import Sheet
from wild_shared.labels import EMPTY, PRESENT


class _Image(Foreign):
    id: str
    file_name: str
    width: NonNegativeFloat | None = None
    height: NonNegativeFloat | None = None


class _Annotation(Foreign):
    image_id: str
    category_id: str
    bbox: tuple[float, float, float, float] | tuple[()] | None = None
    iscrowd: bool = False


class _Category(Foreign):
    id: str
    name: str


class _Dataset(Foreign):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def read_coco(path: Path, sheet: Sheet) -> None:
    """A listed picture with no annotation of the animal is empty."""
    data = _Dataset.read(path, "COCO JSON")
    names = {category.id: category.name for category in data.categories}
    images = {image.id: image for image in data.images}
    # Camera-trap sets mark pictures without an animal by a category of that name.
    wanted = sheet.choices.wanted(set(names.values()) - {"empty"})
    frames = sheet.match_frames(image.file_name for image in data.images)
    for clip, frame in frames.values():
        clip.mark(frame, EMPTY)
    for note in data.annotations:
        if note.image_id not in images or note.category_id not in names:
            raise LabelError(f"{path} annotates an image or category that it does not list; export it again")
        image = images[note.image_id]
        if image.file_name in frames and names[note.category_id] in wanted:
            clip, frame = frames[image.file_name]
            if note.bbox and not note.iscrowd:
                width, height = clip.index.stream.size
                clip.add_box(frame, note.bbox, (image.width or width, image.height or height))
            else:
                clip.mark(frame, PRESENT)
