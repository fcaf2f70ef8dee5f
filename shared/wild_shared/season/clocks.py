"""Zones, written times, and the clock time at which a file starts. This computer's own zone is never used."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

NAME, CONTAINER, CONTAINER_UTC = "name", "container", "container-utc"
YEARS = range(1971, 2200)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR_FIRST = re.compile(
    r"""(?x) (?<!\d) (?P<Y>(?:19|20)\d\d) [-_.]? (?P<m>\d\d) [-_.]? (?P<d>\d\d)
    (?: (?P<iso>T) | [-_ ]? (?P<apart>/) [-_T ]? | [-_T ]{0,3})
    (?P<H>\d\d) [-_.:h]? (?P<M>\d\d) [-_.:m]? (?P<S>\d\d)
    (?(apart) (?:\d{3}){0,2} | (?:\d{2,9})?) (?!\d)  # a fraction or a serial; else it is all a counter
    (?P<z> (?:Z | [-_ ]?UTC(?![ ]?[-+]\d)) (?![a-zA-Z]) | \+\d\d:?\d\d(?!\d)
        | (?(iso) -(?:0\d|1[0-2]):?[03]0(?!\d) | (?!)))?
    (?: [-_. ]? (?P<p>[AaPp][Mm]) (?![a-zA-Z\d]))?"""
)
_FIELDS = {
    **dict.fromkeys("ymdHIMS", r"\d\d"),
    "Y": r"\d{4}",
    "p": "[AaPp][Mm]",
    "z": r"Z|[+-]\d\d:?\d\d",
    "s": r"\d{9,10}",
}
_WRITTEN = re.compile(
    r"(\d{1,4})([-/.])(\d{1,2})\2(\d{1,4})(?:[T ,]+(\d{1,2})(:\d\d(?::\d\d(?:\.\d+)?)?) ?([AP]M)? ?(Z|[+-][\d:]+)?)?"
)


@lru_cache(maxsize=256)
def parse_zone(text: str) -> tzinfo:
    """A name such as Europe/Oslo, or a fixed offset such as UTC+1 or -05:00. Raises ValueError."""
    if match := re.fullmatch(r"(?:UTC|GMT)? ?([+-])(0?\d|1[0-4])(?::?([0-5]\d))?", text):
        return timezone(int(f"{match[1]}1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    if text != "localtime":
        with suppress(ZoneInfoNotFoundError, ValueError, OSError):
            return ZoneInfo(text)
    raise ValueError(f"{text!r} is not a time zone; write one such as Europe/Oslo, UTC or UTC-05:00")


def parse_time(text: str, *, closing: bool = False) -> datetime:
    """A time as people write it. A date alone is the start of that day or, if `closing`, its end. Raises ValueError."""
    remedy = "write it as 2026-05-31 14:30:00"
    match = _WRITTEN.fullmatch(" ".join(text.upper().split()))
    if not match or 4 not in (len(match[1]), len(match[4])):
        raise ValueError(f"{text!r} is not a time; {remedy}")
    first, mark, second, third, hour, rest, half, offset = match.groups()
    year, month, day = int(first), int(second), int(third)
    if len(third) == 4:
        if mark != "." and year != month and max(year, month) <= 12:
            raise ValueError(f"{text!r} may have the day or the month first; {remedy}")
        year, month, day = (day, year, month) if month > 12 else (day, month, year)
    try:
        clock = f"{_hour(int(hour or 0), half):02}{rest or ':00'}{offset or ''}"
        time = datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{clock}")
        return _plausible(time) + timedelta(days=closing and hour is None)
    except ValueError as error:
        raise ValueError(f"{text!r} is not a time ({error}); {remedy}") from None


@lru_cache(maxsize=256)
def name_pattern(clock: str) -> re.Pattern[str]:
    """What finds the time in a file's path, from a pattern such as `%d%m%y_%H%M%S`. Raises ValueError."""
    if clock == NAME:
        return _YEAR_FIRST
    letters = re.findall("%(.?)", clock)
    given = set(letters)
    whole = "s" in given or all(given & set(either) for either in ("Yy", "m", "d", "HI", "M"))
    if "I" in given and "p" not in given:
        raise ValueError(f"{clock!r} has %I, which cannot tell morning from evening; add %p, or use %H")
    if not whole or not given <= set(_FIELDS) or len(given) < len(letters) or clock.count("*") > 2:
        raise ValueError(
            f"{clock!r} is not a clock; give name, container, container-utc or a pattern such as %Y%m%d_%H%M%S"
        )
    parts = (
        f"(?P<{part[1]}>{_FIELDS[part[1]]})" if part[0] == "%" else "[^/]{0,60}?" if part == "*" else re.escape(part)
        for part in re.findall("%.|.", clock)
    )
    return re.compile(r"(?<!\d)" * clock.startswith("%") + "".join(parts))


def written_start(clock: str, name: str, created: str | None) -> datetime:
    """What the camera's clock showed when the file began. Raises ValueError with the cause and the remedy."""
    if clock in (CONTAINER, CONTAINER_UTC):
        try:
            time = _plausible(datetime.fromisoformat(created or ""))
        except ValueError:
            raise ValueError("its metadata holds no start time; give one in a --starts table") from None
        if created and not created.endswith("Z") and time.tzinfo:
            return time
        # FFmpeg calls every such time UTC, whatever the camera meant.
        return time.replace(tzinfo=UTC if clock == CONTAINER_UTC else None)
    pattern = name_pattern(clock)
    with suppress(ValueError):
        if match := pattern.search(name.rpartition("/")[2]) or pattern.search(name):
            return _plausible(_from_fields(match.groupdict()))
    raise ValueError("its name shows no start time; give --clock a pattern or `container`, or give a --starts table")


def is_the_folders(clock: str, name: str) -> bool:
    """Whether the time in a file's path lies wholly in its folders' names."""
    folder, _, own = name.rpartition("/")
    return not name_pattern(clock).search(own) and bool(name_pattern(clock).search(folder))


def instants(time: datetime, zone: tzinfo) -> list[int]:
    """Milliseconds since 1970 at which clocks showed `time`: none in an hour that is skipped, two in a repeated one."""
    if time.tzinfo:
        return [round(time.timestamp() * 1000)]
    early, late = (round(time.replace(tzinfo=zone, fold=fold).timestamp() * 1000) for fold in (0, 1))
    return sorted({early, late}) if early <= late else []


def instant(time: datetime, zone: tzinfo, *, late: bool = False) -> int:
    """As `instants`, for a boundary, which must have one answer."""
    return round(time.replace(tzinfo=time.tzinfo or zone, fold=late).timestamp() * 1000)


def local(instant: int, zone: tzinfo) -> datetime:
    return (_EPOCH + timedelta(milliseconds=instant)).astimezone(zone)


def _from_fields(fields: dict[str, str]) -> datetime:
    if "s" in fields:
        return datetime.fromtimestamp(int(fields["s"]), UTC)
    year = fields.get("Y") or f"20{fields['y']}"
    hour = _hour(int(fields.get("H") or fields["I"]), fields.get("p"))
    offset = "Z" if "UTC" in (offset := fields.get("z") or "") else offset
    clock = f"{hour:02}:{fields['M']}:{fields.get('S', '00')}{offset}"
    return datetime.fromisoformat(f"{year}-{fields['m']}-{fields['d']}T{clock}")


def _hour(hour: int, half: str | None) -> int:
    return hour % 12 + 12 * (half.upper() == "PM") if half and hour <= 12 else hour


def _plausible(time: datetime) -> datetime:
    if time.year not in YEARS:
        raise ValueError(f"the year is {time.year}")
    return time
