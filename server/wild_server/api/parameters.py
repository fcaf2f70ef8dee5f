"""What routes take: the site, a caller of the right role, and bounded numbers."""

from collections.abc import Awaitable, Callable
from typing import Annotated, cast

from fastapi import Depends, Path, Query, Request, Security
from fastapi.security import HTTPBearer

from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_shared.protocol.base import MAX_ID, MAX_WAIT_S, SHA256_PATTERN
from wild_shared.protocol.people import Role

_BEARER = HTTPBearer(auto_error=False)  # documents the scheme; the gate has checked the token


async def _site(request: Request) -> Site:
    return cast(Site, request.app.state.site)


def _having(*roles: Role) -> Callable[..., Awaitable[Caller]]:
    async def check(request: Request, _: Annotated[object, Security(_BEARER)]) -> Caller:
        caller: Caller = request.state.caller
        if caller.role not in roles:
            raise Refused("forbidden", f"this needs the role {' or '.join(roles)}, and the token's is {caller.role}")
        return caller

    return check


Here = Annotated[Site, Depends(_site)]
Anyone = Annotated[Caller, Depends(_having(*Role))]
Admin = Annotated[Caller, Depends(_having(Role.ADMIN))]
Researcher = Annotated[Caller, Depends(_having(Role.RESEARCHER, Role.ADMIN))]
Volunteer = Annotated[Caller, Depends(_having(Role.VOLUNTEER, Role.HOUSE))]
House = Annotated[Caller, Depends(_having(Role.HOUSE))]

Id = Annotated[int, Path(ge=1, le=MAX_ID)]
Digest = Annotated[str, Path(pattern=SHA256_PATTERN, description="The file's SHA-256, in lower-case hex.")]
After = Annotated[int, Query(ge=0, le=MAX_ID, description="The last id of the previous page.")]
Before = Annotated[int | None, Query(ge=1, le=MAX_ID, description="The last id of the previous page.")]
Limit = Annotated[int, Query(ge=1, le=500)]
Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_S, description="Seconds to wait for the job's revision to change.")]
