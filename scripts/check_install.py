"""Install the committed Wildgrid as a stranger would, outside the checkout and with no OpenCL driver in sight.

python scripts/check_install.py [PART...]

bare     without the `cpu` extra, the message says what to install
wheel    `wild demo` from a built wheel
git      `wild demo` from a git URL
readme   the README's first commands in a fresh clone; this runs every test

It needs git and uv, takes the newest dependencies as a user would, and hides drivers through the Linux loader.
"""

import os
import re
import shlex
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[1]


class Desk:
    """An empty folder, and an environment that knows nothing of this checkout or this machine's drivers."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        (folder / "no-drivers").mkdir()
        ours = ("WILD_", "OCL_", "PYTHONPATH", "VIRTUAL_ENV")
        path = [part for part in os.environ["PATH"].split(os.pathsep) if not Path(part).is_relative_to(ROOT)]
        self._environment = {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
            "PATH": os.pathsep.join(path),
            "OCL_ICD_VENDORS": str(folder / "no-drivers"),
            "WILD_CACHE": str(folder / "cache"),
        }
        self._environment.pop("CI", None)  # under which the tests insist on a second driver

    def run(self, *command: object, within: str = ".", status: int = 0) -> str:
        """Returns all that it prints."""
        done = subprocess.run(
            [*map(str, command)],
            cwd=self.folder / within,
            env=self._environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        require(done.returncode == status, f"`{shlex.join(done.args)}` ended with {done.returncode}", done.stdout)
        return done.stdout

    def clone(self) -> Path:
        self.run("git", "clone", "--quiet", ROOT.as_uri(), "wildgrid")
        return self.folder / "wildgrid"

    def build_wheel(self) -> str:
        self.run("uv", "build", "--wheel", "--out-dir", "dist", self.clone())
        return next(self.folder.glob("dist/*.whl")).as_uri()

    def install(self, requirement: str) -> Path:
        """Returns the `wild` command."""
        self.run("uv", "venv", "--python", sys.executable, "env")
        self.run("uv", "pip", "install", "--python", "env", requirement)
        return self.folder / "env/bin/wild"

    def demo(self, *command: object, within: str = ".") -> None:
        printed = self.run(*command, "--exit", within=within)
        events = self.folder / within / "wild-demo/results/nest.mp4/events.csv"
        require(events.read_text().count("\non_nest,") == 2, "the demo did not find its two bouts", printed)


def require(condition: object, failure: str, printed: str) -> None:
    if not condition:
        sys.exit(f"{printed}\nFailed: {failure}")


def bare(desk: Desk) -> None:
    wild = desk.install(f"wildgrid @ {desk.build_wheel()}")
    for command in (["demo", "--exit"], ["devices"]):
        printed = desk.run(wild, *command, status=1)
        require(re.fullmatch(r"error: no .*OpenCL device.*; install .*PoCL \(.+\n", printed), "no advice", printed)
    print(printed, end="")
    if advised := re.search(r"\(pip install (.+)\)", printed):
        desk.run("uv", "pip", "install", "--python", "env", *advised[1].split())
        desk.run(wild, "devices")


def wheel(desk: Desk) -> None:
    desk.demo(desk.install(f"wildgrid[cpu] @ {desk.build_wheel()}"), "demo")


def git(desk: Desk) -> None:
    desk.demo(desk.install(f"wildgrid[cpu] @ git+{ROOT.as_uri()}"), "demo")


def readme(desk: Desk) -> None:
    block = (desk.clone() / "README.md").read_text(encoding="utf-8").split("```sh\n")[1].split("```")[0]
    demo, tests = ([sys.executable, *shlex.split(line, comments=True)[1:]] for line in block.splitlines())
    desk.demo(*demo, within="wildgrid")
    print(desk.run(*tests, within="wildgrid").splitlines()[-1])


def main() -> None:
    parts = {part.__name__: part for part in (bare, wheel, git, readme)}
    if set(sys.argv[1:]) - set(parts):
        sys.exit(__doc__)
    for name in sys.argv[1:] or parts:
        started = time.monotonic()
        with TemporaryDirectory() as folder:
            parts[name](Desk(Path(folder)))
        print(f"{name}: passed in {time.monotonic() - started:.0f} s", flush=True)


if __name__ == "__main__":
    main()
