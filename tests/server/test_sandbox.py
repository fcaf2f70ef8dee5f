"""The process that parses video."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from footage import write_clip
from wild_server.footage.confinement import MEMORY_BYTES, landlock_version
from wild_server.footage.sandbox import Sandbox
from wild_server.footage.tasks import Task
from wild_shared.errors import VideoError
from wild_shared.video.index import index_video
from wild_shared.video.spans import Span

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the full confinement is Linux's")
CONFINED = """
import socket, sys
from pathlib import Path
from wild_server.footage.confinement import confine
video, other = map(Path, sys.argv[1:3])
confine(video, seconds=60, memory=500 << 20)
video.read_bytes()
try:
    exec(sys.argv[3])
except (PermissionError, MemoryError):
    print("stopped")
"""


@pytest.mark.parametrize(
    "deed",
    ["other.read_bytes()", "video.write_text('')", "other.unlink()", "socket.socket()", "bytearray(600 << 20)"],
)
def test_a_confined_process_can_read_its_video_and_little_else(tmp_path, deed):
    if deed.startswith(("other", "video")) and not landlock_version():
        pytest.skip("this kernel has no Landlock")
    paths = [tmp_path / "video", tmp_path / "other"]
    for path in paths:
        path.write_text("content")
    done = subprocess.run([sys.executable, "-c", CONFINED, *paths, deed], capture_output=True, text=True)

    assert done.stdout == "stopped\n", done.stderr


def test_a_parse_that_hangs_is_ended_and_the_next_one_works(tmp_path):
    clip, endless = write_clip(tmp_path / "clip.mp4"), tmp_path / "endless"
    os.mkfifo(endless)
    task = Task(video=clip, output=tmp_path / "index", seconds=60, memory=MEMORY_BYTES)
    with closing(Sandbox()) as sandbox:
        sandbox.run(task)
        stuck = Task.model_validate(
            dict(task, seconds=1, cut={"index": endless, "analysis": {}, "span": dict.fromkeys(Span.model_fields, 1)})
        )
        with pytest.raises(VideoError, match="took over 1 s"):
            sandbox.run(stuck)
        sandbox.run(task)

    assert task.output.read_bytes() == index_video(clip).to_bytes()
