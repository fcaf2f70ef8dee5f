"""The files in a video's result folder. `wild detect` and the coordinator both write them here."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from wild_shared import __version__
from wild_shared.files import write_file
from wild_shared.model import Model
from wild_shared.results.chart import draw_chart
from wild_shared.results.events import Event, find_events
from wild_shared.results.notes import notes
from wild_shared.results.outline import gaps, outline
from wild_shared.results.presence import Decision, decide
from wild_shared.results.series import Series
from wild_shared.settings import Analysis

SCAN_FILE = "scan.safetensors"
RECORD_FILE = "record.json"
RESULT_FILES = (SCAN_FILE, "series.csv", "events.csv", "series.png", RECORD_FILE)


@dataclass(frozen=True)
class Findings:
    events: list[Event]
    notes: list[str]
    """What the researcher should know before trusting the events."""


def write_results(folder: Path, name: str, series: Series, model: Model, analysis: Analysis) -> Findings:
    """Decide, and write RESULT_FILES. The record comes last, so a folder that has one is whole."""
    findings, files = render_results(name, series, model, analysis)
    (folder / RECORD_FILE).unlink(missing_ok=True)
    for file_name, content in files.items():
        write_file(folder / file_name, content)
    return findings


def render_results(
    name: str, series: Series, model: Model, analysis: Analysis, *, chart: bool = True
) -> tuple[Findings, dict[str, bytes]]:
    """Decide, and return the content of each of RESULT_FILES. `name` is the source's path as the user knows it."""
    decision = decide(series, model.calibration, analysis)
    findings = Findings(find_events(series, decision), notes(series, decision, model.calibration))
    if jumps := gaps(series):
        lost = sum(end - start for start, end in jumps)
        findings.notes.append(f"its timestamps jump over {lost:.1f} s with no frames; a report counts that as a gap")
    record = {
        "wildgrid": __version__,
        "source": name,
        "scan": series.scan.model_dump(mode="json"),
        "analysis": analysis.model_dump(mode="json"),
        "calibration": model.calibration.model_dump(mode="json", exclude={"views"}),
        "duration_s": round(float(series.times[-1]), 3) if series.scan.timed else None,
        "gaps": jumps,
        "outline": outline(series),
        "notes": findings.notes,
    }
    contents = (
        series.to_bytes(),
        _series_csv(series, decision),
        _events_csv(findings.events, series.scan.timed),
        draw_chart(name, series, findings.events) if chart else b"",
        json.dumps(record, indent=2).encode() + b"\n",
    )
    return findings, {file: content for file, content in zip(RESULT_FILES, contents, strict=True) if content}


def _series_csv(series: Series, decision: Decision) -> bytes:
    timed = series.scan.timed
    red = np.where(series.features["decoded"], series.features["red"], -1).tolist()
    present = np.where(decision.known, decision.present, -1).tolist()
    rows = (
        f"{frame},{f'{time:.3f}' if timed else ''},{'' if total < 0 else total},{'' if there < 0 else there}\n"
        for frame, time, total, there in zip(series.frames.tolist(), series.times.tolist(), red, present, strict=False)
    )
    return ("frame,time_s,red,present\n" + "".join(rows)).encode()


def _events_csv(events: list[Event], timed: bool) -> bytes:
    rows = ["kind,start_frame,end_frame,start_s,end_s,duration_s,confidence\n"]
    for event in events:
        times = f"{event.start_s:.3f},{event.end_s:.3f},{event.end_s - event.start_s:.3f}" if timed else ",,"
        confidence = "" if event.confidence is None else f"{event.confidence:.2f}"
        rows.append(f"{event.kind},{event.start_frame},{event.end_frame},{times},{confidence}\n")
    return "".join(rows).encode()
