"""The process that parses video: for each task on standard input, it prints an exit status.

It only waits, with FFmpeg loaded. Each task runs in a confined copy of it, so one file cannot affect the next.
Where processes cannot be copied, it runs one task itself and ends.
"""

import gc
import os
import sys
from importlib import import_module
from pathlib import Path

import cv2

from wild_server.footage.confinement import confine
from wild_server.footage.tasks import UNUSABLE, Stills, Task
from wild_shared.errors import InputError
from wild_shared.records import Record, pack
from wild_shared.results.series import chosen_frames
from wild_shared.video.index import VideoIndex, index_video
from wild_shared.video.reader import read_pictures
from wild_shared.video.slices import cut_slice

_LOADED_LATE = ("numpy.ma", "av.subtitles.stream", "wild_shared.video.exif", "PIL.JpegImagePlugin")
"""These are imported at first use, which takes each copy longer than indexing a clip."""


def perform(task: Task) -> int:
    part = task.cut or task.stills
    index = VideoIndex.from_bytes(part.index.read_bytes()) if part else None
    with task.output.open("wb") as output:
        confine(task.video, task.seconds, task.memory)
        try:
            if index and task.cut:
                frames = chosen_frames(index, task.cut.analysis)
                output.write(cut_slice(task.video, index, task.cut.span, frames).to_bytes())
            elif index and task.stills:
                output.write(_jpegs(task.video, index, task.stills))
            else:
                output.write(index_video(task.video).to_bytes())
        except InputError as error:
            output.write(str(error).encode())
            return UNUSABLE
    return 0


def _jpegs(video: Path, index: VideoIndex, stills: Stills) -> bytes:
    shrink = min(stills.side / max(index.stream.size), 1)
    width, height = (max(round(side * shrink), 1) for side in index.stream.size)
    jpegs = {
        str(frame): cv2.imencode(".jpg", picture.rgb()[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
        for frame, picture in read_pictures(video, index, range(stills.first, stills.stop), (width, height))
    }
    return pack(stills, jpegs)


def in_a_copy(task: Task) -> int:
    if sys.platform == "win32":
        sys.exit(perform(task))
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    status = 1
    try:
        os.close(0)
        os.close(1)
        status = perform(task)
    finally:
        os._exit(status)


if __name__ == "__main__":
    for record in Record.__subclasses__():
        record.model_rebuild()  # once here, and not in every copy
    for module in _LOADED_LATE:
        import_module(module)
    cv2.setNumThreads(0)  # a copy of this process would not have them
    gc.freeze()
    for line in sys.stdin.buffer:
        print(in_a_copy(Task.model_validate_json(line)), flush=True)
