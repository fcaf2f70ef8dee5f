"""Footage that already lies on the coordinator's disks, and reports over jobs."""

from typing import Annotated, Literal

from pydantic import Field

from wild_shared.protocol.base import MAX_ID, Message, Reply
from wild_shared.protocol.jobs import NewVideo
from wild_shared.season.placing import ReportOptions

ReportFile = Literal["bouts.csv", "days.csv", "hours.csv", "nests.csv", "files.csv", "report.html"]


class ArchivePaths(Message):
    paths: tuple[Annotated[str, Field(max_length=4000, pattern=r"^[^\x00]+$")], ...] = Field(
        min_length=1, max_length=1000, description="Files or folders on the coordinator, as full paths."
    )


class ArchiveListing(Reply):
    root: str = Field(description="The folder below which the videos are named.")
    videos: list[NewVideo] = Field(description="Ready for a job. Each `sha256` names a file as it is now.")
    unusable: dict[str, str] = Field(description="Footage that cannot be used, each with the cause.")
    skipped: list[str] = Field(description="Files that are not footage.")


class ReportRequest(ReportOptions, Message):
    jobs: tuple[Annotated[int, Field(ge=1, le=MAX_ID)], ...] = Field(
        min_length=1,
        max_length=5000,
        description="Of videos with one name, the newest job's counts. Another file of that name is listed as failed.",
    )
    file: ReportFile = "bouts.csv"
