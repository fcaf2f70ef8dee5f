"""What a process gives up before it parses a stranger's video."""

import ctypes
import os
import platform
import struct
import sys
import sysconfig
from pathlib import Path

MEMORY_BYTES = 4 << 30
_LIBRARIES = {Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")}

# Landlock, from linux/landlock.h. The call numbers are the same on every architecture.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_READ_FILE, _READ_DIR = 1 << 2, 1 << 3
_PATH_BENEATH = 1
# Seccomp, from linux/seccomp.h and linux/filter.h: each machine's audit number, and its `socket` call.
_SOCKET_CALL = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}
_IO_URING_SETUP, _X32_CALLS = 425, 0x40000000
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_ALLOW, _REFUSE = 0x7FFF0000, 0x00050000 | 13  # EACCES
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 22, 38


def confine(video: Path, seconds: int, memory: int = MEMORY_BYTES) -> None:
    """Limit this process's time, and on Linux its memory and reach: it can read `video` and Python's libraries."""
    if sys.platform == "win32":
        return
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
        libc = ctypes.CDLL(None)
        libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _forbid_sockets(libc)
        _forbid_other_files(libc, video)


def landlock_version() -> int:
    """0 where the kernel cannot keep a process from other files."""
    return max(0, ctypes.CDLL(None).syscall(_CREATE_RULESET, None, 0, 1)) if sys.platform == "linux" else 0


def _forbid_other_files(libc: ctypes.CDLL, video: Path) -> None:
    if sys.platform != "linux" or not (version := landlock_version()):
        return
    rights = (1 << {1: 13, 2: 14, 3: 15, 4: 15}.get(version, 16)) - 1
    handled = struct.pack("QQQ", rights, 0, 0b11 if version >= 6 else 0)  # the last: no signals to other processes
    rules = libc.syscall(_CREATE_RULESET, handled, ctypes.c_size_t(len(handled)), 0)
    for path in filter(Path.exists, (video, *_LIBRARIES)):
        handle = os.open(path, os.O_PATH)
        rule = struct.pack("=Qi", _READ_FILE | _READ_DIR if path.is_dir() else _READ_FILE, handle)
        libc.syscall(_ADD_RULE, rules, _PATH_BENEATH, rule, 0)
        os.close(handle)
    if libc.syscall(_RESTRICT_SELF, rules, 0):
        raise OSError("the kernel offers Landlock but refused to apply it")
    os.close(rules)


def _forbid_sockets(libc: ctypes.CDLL) -> None:
    if platform.machine() not in _SOCKET_CALL or sys.maxsize < 2**32:
        return
    architecture, socket_call = _SOCKET_CALL[platform.machine()]
    program = (  # operation, steps to skip if true, steps to skip if false, operand
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 0, 5, architecture),
        (_LOAD, 0, 0, 0),
        (_IF_AT_LEAST, 3, 0, _X32_CALLS),
        (_IF_EQUAL, 2, 0, socket_call),
        (_IF_EQUAL, 1, 0, _IO_URING_SETUP),
        (_RETURN, 0, 0, _ALLOW),
        (_RETURN, 0, 0, _REFUSE),
    )
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in program))
    libc.prctl(_PR_SET_SECCOMP, 2, struct.pack("HP", len(program), ctypes.addressof(code)), 0, 0)
