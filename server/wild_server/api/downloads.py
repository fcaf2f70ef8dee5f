"""Sending a stored file: resumable, with its hash, and at a pace if asked. Or sending a link to it."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse, RedirectResponse, Response
from starlette.types import Message, Receive, Scope, Send

from wild_server.api.lanes import Lane
from wild_server.footage.archives import hash_in_place
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.store import Store
from wild_shared.protocol.base import DIGEST_HEADER
from wild_shared.protocol.links import LINK_HEADER

_FETCHING = Lane("fetching", 32)
BINARY: dict[int | str, dict[str, Any]] = {
    200: {"content": {"*/*": {}}, "description": f"The file, with its hash in {DIGEST_HEADER}."},
    206: {"content": {"*/*": {}}, "description": "The rest of it, for `Range: bytes=N-`."},
    307: {"description": f"Only for a request with {LINK_HEADER}: a signed link to it, and its hash."},
}


def resume_offset(request: Request) -> int:
    if match := re.fullmatch(r"bytes=(\d{1,15})-", request.headers.get("range", "bytes=0-")):
        return int(match[1])
    raise Refused("invalid", "the only range served is `bytes=N-`; ask for the rest of the file")


class Download(Response):
    """The store is asked only once the response is sent, in a thread: a bucket can take its time."""

    def __init__(
        self, store: Store, digest: str, name: str | None = None, delay: Callable[[int], float] | None = None
    ) -> None:
        """`delay` gives the seconds to wait before sending so many bytes. A link cannot be paced, so none is given."""
        super().__init__()
        self._store, self._digest, self._name, self._delay = store, digest, name, delay

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def paced(message: Message) -> None:
            if self._delay:
                await asyncio.sleep(self._delay(len(message.get("body", b""))))
            await send(message)

        request = Request(scope)
        as_link = LINK_HEADER in request.headers and not self._delay
        response = await _FETCHING.run(self._response, request.app.state.site, as_link)
        await response(scope, receive, paced)

    def _response(self, site: Site, as_link: bool) -> Response:
        if as_link and (link := self._store.signed_link(self._digest)):
            return RedirectResponse(link, headers={DIGEST_HEADER: self._digest, "Cache-Control": "no-store"})
        path = self._store.path(self._digest)
        digest = hash_in_place(site, path) if path.is_symlink() else self._digest
        headers = {DIGEST_HEADER: digest, "ETag": f'"{digest}"', "Cache-Control": "private, no-cache"}
        response = FileResponse(path.resolve(), headers=headers, filename=self._name, stat_result=path.stat())
        response.chunk_size = 16 << 10 if self._delay else 1 << 20
        return response
