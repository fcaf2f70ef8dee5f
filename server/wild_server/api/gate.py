"""What every request passes before its body is read: who it is from, how often they call, and how large it is."""

import re
from functools import lru_cache, partial

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wild_server.api.desks import Desk
from wild_server.api.errors import refusal_for
from wild_server.people.sessions import signed_in
from wild_server.people.tokens import Caller, authenticate_all
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.database import OUTAGES
from wild_shared.protocol.base import API, MAX_BODY_BYTES, MAX_JOB_BYTES, MAX_REPORT_BYTES
from wild_shared.protocol.pacing import Bucket
from wild_shared.protocol.people import Role

BURST_S = 20.0
ACCOUNT_RATE = 500.0
"""Requests a second for each account; BURST_S seconds' worth may come at once."""
STRANGER_RATE = 2.0
"""Attempts to join or sign in, and requests with a bad token, for each address."""

_UPLOAD = re.compile(rf"{API}(/work/attempts/[^/]+)?/files/([^/]+|unhashed/part)")
_FOR_PAGES = re.compile(
    r"/web(/(files|videos|library|trainings|jobs|orders|reviews|reports|accounts|invitations|policy)(/.*)?)"
)
"""The pages reach these routes with their session cookie. None of them makes a token."""
_LARGE_BODIES = {
    f"{API}/jobs": (MAX_JOB_BYTES, (Role.RESEARCHER, Role.ADMIN)),
    f"{API}/scans": (MAX_JOB_BYTES, (Role.RESEARCHER, Role.ADMIN)),
    f"{API}/reports": (MAX_JOB_BYTES, (Role.RESEARCHER, Role.ADMIN)),
    f"{API}/work/reports": (MAX_REPORT_BYTES, (Role.VOLUNTEER, Role.HOUSE)),
}


class Gate:
    """An API route is closed unless it is named here as open. Pages check their session cookie themselves."""

    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app, self._site = app, site
        self._callers = Desk("tokens", partial(authenticate_all, site), 512)
        self._bucket = lru_cache(maxsize=100_000)(lambda _: Bucket(BURST_S, site.now))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope)
        try:
            request.state.caller = caller = await self._admit(request)
            limit = _body_limit(request, caller)
            if limit and int(request.headers.get("content-length", 0)) > limit:
                raise Refused("too_large", _too_large(limit))
        except (Refused, *OUTAGES) as error:
            response: Response = refusal_for(request, error)
            return await response(scope, receive, send)
        try:
            await self._app(scope, _at_most(limit, receive) if limit else receive, send)
        except ClientDisconnect:
            return None

    async def _admit(self, request: Request) -> Caller | None:
        path, address = request.scope["path"], request.client.host if request.client else ""
        if path == f"{API}/join" or (path == "/sign-in" and (request.method == "POST" or request.query_params)):
            self._count(address, STRANGER_RATE)
            return None
        if route := _FOR_PAGES.fullmatch(path):
            self._count(f"pages {address}", ACCOUNT_RATE)
            request.scope["path"] = API + route[1]
            return await run_in_threadpool(signed_in, self._site, request)
        if not path.startswith((API, "/metrics")):
            self._count(f"pages {address}", ACCOUNT_RATE)
            return None
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        try:
            caller = await self._callers.ask(secret if scheme.lower() == "bearer" else "")
        except Refused:
            self._count(address, STRANGER_RATE)
            raise
        self._count(caller.id, ACCOUNT_RATE)
        return caller

    def _count(self, who: str | int, rate: float) -> None:
        if not self._bucket(who).admit(rate):
            raise Refused("rate_limited", f"over the limit of {rate:g} requests a second; wait, then try again")


def _body_limit(request: Request, caller: Caller | None) -> int | None:
    """None for an upload, which is streamed to disk under the policy's limit."""
    if request.method == "PUT" and _UPLOAD.fullmatch(request.scope["path"]):
        return None
    limit, roles = _LARGE_BODIES.get(request.scope["path"], (MAX_BODY_BYTES, ()))
    return limit if caller and caller.role in roles else MAX_BODY_BYTES


def _too_large(limit: int) -> str:
    return f"the request is over the limit of {limit:,} bytes; send less at a time"


def _at_most(limit: int, receive: Receive) -> Receive:
    received = 0

    async def counting() -> Message:
        nonlocal received
        message = await receive()
        if (received := received + len(message.get("body", b""))) > limit:
            raise HTTPException(413, _too_large(limit))  # the one kind of error that FastAPI's body reader lets by
        return message

    return counting
