"""Run a command in the project's own environment, which is set up first if need be. Needs only Python.

python scripts/run.py wild demo
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from contextlib import suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")


def set_up(groups: list[str]) -> None:
    """Install the pinned dependencies, with an OpenCL runtime for machines that have no driver.

    The other extras come only with the `dev` group, whose tests need them.
    """
    wanted = hashlib.sha256((ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes())
    stamp = HOME / "-".join(["installed", *groups, wanted.hexdigest()[:12]])
    if stamp.exists():
        return
    python, uv = str(PROGRAMS / "python"), shutil.which("uv")
    if not PROGRAMS.exists():
        venv.create(HOME, symlinks=os.name != "nt")
    if not uv:
        subprocess.run([python, "-m", "ensurepip"], check=True, stdout=subprocess.DEVNULL)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check", "uv"], check=True)
    install = [uv or str(PROGRAMS / "uv"), "pip", "install", "--python", python, "--constraints", "constraints.txt"]
    project = ".[cpu,cluster,postgres,s3]" if "dev" in groups else ".[cpu]"
    subprocess.run([*install, "--editable", project, *(f"--group={group}" for group in groups)], check=True, cwd=ROOT)
    stamp.touch()


def main() -> int:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    if sys.version_info < (3, 11):  # noqa: UP036 - this script is the first thing that an old Python meets
        sys.exit("Wildgrid needs Python 3.11 or later.")
    name, *arguments = sys.argv[1:]
    groups = [] if name.startswith("wild") else ["dev"]
    if any(argument.startswith("benchmarks.") for argument in arguments):
        groups.append("benchmarks")
    try:
        set_up(groups)
    except subprocess.CalledProcessError:
        sys.exit("Setting up failed; the cause is above.")
    path = f"{PROGRAMS}{os.pathsep}{os.environ.get('PATH', '')}"
    program = shutil.which(name, path=path) or sys.exit(f"There is no command {name}.")
    with subprocess.Popen([program, *arguments], env={**os.environ, "PATH": path}) as command:
        while command.returncode is None:
            with suppress(KeyboardInterrupt):  # Ctrl+C reaches the command too, which stops in its own time
                command.wait()
    return command.returncode


if __name__ == "__main__":
    sys.exit(main())
