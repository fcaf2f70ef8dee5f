"""BORIS: its event exports come in, in the old and the new column layouts, and projects go out."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wild_shared import __version__
from wild_shared.errors import LabelError
from wild_shared.interchange.sheet import Clip, Sheet
from wild_shared.labels import EMPTY, PRESENT, UNKNOWN
from wild_shared.season.recordings import EventRow
from wild_shared.tables import Row, read_table, read_text

_SYNONYMS = {
    **dict.fromkeys(("media_file", "media_file_path", "media_file_name"), "media"),
    **dict.fromkeys(("behavior_type", "status"), "type"),
    "behaviour": "behavior",
    "start_(s)": "start",
    "stop_(s)": "stop",
}
_ETHOGRAM = {
    "on_nest": ("n", "On the nest"),
    "present": ("p", "In view; where a nest region was given, not on the nest"),
    "two_animals": ("t", "Two animals in view"),
    "peak": ("k", "A brief rise of the red total"),
    "unknown": ("u", "Frames that could not be read or judged"),
}
_SLACK_S = 1.0
"""How far BORIS's length of a file may be from the length of its frames."""


class _Act(NamedTuple):
    behavior: str
    start: float
    stop: float
    row: Row


class Observation(NamedTuple):
    name: str
    media: str
    """The path from which BORIS plays it."""
    seconds: float
    events: Sequence[EventRow]


def read_boris(path: Path, sheet: Sheet) -> None:
    """Time outside the chosen behaviours is empty of animals, but for a behaviour called `unknown`."""
    header, rows = read_table(path, ["subject", "behavior", "type"], _SYNONYMS, comment="\0")
    if not rows or not ({"start", "stop"} <= set(header) or "time" in header):
        raise LabelError(f"{path} holds no events; export aggregated or tabular events from BORIS as CSV or TSV")
    grouped: dict[str, list[Row]] = {}
    for row in rows:
        grouped.setdefault(row.cells.get("observation_id", ""), []).append(row)
    observations = [sorted(_acts(own), key=lambda act: act.start) for own in grouped.values()]
    every = [act for acts in observations for act in acts if act.behavior != "unknown"]
    states = [act for act in every if act.stop > act.start and not sheet.choices.labels]
    wanted = sheet.choices.wanted((act.behavior for act in states or every), usual=["on_nest", "present"])
    # The old tabular layout lists its files and its offset above the table.
    title = "" if "observation_id" in header else read_text(path)[: 1 << 16]
    playlists = [_playlist(acts, title) for acts in observations]
    clips = sheet.match(name for playlist in playlists for name in playlist)
    for acts, playlist in zip(observations, playlists, strict=True):
        if not clips.keys().isdisjoint(playlist):
            _label(acts, _lengths(acts[0].row, playlist, clips), _offset(acts[0].row, title), wanted)


def _acts(rows: list[Row]) -> Iterator[_Act]:
    begun: dict[tuple[str, ...], tuple[float, Row]] = {}
    timed = [(_seconds(row, "start" if "start" in row.cells else "time"), row) for row in rows]
    for time, row in sorted(timed, key=lambda pair: (pair[0], pair[1].cells.get("type", "").upper() != "STOP")):
        behavior, kind = row.cells.get("behavior", ""), row.cells.get("type", "").upper()
        modifiers = (text for column, text in row.cells.items() if column.startswith("modifier"))
        key = (row.cells.get("subject", ""), behavior, *modifiers)
        if kind == "STATE":
            if (stop := _seconds(row, "stop")) < time:
                raise row.error("the event stops before it starts; correct it in BORIS")
            yield _Act(behavior, time, stop, row)
        elif kind == "POINT":
            yield _Act(behavior, time, time, row)
        elif kind == "START" and key not in begun:
            begun[key] = time, row
        elif kind == "STOP" and key in begun:
            start, first = begun.pop(key)
            yield _Act(behavior, start, time, first)
        else:
            raise row.error(f"this {kind or 'event'} of {behavior!r} has no partner; fix unpaired events in BORIS")
    for _, row in begun.values():
        raise row.error("this START has no STOP; fix unpaired events in BORIS")


def _seconds(row: Row, column: str, text: str | None = None) -> float:
    """BORIS writes three decimals, and never groups thousands."""
    text = row.cells.get(column, "") if text is None else text
    if not re.fullmatch(r"-?\d{1,10}([.,]\d+)?", text):
        raise row.error(f"{column} is {text!r}; it should be seconds, as BORIS exports them")
    return float(text.replace(",", "."))


def _playlist(acts: list[_Act], title: str) -> list[str]:
    """The files of the first player, across which an observation's seconds run on."""
    if source := acts[0].row.cells.get("source"):
        return re.sub(r"(?i)^player #1: ?", "", source.partition("|")[0]).split(";")
    listed = re.findall(r'(?m)^"?Player #1"?[,;\t] ?(?:"([^"]+)"|([^,;\t\r\n]+))', title)
    return [quoted or plain.strip() for quoted, plain in listed] or [
        *dict.fromkeys(act.row.cells.get("media", "") for act in acts)
    ]


