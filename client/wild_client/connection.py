"""Talking to a coordinator, for volunteers and researchers alike.

ServerError
├── Unavailable     no answer, or "not now": the same request may succeed later
└── Refused         it will not
"""

import ssl
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from wild_shared import __version__
from wild_shared.errors import InputError, ServerError
from wild_shared.files import file_sha256
from wild_shared.protocol.base import API, DIGEST_HEADER, MAX_WAIT_S, Refusal, one_line
from wild_shared.protocol.jobs import Upload
from wild_shared.protocol.links import LINK_HEADER
from wild_shared.records import Record

T = TypeVar("T")
_TIMEOUT = httpx.Timeout(MAX_WAIT_S + 60, connect=10)
PATIENT = httpx.Timeout(3600, connect=10)
"""For requests that make the coordinator read a whole video."""
PIECE_BYTES = 32 << 20
"""An upload goes in requests of this size, which proxies let through."""
LINKS_REST_S = 600
"""After a link to the coordinator's store has failed, files come from the coordinator itself for this long."""
_LOCAL = ("127.0.0.1", "::1", "localhost")
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Unavailable(ServerError):
    """The coordinator cannot be reached, or cannot serve the request now."""


class Refused(ServerError):
    """The coordinator said no."""

    def __init__(self, refusal: Refusal) -> None:
        super().__init__(one_line(refusal.reason))
        self.code = refusal.code

    @property
    def shuts_out(self) -> bool:
        """No request from this client will succeed until a person acts."""
        return self.code in ("unauthenticated", "forbidden", "version")


