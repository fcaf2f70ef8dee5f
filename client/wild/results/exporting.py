"""`wild export`: results and tracks out to other tools. Each format loads only what it needs."""

from pathlib import Path
from typing import TYPE_CHECKING

from wild.arguments import Paths, as_paths, check_outputs
from wild.results.bulk import in_bulk
from wild_shared.errors import InputError
from wild_shared.files import write_file

if TYPE_CHECKING:
    from wild.results.stored import StoredResults


@in_bulk()
def export(
    format: str, paths: Paths, output: str | Path, *, footage: str | Path | None = None, every_s: float = 1
) -> dict[str, str]:
    """Write a results folder as `boris` or `megadetector`, or track files as `mot` or `via`.

    Returns the files that have no results to export, each with the cause.
    """
    if format not in ("boris", "megadetector", "mot", "via"):
        raise InputError(f"there is no format {format!r} to export; choose from boris, megadetector, mot, via")
    given, target = as_paths(paths), Path(output)
    check_outputs([target], given)
    if format in ("mot", "via"):
        from wild_shared.interchange.trackfiles import write_mot, write_via
        from wild_shared.tracks import Track

        write_file(target, (write_mot if format == "mot" else write_via)([Track.load(path) for path in given]))
        return {}
    if len(given) != 1:
        raise InputError(f"{len(given)} paths were given; name the one folder that holds all the results")
    if target.exists():
        raise InputError(f"{output} exists and may hold corrections; choose another name, or delete it")
    from wild.results.stored import StoredResults

    stored = StoredResults(given[0], footage)
    write_file(target, _boris(stored) if format == "boris" else _megadetector(stored, every_s))
    return stored.problems


def _boris(stored: "StoredResults") -> bytes:
    from wild_shared.interchange.boris import Observation, write_boris

    def observation(name: str) -> Observation:
        events, source = stored.events(name), stored.source(name)
        if not (seconds := max((event.end_s for event in events), default=0)) > 0:
            raise InputError("it has no timestamps; scan it again with --frame-rate")
        return Observation(name, source.as_posix() if source else name, seconds, events)

    return write_boris(stored.root.name, stored.each(observation))


def _megadetector(stored: "StoredResults", every_s: float) -> bytes:
    from wild_shared.interchange.megadetector import write_megadetector

    scanned = stored.each(lambda name: (name, stored.series(name), stored.events(name)))
    return write_megadetector(scanned, stored.problems, every_s)
