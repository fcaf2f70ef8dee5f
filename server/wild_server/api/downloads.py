"""Sending a stored file: resumable, with its hash, and at a pace if asked."""

import asyncio
import re
from collections.abc import Callable
from typing import Any

from starlette.requests import Request
from starlette.responses import FileResponse
from starlette.types import Message, Receive, Scope, Send

from wild_server.refusals import Refused
from wild_server.storage.store import Store
from wild_shared.protocol.base import DIGEST_HEADER

BINARY: dict[int | str, dict[str, Any]] = {
    200: {"content": {"*/*": {}}, "description": f"The file, with its hash in {DIGEST_HEADER}."},
    206: {"content": {"*/*": {}}, "description": "The rest of it, for `Range: bytes=N-`."},
}


def resume_offset(request: Request) -> int:
    if match := re.fullmatch(r"bytes=(\d{1,15})-", request.headers.get("range", "bytes=0-")):
        return int(match[1])
    raise Refused("invalid", "the only range served is `bytes=N-`; ask for the rest of the file")


class Download(FileResponse):
    chunk_size = 256 << 10

    def __init__(
        self, store: Store, digest: str, name: str | None = None, delay: Callable[[int], float] | None = None
    ) -> None:
        """`delay` gives the seconds to wait before sending so many bytes."""
        headers = {DIGEST_HEADER: digest, "ETag": f'"{digest}"', "Cache-Control": "private, no-cache"}
        path = store.path(digest)
        super().__init__(path, headers=headers, filename=name, stat_result=path.stat())
        self._delay = delay
        if delay:
            self.chunk_size = 16 << 10

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def paced(message: Message) -> None:
            if self._delay:
                await asyncio.sleep(self._delay(len(message.get("body", b""))))
            await send(message)

        await super().__call__(scope, receive, paced)
