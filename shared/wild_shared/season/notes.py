"""What to know before using a report's tables."""

from collections import Counter
from collections.abc import Iterator

from wild_shared.season.nests import HOUR, Nest
from wild_shared.season.placing import Placed, ReportOptions
from wild_shared.season.recordings import State

_SLIGHT_OVERLAP_MS = 10_000
"""Recorders let neighbouring files overlap a little."""


def season_notes(nests: list[Nest], options: ReportOptions) -> Iterator[str]:
    files = [file for nest in nests for file in nest.files]
    yield from _about_files(files, [file for nest in nests for file in nest.loose])
    yield from _about_tables(files, options)
    for nest in nests:
        yield from _about_nest(nest)
    known = [bout for nest in nests for bout in nest.all_bouts if bout.state is not State.UNKNOWN]
    if cut := sum(not bout.whole for bout in known):
        yield f"{cut:,} of {len(known):,} bouts were cut short by unknown time, and are left out of the lengths"


def _about_files(files: list[Placed], loose: list[Placed]) -> Iterator[str]:
    if failed := [file.recording for file in files if not file.recording.stretches]:
        share = f"{len(failed):,} of {len(files):,} files"
        yield f"{share} gave no results, so their time is unknown, such as {failed[0].name}: {failed[0].problem}"
    for doubt, count in Counter(file.doubt for file in loose).items():
        example = next(file.recording.name for file in loose if file.doubt == doubt)
        share = f"{count:,} of {len(files):,} files"
        yield f"{share} have no clock time and are in no day or hour, such as {example}: {doubt}"
    if unlimited := sum(bool((row := file.deployment).exclude or row.active_from or row.active_to) for file in loose):
        yield f"{unlimited:,} files count in full for want of a clock time, whatever their deployment leaves out"
    if warned := sum(bool(file.recording.notes) for file in files):
        yield f"{warned:,} of {len(files):,} files have notes from their scan; see files.csv"


def _about_tables(files: list[Placed], options: ReportOptions) -> Iterator[str]:
    used = {file.deployment.folder for file in files}
    if unused := [row.folder for row in options.deployments if row.folder not in used]:
        yield f"no results lie in {len(unused):,} of the deployments' folders, such as {unused[0]}; check its name"
    if options.deployments and (unlisted := used - {row.folder for row in options.deployments}):
        yield f"{len(unlisted):,} of the folders have no row in the deployments, such as {min(unlisted) or '.'}"
    if spare := options.starts.keys() - {file.listed for file in files}:
        yield f"{len(spare):,} of the starts fit no file, such as that of {min(spare)}; check its name"
    drawn = (file for file in files if file.deployment.region and file.recording.method)
    if stale := [file.recording.name for file in drawn if file.deployment.region != tuple(file.recording.region or ())]:
        yield f"{len(stale):,} files were analysed without their deployment's region, such as {stale[0]}; scan again"


def _about_nest(nest: Nest) -> Iterator[str]:
    if len({file.recording.method for file in nest.files} - {None}) > 1:
        yield f"the files of {nest.name} were analysed with different models or settings; see the methods"
    if nest.only_moments and nest.all_bouts:
        yield f"{nest.name} has only stills, so no visits; give --frame-interval, or a triggered recording"
    if overlaps := list(_overlaps(nest)):
        _, first, second = max(overlaps)
        hours = sum(length for length, _, _ in overlaps) / HOUR
        yield (
            f"{hours:,.2f} h of the footage of {nest.name} overlaps and counts once, as in {first} and {second}; "
            "check their start times, and give each nest a folder of its own"
        )


def _overlaps(nest: Nest) -> Iterator[tuple[int, str, str]]:
    """For each file that starts well before an earlier one ends: by how much, and both names."""
    end, latest = 0, ""
    for start, length, name in sorted((f.start, f.length, f.recording.name) for f in nest.files if f.start):
        if (shared := min(end - start, length)) > min(_SLIGHT_OVERLAP_MS, max(length // 2, 1000)):
            yield shared, latest, name
        end, latest = max((end, latest), (start + length, name))
