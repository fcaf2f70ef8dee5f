"""From the labels and corrections of a library's videos to a `train` order."""

import numpy as np

from wild_server.jobs.orders import create_order
from wild_server.library.entries import held_model, read_entry
from wild_server.people.tokens import Caller
from wild_server.review.corrections import marks_of
from wild_server.site import Site
from wild_shared.protocol.labelling import NewTraining, Presence, Shelf
from wild_shared.protocol.orders import Lesson, TrainOrder

PREVIEWS = 8


def order_training(site: Site, caller: Caller, request: NewTraining) -> int:
    """Corrections come after the stretches that were drawn, so they win."""
    if request.start:
        held_model(site, caller, request.start)
    lessons = []
    with site.database.read() as db:
        videos = [read_entry(db, caller, entry, Shelf.VIDEO) for entry in dict.fromkeys(request.videos)]
        corrected = marks_of(db, caller.id, [video.sha256 for video in videos])
    for video in videos:
        taught = (
            Presence(start_frame=mark.start_frame, end_frame=mark.end_frame, present=mark.meaning.in_view)
            for mark, _ in corrected.get(video.sha256, [])
        )
        drawing = video.drawing.model_copy(update={"stretches": (*video.drawing.stretches, *taught)})
        lessons.append(Lesson(name=video.name, sha256=video.sha256, drawing=drawing))
    previews = np.unique((2 * np.arange(PREVIEWS) + 1) * (videos[0].frames or 0) // (2 * PREVIEWS)).tolist()
    options = request.model_dump(exclude={"videos"})
    return create_order(site, caller, TrainOrder(lessons=tuple(lessons), previews=tuple(previews), **options))
