"""YOLO labels: a text file for each picture, with a class and a normalised centre and size on each line."""

from pathlib import Path

import yaml

from wild_shared.errors import LabelError
from wild_shared.interchange.sheet import Sheet
from wild_shared.labels import EMPTY
from wild_shared.tables import read_text

_NOT_LABELS = {"classes", "train", "val", "valid", "test", "readme"}
_DARKNET_FOLDERS = {"obj_train_data", "obj_valid_data"}


def read_yolo(path: Path, sheet: Sheet) -> None:
    """`path` is a data set's folder, its YAML file, or one label file. An empty label file is an empty picture."""
    folder = path if path.is_dir() else path.parent
    found = [path] if path.suffix.lower() == ".txt" else sorted(folder.rglob("[!.]*.[tT][xX][tT]"))
    files = {
        _picture_name(file.relative_to(folder)): _boxes(file)
        for file in found
        if file.name.lower().partition(".")[0] not in _NOT_LABELS
    }
    names = _class_names(path if path.suffix in (".yaml", ".yml") else folder)
    classes = {kind: names.get(kind, str(kind)) for boxes in files.values() for kind, _ in boxes}
    wanted = sheet.choices.wanted([*classes.values(), *(names.values() if sheet.choices.labels else ())])
    for name, (clip, frame) in sheet.match_frames(files).items():
        clip.mark(frame, EMPTY)
        for kind, box in files[name]:
            if classes[kind] in wanted:
                clip.add_box(frame, box)


def _picture_name(label: Path) -> str:
    parts = label.with_suffix("").parts
    return "/".join("images" if part == "labels" else part for part in parts if part not in _DARKNET_FOLDERS)


def _boxes(file: Path) -> list[tuple[int, list[float]]]:
    boxes = []
    for number, line in enumerate(read_text(file).splitlines(), 1):
        if not line.strip():
            continue
        try:
            kind, *values = map(float, line.split())
            if not (kind.is_integer() and all(-0.01 <= value <= 1.01 for value in values)):
                raise ValueError
            if len(values) >= 6 and len(values) % 2 == 0:  # an outline
                x, y = min(values[::2]), min(values[1::2])
                boxes.append((int(kind), [x, y, max(values[::2]) - x, max(values[1::2]) - y]))
            else:
                x, y, w, h = values[:4] if len(values) == 5 else values  # a fifth is a confidence
                boxes.append((int(kind), [x - w / 2, y - h / 2, w, h]))
        except ValueError:
            raise LabelError(
                f"{file} line {number} is not a YOLO box; give a class and four numbers from 0 to 1"
            ) from None
    return boxes


def _class_names(place: Path) -> dict[int, str]:
    for file in [place] if place.is_file() else sorted(place.glob("*.y*ml")):
        try:
            names = yaml.safe_load(read_text(file))["names"]
            pairs = names.items() if isinstance(names, dict) else enumerate(names)
            return {int(kind): str(name) for kind, name in pairs if not isinstance(name, list | dict)}
        except (yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
            raise LabelError(f"{file} has no list of class names; give it a `names` entry, or move it") from None
    for file in filter(Path.is_file, (place / "classes.txt", place / "obj.names")):
        return dict(enumerate(map(str.strip, read_text(file).splitlines())))
    return {}
