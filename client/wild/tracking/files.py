"""The files that tracking writes, here or through a coordinator."""

from pathlib import Path

from wild_shared.errors import InputError

File = str | Path | None


def check_outputs(video: Path, *outputs: File) -> None:
    """Refuse now what would fail, or destroy the footage, after the work is done."""
    paths = [Path(output) for output in outputs if output]
    if len({path.resolve() for path in (video, *paths)}) <= len(paths):
        raise InputError("an output has the name of the video or of another output; give each its own")
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path} is a folder; name a file to write")
        path.parent.mkdir(parents=True, exist_ok=True)
