"""Refresh the web app's two libraries from npm: change a version here, then `python scripts/vendor.py`."""

import shutil
import subprocess
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

TARGET = Path(__file__).parents[1] / "server/wild_server/pages/static/vendor"
PACKAGES = {
    "htmx": ("htmx.org@2.0.11", ["LICENSE", "dist/htmx.min.js"]),
    "uplot": ("uplot@1.6.32", ["LICENSE", "dist/uPlot.iife.min.js", "dist/uPlot.min.css"]),
}


def main() -> None:
    for name, (package, members) in PACKAGES.items():
        (TARGET / name).mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory() as folder:
            subprocess.run([shutil.which("npm") or "npm", "pack", "--silent", package], cwd=folder, check=True)
            with tarfile.open(next(Path(folder).glob("*.tgz"))) as archive:
                for member in members:
                    content = archive.extractfile(f"package/{member}")
                    assert content, f"{package} has no {member}"
                    (TARGET / name / Path(member).name).write_bytes(content.read())
        (TARGET / name / "VERSION").write_text(f"{package}\n")


if __name__ == "__main__":
    main()
