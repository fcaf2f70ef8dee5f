"""`wild report`: a folder of results becomes a season's tables and page."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import av

from wild.arguments import check_outputs
from wild.results.bulk import in_bulk
from wild.results.stored import StoredResults
from wild.results.thumbnails import thumbnails as film_thumbnails
from wild_shared.errors import InputError
from wild_shared.files import write_file
from wild_shared.season.deployments import read_deployments, read_starts
from wild_shared.season.page import Shot, render_page
from wild_shared.season.placing import ReportOptions
from wild_shared.season.report import PAGE, TABLES, Report

_FILES_AT_ONCE = 4


@in_bulk()
def report(
    results: str | Path,
    output: str | Path | None = None,
    *,
    deployments: str | Path | None = None,
    starts: str | Path | None = None,
    footage: str | Path | None = None,
    thumbnails: bool = True,
    **options: Any,
) -> Report:
    """Join the results of `wild.detect` or `wild.submit` into bouts, days and hours; write them to `output` if given.

    `options` are `zone`, `camera_zone`, `clock`, `bridge_s` and `frame_interval_s`. Only thumbnails need the footage.
    """
    chosen = report_options(deployments, starts, **options)
    stored = StoredResults(results, footage)
    made = Report.of(stored.recordings(), chosen, stored.root)
    if output:
        targets = {table: Path(output, f"{table}.csv") for table in TABLES}
        check_outputs(targets.values(), [deployments, starts])
        for table, target in targets.items():
            write_file(target, made.csv(table))
        write_file(Path(output, PAGE), render_page(made, partial(_shoot, stored, made) if thumbnails else None))
    return made


def report_options(
    deployments: str | Path | None = None, starts: str | Path | None = None, **options: Any
) -> ReportOptions:
    """From a user's tables and values, of which None is the default. Raises InputError for a bad one."""
    tables = {"deployments": read_deployments(deployments).rows, "starts": read_starts(starts) if starts else {}}
    return ReportOptions.of(**tables, **{key: value for key, value in options.items() if value is not None})


def _shoot(stored: StoredResults, made: Report, shots: Sequence[Shot]) -> dict[Shot, bytes]:
    lengths = {row.file: row.duration_s for row in made.files}
    wanted: dict[str, list[float]] = {}
    for name, time in shots:
        wanted.setdefault(name, []).append(time)

    def of_file(name: str) -> dict[Shot, bytes]:
        with suppress(InputError, OSError, av.FFmpegError):
            if (source := stored.source(name)) and (length := lengths[name]):
                return {(name, time): jpeg for time, jpeg in film_thumbnails(source, wanted[name], length).items()}
        return {}

    with ThreadPoolExecutor(_FILES_AT_ONCE) as threads:
        return {shot: jpeg for found in threads.map(of_file, wanted) for shot, jpeg in found.items()}