class Connection:
    """Safe to share between threads. Paths are below the API's prefix."""

    def __init__(self, server: str, token: str | None = None) -> None:
        self.server = server.rstrip("/")
        try:
            url = httpx.URL(self.server + API)
            if url.scheme not in ("http", "https") or not url.host or (url.port or 0) > 65535:
                raise httpx.InvalidURL("it must begin with http:// or https://")
        except httpx.InvalidURL as error:
            raise InputError(f"{server!r} is not a coordinator's address ({error}); check --server") from error
        headers = {"User-Agent": f"wildgrid/{__version__}"}
        if token:
            if not (token := token.strip()).isascii() or not token.isprintable():
                raise InputError("the token holds characters that no token has; copy it again")
            headers["Authorization"] = f"Bearer {token}"
        # Loading the certificate store takes a while, and plain HTTP has no use for it.
        verify = httpx.create_ssl_context() if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._remote = url.host not in _LOCAL
        self._http = httpx.Client(
            base_url=url, headers=headers, timeout=_TIMEOUT, verify=verify, trust_env=self._remote
        )
        self._links_rest_until = 0.0

    @cached_property
    def _store(self) -> httpx.Client:
        """For signed links. It knows no token."""
        return httpx.Client(timeout=_TIMEOUT, verify=httpx.create_ssl_context(), trust_env=self._remote)

    def close(self) -> None:
        self._http.close()
        if "_store" in vars(self):
            self._store.close()

    def call(
        self,
        method: str,
        path: str,
        reply: type[T],
        body: Record | Iterable[bytes] | None = None,
        *,
        timeout: httpx.Timeout = _TIMEOUT,
        **query: str | float | None,
    ) -> T:
        """One request, whose reply is checked to be a `reply`. Query parameters that are None are left out."""
        request: dict[str, Any] = {"params": {name: value for name, value in query.items() if value is not None}}
        if isinstance(body, Record):
            request |= {"content": body.model_dump_json(), "headers": {"Content-Type": "application/json"}}
        elif body is not None:
            request["content"] = body
        with self._request(method, path, timeout=timeout, **request) as response:
            content = response.read()
        try:
            value: T = _adapter(reply).validate_json(content or b"null")
        except ValidationError as error:
            raise Unavailable(f"{self.server} does not answer as a coordinator does; check the address") from error
        return value

    def download(
        self,
        path: str,
        target: Path,
        on_bytes: Callable[[int], None] | None = None,
        most: int | None = None,
        *,
        by_link: bool = False,
    ) -> str:
        """Complete `target`, going on from what is in it, and check it. Returns its SHA-256.

        `by_link` takes the file straight from the coordinator's object store, if it has one that can be reached.
        """
        # One byte is asked for again, so that the range is never empty.
        start = max(0, target.stat().st_size - 1) if target.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        by_link = by_link and time.monotonic() >= self._links_rest_until
        asked = headers | ({LINK_HEADER: "1"} if by_link else {})
        save = partial(_save, target=target, start=start, on_bytes=on_bytes, most=most)
        with self._request("GET", path, headers=asked, timeout=PATIENT if most is None else _TIMEOUT) as response:
            digest: str | None = response.headers.get(DIGEST_HEADER)
            if link := response.headers.get("Location") if by_link and response.has_redirect_location else None:
                response.read()  # which keeps the connection
            else:
                save(response)
        if link and not self._follow(link, headers, save):
            self._links_rest_until = time.monotonic() + LINKS_REST_S
            return self.download(path, target, on_bytes, most)
        if file_sha256(target) != digest:
            target.unlink()
            if link and not start:
                self._links_rest_until = time.monotonic() + LINKS_REST_S
            raise Unavailable("a download did not match its hash; if this goes on, check the network and the disk")
        return str(digest)

    def _follow(self, link: str, headers: dict[str, str], save: Callable[[httpx.Response], None]) -> bool:
        """Returns whether the store sent the file. Footage that came encrypted never goes over plain HTTP."""
        with suppress(httpx.HTTPError, httpx.InvalidURL):
            if httpx.URL(link).scheme in ("https", self._http.base_url.scheme):
                with self._store.stream("GET", link, headers=headers) as response:
                    if _served(response):
                        save(response)
                        return True
        return False

    def upload(
        self, route: str, path: Path, digest: str | None = None, on_progress: Callable[[float], None] | None = None
    ) -> str:
        """Send what the coordinator lacks of a file to `route`/its hash, and return the hash."""
        digest, size = digest or file_sha256(path), path.stat().st_size
        state = self.call("GET", f"{route}/{digest}", Upload)
        while not state.complete:
            piece = _read(path, state.received, size, on_progress)
            state = self.call(
                "PUT", f"{route}/{digest}", Upload, piece, offset=state.received, size=size, timeout=PATIENT
            )
        return digest

    @contextmanager
    def _request(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, **options) as response:
                if not (_served(response) or (response.has_redirect_location and DIGEST_HEADER in response.headers)):
                    raise self._refusal(response)
                yield response
        except httpx.HTTPError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                remedy = "check this machine's clock, or set SSL_CERT_FILE to the lab's authority"
                raise Unavailable(f"the certificate of {self.server} is not trusted ({error}); {remedy}") from error
            cause = str(error) or type(error).__name__
            remedy = "check the address, and that `wild-server serve` runs there"
            raise Unavailable(f"cannot reach the coordinator at {self.server} ({cause}); {remedy}") from error

    def _refusal(self, response: httpx.Response) -> ServerError:
        try:
            refusal = Refusal.model_validate_json(response.read())
        except ValidationError:
            return Unavailable(f"{self.server} answered {response.status_code}; check the address and any proxy")
        passing = response.is_server_error or response.status_code == httpx.codes.TOO_MANY_REQUESTS
        return Unavailable(one_line(refusal.reason)) if passing else Refused(refusal)


def _served(response: httpx.Response) -> bool:
    return response.is_success or response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE


def _save(
    response: httpx.Response, target: Path, start: int, on_bytes: Callable[[int], None] | None, most: int | None
) -> None:
    with target.open("ab") as file:
        size = file.truncate(start if response.status_code == httpx.codes.PARTIAL_CONTENT else 0)
        for chunk in response.iter_raw() if response.is_success else ():
            if (size := size + file.write(chunk)) > (most or size):
                break
            if on_bytes:
                on_bytes(len(chunk))


def _read(path: Path, start: int, size: int, on_progress: Callable[[float], None] | None) -> Iterator[bytes]:
    with path.open("rb") as file:
        place, end = file.seek(start), min(start + PIECE_BYTES, size)
        while place < end:
            if not (chunk := file.read(min(1 << 20, end - place))):
                raise InputError("the file shrank while it was sent; submit it again once it is whole")
            yield chunk
            place += len(chunk)
            if on_progress:
                on_progress(place / size)
