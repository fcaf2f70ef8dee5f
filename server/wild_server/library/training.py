"""From the labels and corrections of a library's videos to a `train` order."""

from collections.abc import Iterator

import numpy as np

from wild_server.jobs.orders import create_order
from wild_server.library.entries import held_model, read_entry
from wild_server.people.tokens import Caller
from wild_server.review.bouts import Signed, lay_over
from wild_server.review.corrections import marks_of
from wild_server.site import Site
from wild_shared.errors import LabelError
from wild_shared.protocol.labelling import MAX_STRETCHES, NewTraining, Presence, Shelf
from wild_shared.protocol.orders import Lesson, TrainOrder
from wild_shared.protocol.review import Mark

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
        stretches = (*video.drawing.stretches, *_taught(corrected.get(video.sha256, [])))
        if len(stretches) > MAX_STRETCHES:
            raise LabelError(f"{video.name} has over {MAX_STRETCHES:,} labelled stretches; train on a shorter video")
        drawing = video.drawing.model_copy(update={"stretches": stretches})
        lessons.append(Lesson(name=video.name, sha256=video.sha256, drawing=drawing))
    previews = np.unique((2 * np.arange(PREVIEWS) + 1) * (videos[0].frames or 0) // (2 * PREVIEWS)).tolist()
    options = request.model_dump(exclude={"videos"})
    return create_order(site, caller, TrainOrder(lessons=tuple(lessons), previews=tuple(previews), **options))


def _taught(marks: list[Signed]) -> Iterator[Presence]:
    for bout in lay_over([], marks, None):
        mark = Mark(**bout.model_dump(include=set(Mark.model_fields)))
        if (present := mark.meaning.in_view) is not None:
            yield Presence(start_frame=mark.start_frame, end_frame=mark.end_frame, present=present)
