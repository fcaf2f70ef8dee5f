"""`wild track`: from one box to one animal's path, on this machine."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from wild.arguments import File, check_outputs
from wild.progress import progress_bar
from wild_kernels.tracking.backbones import backbone_source, load_backbone
from wild_kernels.tracking.drawing import draw_trajectory, write_film
from wild_kernels.tracking.motion import Motion
from wild_kernels.tracking.unit import Watch, track_video
from wild_shared.errors import VideoError
from wild_shared.files import write_file
from wild_shared.track_settings import TrackSettings, default_backbone
from wild_shared.tracks import Track
from wild_shared.video.index import index_video


def track(
    video: str | Path,
    box: Sequence[float],
    output: File = None,
    *,
    backbone: File = None,
    picture: File = None,
    film: File = None,
    motion: File = None,
    progress: bool = True,
    on_note: Callable[[str], None] = lambda _: None,
    **options: Any,
) -> Track:
    """Follow the animal in `box` (x, y, w, h) forwards and backwards, and write the files that are named.

    `options` are frame, method, first, last, frame_rate and px_per_m. `backbone` is a name on Hugging Face or a
    folder. With `output`, a call that was interrupted goes on where it stopped.
    """
    path, settings = Path(video), TrackSettings.of(box=tuple(box), **options)
    check_outputs([output, picture, film, motion], [path], "the name of the video")
    saved = Path(output).with_name(f".{Path(output).name}.checkpoint") if output else None
    checkpoint = None
    if saved:
        with suppress(FileNotFoundError):
            checkpoint = saved.read_bytes()
    try:
        index = index_video(path)
        frames = settings.frames(index.frame_count)
        settings.box_inside(*index.stream.size)
        source = backbone_source(backbone) if backbone else default_backbone(settings.method)
        network = load_backbone(source, on_note=on_note)
        with progress_bar("Tracking", len(frames), show=progress) as bar:
            keep = (lambda content: write_file(saved, content)) if saved else None
            found = track_video(path, index, settings, network, Watch(lambda n: bar.update(done=n), keep, checkpoint))
    except VideoError as error:
        raise VideoError(f"{path}: {error}") from error
    if output and saved:
        found.save(output)
        saved.unlink(missing_ok=True)
    if motion:
        write_file(Path(motion), Motion.of(found, settings.px_per_m).to_csv())
    if picture:
        write_file(Path(picture), draw_trajectory(path, index, settings.frame, Motion.of(found, settings.px_per_m)))
    if film:
        with progress_bar("Drawing", len(frames), show=progress) as bar:
            write_film(Path(film), path, index.at_rate(settings.frame_rate), found, lambda n: bar.update(done=n))
    return found
