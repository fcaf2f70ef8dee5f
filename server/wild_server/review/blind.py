"""Blind review: a person judges random frames without seeing the model's answer, which measures the model's error."""

from collections import defaultdict
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.review.bouts import state_at, wilson
from wild_server.review.corrections import writing_on
from wild_server.review.subjects import merged_subjects, model_bouts
from wild_server.site import Site
from wild_server.storage.database import Row
from wild_server.storage.tables import checks, entries
from wild_shared.protocol.review import Check, ErrorRate, Sample
from wild_shared.season.recordings import State

_DRAWS = 50
"""Tries at finding a frame that the model judged and no person has."""


class _Checked(NamedTuple):
    video: Row
    answers: dict[int, State]


def _nests(site: Site, caller: Caller, job: int) -> dict[str, list[_Checked]]:
    """A nest is a top folder of the videos' names."""
    answers: dict[str, dict[int, State]] = defaultdict(dict)
    owner, rows = merged_subjects(site, caller, job)
    with site.database.read() as db:
        for check in db.execute(sa.select(checks, entries.c.sha256).join(entries).where(entries.c.account_id == owner)):
            answers[check.sha256][check.frame] = check.state
    nests = defaultdict(list)
    for row in rows:
        nest = row.name.rpartition("/")[0].partition("/")[0] or "nest"
        nests[nest].append(_Checked(row, answers[row.video_file]))
    return nests


def draw_sample(site: Site, caller: Caller, job: int) -> Sample:
    """From the nest with the fewest checks. Each of its frames that the model judged is as likely as any other."""
    nests = _nests(site, caller, job)
    for nest in sorted(nests, key=lambda nest: sum(len(answers) for _, answers in nests[nest])):
        lengths = [video.frames for video, _ in nests[nest]]
        for video, answers in site.dice.choices(nests[nest], lengths, k=_DRAWS) if any(lengths) else ():
            bouts = model_bouts(site, video)
            frame = site.dice.randint(0, bouts[-1].end_frame)
            if frame not in answers and state_at(bouts, frame) is not State.UNKNOWN:
                return Sample(nest=nest, video=video.id, sha256=video.video_file, frame=frame)
    raise Refused("conflict", "the job has no frame left to check; wait for more results")


def record_check(site: Site, caller: Caller, video: int, check: Check) -> None:
    with writing_on(site, caller, video, check.frame) as (db, entry):
        db.execute(checks.delete().where(checks.c.entry_id == entry, checks.c.frame == check.frame))
        db.execute(checks.insert().values(entry_id=entry, **dict(check)))


def error_rates(site: Site, caller: Caller, job: int) -> list[ErrorRate]:
    """Of the model's own answers, before any correction."""
    rates = []
    for nest, videos in sorted(_nests(site, caller, job).items()):
        pairs = []
        for video, answers in videos:
            bouts = model_bouts(site, video) if answers else []
            pairs += [(state_at(bouts, frame), answer) for frame, answer in answers.items()]
        judged = [pair for pair in pairs if State.UNKNOWN not in pair]
        wrong = sum(model is not person for model, person in judged)
        low, high = wilson(wrong, len(judged))
        rate = wrong / len(judged) if judged else None
        rates.append(ErrorRate(nest=nest, checked=len(judged), wrong=wrong, rate=rate, low=low, high=high))
    return rates
