"""Finding and configuring OpenCL runtimes. Vendor quirks live here."""

import os
import platform
import site
import sys
from collections.abc import Sequence
from pathlib import Path

import platformdirs

_BUNDLED = "Library/bin/intelocl64.dll" if sys.platform == "win32" else "lib/libintelocl.so"
_POCL = {"debian": "apt install pocl-opencl-icd", "fedora": "dnf install pocl", "arch": "pacman -S pocl"}


def expose_bundled_runtime() -> None:
    """Add the runtime of the `cpu` extra to the system's drivers. The `.icd` file in its wheel holds a wrong path."""
    library = next((path for root in (sys.prefix, site.getuserbase()) if (path := Path(root, _BUNDLED)).exists()), None)
    listed = [name for name in os.environ.get("OCL_ICD_FILENAMES", "").split(os.pathsep) if name]
    if library is None or os.environ.get("WILD_SYSTEM_OPENCL"):
        return
    if sys.platform == "win32":
        os.add_dll_directory(str(library.parent))
        os.environ["PATH"] += f"{os.pathsep}{library.parent}"
    if str(library) not in listed:
        os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join([*listed, str(library)])


def limit_cores(cores: int) -> None:
    """Limit the threads of CPU runtimes. They read this once, when devices are first listed."""
    for name in ("POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT", "CL_CONFIG_CPU_TBB_NUM_WORKERS"):
        os.environ[name] = str(cores)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def cache_folder() -> Path:
    """Where compiled kernels and tuning are kept. Safe to delete."""
    return Path(os.environ.get("WILD_CACHE") or platformdirs.user_cache_path("wildgrid", appauthor=False))


def how_to_get_a_driver() -> str:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        release = {}
    families = f"{release.get('ID', '')} {release.get('ID_LIKE', '')}".split()
    return driver_advice(sys.platform, platform.machine(), families)


def driver_advice(system: str, machine: str, families: Sequence[str]) -> str:
    """`families` are the Linux distribution and those that it derives from."""
    command = next((_POCL[family] for family in families if family in _POCL), "conda install -c conda-forge pocl")
    if system == "darwin":
        return f"macOS brings its own OpenCL, so update it, or install PoCL ({command})"
    ways = ["your graphics card's driver"]
    if system != "win32":
        ways.append(f"PoCL ({command})")
    if machine.lower() in ("x86_64", "amd64"):
        ways.append("the `cpu` extra (pip install intel-opencl-rt intel-cmplr-lib-rt)")
    return f"install {', or '.join(ways)}"