def _offset(row: Row, title: str) -> float:
    if row.cells.get("time_offset_(s)"):
        return _seconds(row, "time_offset_(s)")
    stated = re.search(r'Time offset \(s\)"?[,;\t] ?"?(-?\d+(?:[.,]\d+)?)', title)
    return float(stated[1].replace(",", ".")) if stated else 0


def _lengths(row: Row, playlist: list[str], clips: dict[str, Clip]) -> list[tuple[Clip | None, float]]:
    if stated := row.cells.get("media_duration_(s)", "").partition("|")[0]:
        lengths = [_seconds(row, "a duration", text) for text in stated.split(";")]
        if len(lengths) != len(playlist):
            raise row.error("it lists more or fewer durations than files; export it again")
    elif missing := [name for name in playlist if name not in clips]:
        raise row.error(f"the observation also runs over {missing[0]}, whose length is needed; add it to the footage")
    else:
        lengths = [float(clips[name].index.times[-1]) for name in playlist]
        whole = "start" in row.cells and row.cells.get("total_length")
        if whole and abs(_seconds(row, "total_length") - sum(lengths)) > _SLACK_S * len(lengths):
            raise row.error(
                "the observation is not as long as the files that it names; export it with BORIS 8 or later"
            )
    return [(clips.get(name), length) for name, length in zip(playlist, lengths, strict=True)]


def _label(acts: list[_Act], files: list[tuple[Clip | None, float]], offset: float, wanted: set[str]) -> None:
    end = offset + sum(length for _, length in files)
    if outside := [act for act in acts if act.start < offset - _SLACK_S or act.stop > end + _SLACK_S]:
        raise outside[0].row.error("the event lies outside the footage; check the files and the time offset")
    marked = [act for act in acts if act.behavior in wanted or act.behavior == "unknown"]
    starts, stops = np.array([(act.start, act.stop) for act in marked]).reshape(-1, 2).T
    for clip, length in files:
        if clip:
            if not clip.index.timed:
                raise LabelError(f"{clip.source.name} has no timestamps; give its rate with --frame-rate")
            # BORIS rounds to a millisecond.
            times, states = clip.index.times + offset + 0.0006, np.full(clip.index.frame_count, EMPTY, np.int8)
            near = [marked[at] for at in np.flatnonzero((starts <= times[-1]) & (stops >= offset - _SLACK_S))]
            for act in sorted(near, key=lambda act: act.behavior in wanted):
                first, stop = np.searchsorted(times, [act.start, act.stop])
                if act.start == act.stop:
                    stop = np.searchsorted(times, act.start + 0.0012)
                    first = max(stop - 1, 0)
                states[first:stop] = PRESENT if act.behavior in wanted else UNKNOWN
            np.maximum(clip.labels.presence, states, out=clip.labels.presence)
        offset += length


def write_boris(title: str, observations: Iterable[Observation]) -> bytes:
    """A project with one observation for each video."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")
    plain = {"type": "State event", "color": "", "category": "", "modifiers": {}, "excluded": "", "coding map": ""}
    project = {
        "project_format_version": "7.0",
        "project_name": title,
        "project_date": now,
        "project_description": f"Events found by Wildgrid {__version__}",
        "time_format": "hh:mm:ss",
        "behaviors_conf": {
            str(place): plain | {"code": code, "key": key, "description": meaning}
            for place, (code, (key, meaning)) in enumerate(_ETHOGRAM.items())
        },
        "observations": {observation.name: _observation(observation, now) for observation in observations},
        **{part: {} for part in ("subjects_conf", "independent_variables", "coding_map", "converters")},
        **{part: [] for part in ("behavioral_categories", "behaviors_coding_map")},
    }
    # ASCII, because BORIS reads a project in the computer's own encoding.
    return json.dumps(project).encode()


def _observation(observation: Observation, now: str) -> dict[str, Any]:
    media, marks = observation.media, []
    for event in observation.events:
        if event.kind in _ETHOGRAM:
            comment = "" if event.confidence is None else f"confidence {event.confidence:.2f}"
            marks += [(event.start_s, "", event.kind, "", comment), (event.end_s, "", event.kind, "", "")]
    frames = max((event.end_frame + 1 for event in observation.events), default=0)
    return {
        "type": "MEDIA",
        "date": now,
        "description": "",
        "file": {str(player): [media] if player == 1 else [] for player in range(1, 9)},
        "media_info": {
            "length": {media: observation.seconds},
            "fps": {media: round(frames / observation.seconds, 3)},
            "hasVideo": {media: True},
            "hasAudio": {media: False},
            "offset": {"1": 0.0},
        },
        "time offset": 0.0,
        "independent_variables": {},
        "visualize_spectrogram": False,
        "visualize_waveform": False,
        "close_behaviors_between_videos": False,
        "events": sorted(marks, key=lambda mark: mark[0]),
    }
