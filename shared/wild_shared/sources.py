"""Finding the footage under the paths that a user gives, and naming each file's result folder."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from wild_shared.errors import InputError
from wild_shared.video.container import PICTURE_SUFFIXES, VIDEO_SUFFIXES

_NOT_FOOTAGE = (".", "$RECYCLE.BIN", "$Recycle.Bin", "System Volume Information", "lost+found", "@eaDir")


@dataclass(frozen=True)
class Source:
    path: Path
    name: str
    """The path below the folder given, with forward slashes: where its results go."""

    @property
    def root(self) -> Path:
        """The folder below which it is named."""
        return self.path.parents[self.name.count("/")]


def find_sources(
    paths: Iterable[str | Path], output: Path | None = None, within: Callable[[Path], bool] = lambda _: True
) -> tuple[list[Source], list[Path]]:
    """The footage, sorted by name, and the other files that were passed over. Result folders are not searched.

    A folder that cannot be listed counts as footage, so that it fails by name. Nothing outside `within` is looked at.
    """
    given = [absolute(path) for path in paths]
    if missing := [path for path in given if not path.exists()]:
        raise InputError(f"{missing[0]} does not exist; check the path")
    if not given:
        raise InputError("no footage given; name a video, a picture or a folder")
    try:
        root = Path(os.path.commonpath([path if path.is_dir() else path.parent for path in given]))
    except ValueError as error:
        raise InputError("the paths lie on different drives; run the command once for each drive") from error
    found = {path for path in given if not path.is_dir()}
    skipped = []
    for folder in filter(Path.is_dir, given):
        for path in _files_below(folder, output.resolve() if output else None, within, found.add):
            if path.suffix.lower() in VIDEO_SUFFIXES | PICTURE_SUFFIXES:
                found.add(path)
            else:
                skipped.append(path)
    if not found:
        raise InputError(f"no videos or pictures in {given[0]}; name a file directly if its ending is unusual")
    return [Source(path, path.relative_to(root).as_posix()) for path in sorted(found)], sorted(skipped)


def absolute(path: str | Path) -> Path:
    """Unlike `Path.resolve`, this leaves a link its own name."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def _files_below(
    folder: Path, output: Path | None, within: Callable[[Path], bool], unlisted: Callable[[Path], None]
) -> Iterable[Path]:
    def refuse(error: OSError) -> None:
        if Path(error.filename) == folder:
            raise error
        unlisted(Path(error.filename))

    seen = {output} - {folder.resolve()}
    for parent, folders, files in os.walk(folder, onerror=refuse, followlinks=True):
        real = Path(parent).resolve()
        if real in seen or {"scan.safetensors", "series.csv"} <= set(files):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(
            name for name in folders if not name.startswith(_NOT_FOOTAGE) and within(Path(parent, name))
        )
        yield from filter(within, (Path(parent, name) for name in files if not name.startswith(".")))
