"""A coordinator from Python: one step at a time. `wild.submit` does the whole round trip."""

import os
import re
import time
from collections.abc import Callable, Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from types import NoneType
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import ValidationError

from wild.outcomes import Outcome
from wild.progress import progress_bar
from wild.remote.fetching import fetch_video
from wild.results.problems import update_problems
from wild_client.backoff import Backoff
from wild_client.connection import PATIENT, Connection, Refused, Unavailable
from wild_client.options import DEFAULT_SERVER
from wild_shared.commands import explain
from wild_shared.errors import InputError, ServerError
from wild_shared.files import file_sha256, replacing
from wild_shared.protocol.base import MAX_WAIT_S, one_line
from wild_shared.protocol.jobs import Job, JobState, JobVideo, NewJob, Share, Unit, Video
from wild_shared.protocol.orders import FILE_NAME, Order
from wild_shared.protocol.people import Account, SignInLink
from wild_shared.protocol.review import ScannedJob
from wild_shared.records import first_problem
from wild_shared.sources import Source

if TYPE_CHECKING:
    from wild_shared.protocol.seasons import ArchiveListing

T = TypeVar("T")
Listed = TypeVar("Listed", Job, JobVideo, Unit)
PATIENCE_S = 900
"""How long a coordinator that has answered before may be away, as for a restart."""
AT_ONCE = 4
_PAGE = 500
_CORRECTED = "these files leave out its corrections; take the job's report from the web app or the REST API"


