"""The note, in a results folder, of which files failed and why. A report lists them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from wild_shared.files import write_file

PROBLEMS_FILE = ".problems.json"


def read_problems(output: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, TypeError):
        return {str(name): str(why) for name, why in dict(json.loads((output / PROBLEMS_FILE).read_bytes())).items()}
    return {}


def update_problems(output: Path, errors: Mapping[str, str | None]) -> None:
    """A file whose error is None is struck off. Nothing is noted in the folder of the footage itself."""
    before = read_problems(output)
    after = {name: why for name, why in {**before, **errors}.items() if why and not (output / name).is_file()}
    if after != before:
        with suppress(OSError):  # the errors themselves are being reported
            write_file(output / PROBLEMS_FILE, json.dumps(after, indent=2).encode())
