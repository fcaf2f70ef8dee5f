"""Talking to a coordinator, for volunteers and researchers alike.

ServerError
├── Unavailable     no answer, or "not now": the same request may succeed later
└── Refused         it will not
"""

import ssl
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError

from wild_shared import __version__
from wild_shared.errors import InputError, ServerError
from wild_shared.files import file_sha256
from wild_shared.protocol.base import API, DIGEST_HEADER, MAX_WAIT_S, Refusal, one_line
from wild_shared.protocol.jobs import Upload
from wild_shared.records import Record

T = TypeVar("T")
_TIMEOUT = httpx.Timeout(MAX_WAIT_S + 60, connect=10)
PATIENT = httpx.Timeout(3600, connect=10)
"""For requests that make the coordinator read a whole video."""
PIECE_BYTES = 32 << 20
"""An upload goes in requests of this size, which proxies let through."""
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
        verify = url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        local = url.host in ("127.0.0.1", "::1", "localhost")
        self._http = httpx.Client(base_url=url, headers=headers, timeout=_TIMEOUT, verify=verify, trust_env=not local)

    def close(self) -> None:
        self._http.close()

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
        self, path: str, target: Path, on_bytes: Callable[[int], None] | None = None, most: int | None = None
    ) -> str:
        """Complete `target`, going on from what is in it, and check it. Returns its SHA-256."""
        # One byte is asked for again, so that the range is never empty.
        start = max(0, target.stat().st_size - 1) if target.exists() else 0
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        with self._request("GET", path, headers=headers, timeout=PATIENT if most is None else _TIMEOUT) as response:
            with target.open("ab") as file:
                size = file.truncate(start if response.status_code == httpx.codes.PARTIAL_CONTENT else 0)
                for chunk in response.iter_raw() if response.is_success else ():
                    if (size := size + file.write(chunk)) > (most or size):
                        break
                    if on_bytes:
                        on_bytes(len(chunk))
            digest: str | None = response.headers.get(DIGEST_HEADER)
        if file_sha256(target) != digest:
            target.unlink()
            raise Unavailable("a download did not match its hash; if this goes on, check the network and the disk")
        return str(digest)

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
                if not response.is_success and response.status_code != httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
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
