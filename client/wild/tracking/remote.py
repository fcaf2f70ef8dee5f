"""Tracking on a coordinator's house volunteer."""

import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from wild.arguments import File, check_outputs
from wild.progress import progress_bar
from wild.remote.coordinator import Coordinator
from wild_shared.errors import InputError
from wild_shared.files import replacing
from wild_shared.protocol.base import one_line
from wild_shared.protocol.jobs import Job, NewVideo
from wild_shared.protocol.orders import TrackOrder
from wild_shared.track_settings import TrackSettings


def submit_track(
    video: str | Path,
    box: Sequence[float],
    output: File = None,
    *,
    backbone: str | None = None,
    picture: File = None,
    film: File = None,
    motion: File = None,
    server: str | None = None,
    token: str | None = None,
    progress: bool = True,
    on_note: Callable[[str], None] | None = None,
    **options: Any,
) -> Job:
    """`wild.track` as a job, which is waited for if any file is named. Calling again takes up the same job."""
    path, settings = Path(video), TrackSettings.of(box=tuple(box), **options)
    wanted = {"track.csv": output, "track.png": picture, "track.mp4": film, "motion.csv": motion}
    check_outputs(wanted.values(), [path], "the name of the video")
    with Coordinator(server, token, on_note) as lab:
        with progress_bar("Uploading", 1, show=progress) as bar:
            footage = NewVideo(name=one_line(path.name, 100), sha256=lab.upload(path, lambda n: bar.update(done=n)))
        try:
            order = TrackOrder(name=footage.name, video=footage, settings=settings, backbone=backbone, film=bool(film))
        except ValidationError as error:
            raise InputError("a job's backbone is a name on Hugging Face, such as timm/vgg16.tv_in1k") from error
        job = lab.order(order)
        if not any(wanted.values()):
            return job
        if job.failed:
            lab.retry(job.id)
        job = lab.wait(job.id, progress=progress)
        with TemporaryDirectory() as folder:
            lab.fetch_files(job.id, folder)
            for name, target in wanted.items():
                if target:
                    with replacing(Path(target)) as draft:
                        shutil.move(Path(folder, name), draft)
    return job
