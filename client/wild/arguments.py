"""The forms in which the Python functions take files."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile

from wild_shared.errors import InputError

File = str | Path | None
Paths = str | Path | Iterable[str | Path]


def as_paths(paths: Paths | None) -> list[Path]:
    return [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths or ()]


def check_outputs(outputs: Iterable[File], inputs: Iterable[File], called: str = "one of the inputs") -> None:
    """Refuse now what would fail, or destroy an input, after the work is done. Makes the outputs' folders."""
    taken = {Path(path).resolve(): called for path in inputs if path}
    for path in map(Path, filter(None, outputs)):
        if what := taken.get(path.resolve()) or (path.is_dir() and "a folder"):
            raise InputError(f"{path} is {what}; choose another name for the output")
        taken[path.resolve()] = "named for two outputs"
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            TemporaryFile(dir=path.parent).close()
        except OSError as error:
            raise InputError(f"cannot write in {path.parent} ({error.strerror}); choose another output") from error
