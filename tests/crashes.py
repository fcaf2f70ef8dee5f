"""Makes chosen footage crash the process that reads it, as a fault in FFmpeg would."""

import os

POISONED_WIDTH = 112
POISONED_FRAME = 25

_HOOK = f"""
import ctypes, os
from wild_shared.video import decoding, index

decode, describe = decoding._decoded, index._describe

def decoded(piece, damage):
    if piece.stream.coded_width == {POISONED_WIDTH} and {POISONED_FRAME} in piece.wanted:
        ctypes.string_at(0) if os.name == "posix" else os.abort()
    return decode(piece, damage)

def described(source):
    if "fatal." in source.container.name:
        os.abort()
    if "odd." in source.container.name:
        raise MemoryError
    return describe(source)

decoding._decoded, index._describe = decoded, described
"""


def poisoned_path(folder):
    """A PYTHONPATH under which frame POISONED_FRAME of clips POISONED_WIDTH wide crashes, as do files named `fatal`."""
    (folder / "hook").mkdir()
    (folder / "hook" / "sitecustomize.py").write_text(_HOOK)
    return os.pathsep.join([str(folder / "hook"), *filter(None, [os.environ.get("PYTHONPATH")])])