class Coordinator:
    """Use as `with Coordinator() as lab: lab.jobs()`. The defaults are WILD_SERVER and WILD_TOKEN.

    `on_note` hears what a person would want to know while waiting.
    """

    def __init__(
        self, server: str | None = None, token: str | None = None, on_note: Callable[[str], None] | None = None
    ) -> None:
        if not (token := token or os.environ.get("WILD_TOKEN")):
            raise InputError("no token; give --token or set WILD_TOKEN (the admin makes one with `wild-server token`)")
        self._connection = Connection(server or os.environ.get("WILD_SERVER") or DEFAULT_SERVER, token)
        self._note = on_note or (lambda _: None)
        self._has_answered = False
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        self._connection.close()

    def account(self) -> Account:
        return self._call("GET", "/me", Account)

    def dashboard(self) -> str:
        """An address that signs a browser in, once."""
        return self._connection.server + self._call("POST", "/sign-in-links", SignInLink).path

    def upload(self, path: Path, on_progress: Callable[[float], None] | None = None) -> str:
        """Send what the coordinator does not yet have of a file, and return its hash. Progress is a growing share."""
        digest = file_sha256(path)

        def advance(share: float) -> None:
            self._has_answered = True
            if on_progress:
                on_progress(share)

        return self._patiently(lambda: self._connection.upload("/files", path, digest, advance))

    def use_archive(self, paths: Iterable[str]) -> "ArchiveListing":
        """The footage under some of the coordinator's own paths, ready for a job without an upload."""
        from wild_shared.protocol.seasons import ArchiveListing, ArchivePaths

        try:
            request = ArchivePaths(paths=tuple(paths))
        except ValidationError as error:
            raise InputError(first_problem(error)) from error
        return self._call("POST", "/archives/videos", ArchiveListing, request, timeout=PATIENT)

    def index(self, digest: str) -> Video:
        """What an uploaded file holds. Raises ServerError if it is not a video or picture."""
        return self._call("PUT", f"/videos/{digest}", Video, timeout=PATIENT)

    def create(self, request: NewJob) -> Job:
        return self._call("POST", "/jobs", Job, request, timeout=PATIENT)

    def adopt(self, request: ScannedJob) -> Job:
        """Make a finished job of uploaded scans."""
        return self._call("POST", "/scans", Job, request, timeout=PATIENT)

    def order(self, order: Order) -> Job:
        """Start a job that a house volunteer computes whole, such as a `TrackOrder`."""
        return self._call("POST", "/orders", Job, order, timeout=PATIENT)

    def jobs(self) -> list[Job]:
        """Newest first."""
        return list(self._pages("/jobs", list[Job], "before"))

    def job(self, job: int) -> Job:
        return self._call("GET", f"/jobs/{job}", Job)

    def videos(self, job: int) -> list[JobVideo]:
        return list(self._pages(f"/jobs/{job}/videos", list[JobVideo], "after"))

    def units(self, job: int, state: str | None = None) -> Iterator[Unit]:
        return self._pages(f"/jobs/{job}/units", list[Unit], "after", state=state)

    def cancel(self, job: int) -> Job:
        return self._call("POST", f"/jobs/{job}/cancel", Job)

    def retry(self, job: int) -> Job:
        return self._call("POST", f"/jobs/{job}/retry", Job)

    def share(self, job: int, account: str, *, shared: bool = True) -> Job:
        request = Share(account=one_line(account, 100) or " ")
        return self._call("POST", f"/jobs/{job}/{'share' if shared else 'unshare'}", Job, request)

    def delete(self, job: int) -> None:
        self._call("DELETE", f"/jobs/{job}", NoneType, timeout=PATIENT)

    def wait(self, job: int, *, progress: bool = True) -> Job:
        """Until the job is done or cancelled."""
        found, told = self.job(job), None
        with progress_bar(f"Job {job}", found.frames, show=progress) as bar:
            while found.state is JobState.RUNNING:
                bar.update(done=found.frames_done)
                seen = found
                wait_s = MAX_WAIT_S if found.waiting_for == told else 3
                found = self._call("GET", f"/jobs/{job}", Job, revision=found.revision, wait_s=wait_s)
                if found.waiting_for and found.revision == seen.revision and found.waiting_for != told:
                    self._note(f"job {job} is waiting for {(told := found.waiting_for)}")
        return found

    def fetch(
        self,
        job: int,
        output: str | Path,
        *,
        progress: bool = True,
        sources: Iterable[Source] = (),
        names: Container[str] | None = None,
    ) -> list[Outcome]:
        """Write each video's results below `output`. Frames of units that are not validated are unknown in them."""
        paths = {source.name: source.path for source in sources}

        def download(path: str, target: Path) -> None:
            self._patiently(lambda: self._connection.download(f"/jobs/{job}/videos/{path}", target))

        def fetch(video: JobVideo) -> Outcome:
            outcome = fetch_video(download, video, Path(output), paths.get(video.name), revised=revised)
            bar.advance()
            return replace(outcome, notes=[*outcome.notes, _CORRECTED]) if video.id in corrected else outcome

        videos = [video for video in self.videos(job) if names is None or video.name in names]
        corrected, revised = set[int](), self.job(job).changed is not None
        with suppress(Refused):  # by an older coordinator
            corrected = self._call("GET", f"/jobs/{job}/corrected", set[int])
        with progress_bar("Fetching", len(videos), show=progress) as bar:
            outcomes = in_parallel(fetch, videos)
        update_problems(Path(output), {outcome.name: outcome.error for outcome in outcomes})
        return outcomes

    def fetch_files(self, job: int, output: str | Path) -> list[Path]:
        """Write an order's files into `output`. Raises ServerError, with the cause, if there are none."""
        found = self.job(job)
        if not found.files:
            errors = [attempt.error for unit in self.units(job) for attempt in unit.attempts if attempt.error]
            if found.failed and errors:
                raise ServerError(f"job {job} failed: {errors[-1]}")
            raise ServerError(f"job {job} is {found.state} and has no files; see `wild status {job}`")
        targets = [Path(output, name) for name in found.files if re.fullmatch(FILE_NAME, name)]
        for target in targets:
            with replacing(target) as draft:
                self._patiently(partial(self._connection.download, f"/jobs/{job}/files/{target.name}", draft))
        return targets

    def _pages(self, path: str, kind: type[list[Listed]], cursor: str, **query: Any) -> Iterator[Listed]:
        while True:
            page = self._call("GET", path, kind, limit=_PAGE, **query)
            yield from page
            if len(page) < _PAGE:
                return
            query[cursor] = page[-1].id

    def _call(self, method: str, path: str, reply: type[T], *body: Any, **options: Any) -> T:
        return self._patiently(lambda: self._connection.call(method, path, reply, *body, **options))

    def _patiently(self, request: Callable[[], T]) -> T:
        backoff, since = Backoff(longest_s=15), None
        while True:
            try:
                result = request()
            except Unavailable as error:
                if self._closed or not self._has_answered or (since and time.monotonic() > since + PATIENCE_S):
                    raise
                if since is None:
                    since = time.monotonic()
                    self._note(f"{error} (trying again for {PATIENCE_S // 60} minutes)")
                time.sleep(backoff.pause())
            else:
                self._has_answered = True
                return result


@contextmanager
def noting_failure(errors: dict[str, str], name: str) -> Iterator[None]:
    """Around the sending of one file: what is wrong with that file alone goes to `errors`."""
    try:
        yield
    except ValidationError:
        errors[name] = "its path is too long or is not Unicode; rename the file"
    except (InputError, OSError, Refused) as error:
        if isinstance(error, Refused) and error.shuts_out:
            raise
        errors[name] = explain(error)


def in_parallel(work: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """An interruption does not wait for the items that have not begun."""
    with ExitStack() as stack:
        pool = ThreadPoolExecutor(AT_ONCE)
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        return list(pool.map(work, items))
