"""What every page shares: who is looking, the templates, and refusals as pages."""

import mimetypes
import time
from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.exceptions import HTTPException

from wild_server.api.errors import HANDLED, as_refused
from wild_server.api.parameters import Here
from wild_server.people.sessions import signed_in
from wild_server.people.tokens import Caller
from wild_server.refusals import Refused
from wild_server.storage.database import Row
from wild_shared.protocol.people import Role, show_credit

RESEARCH = (Role.RESEARCHER, Role.ADMIN)
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_UNITS = ((86400, "d"), (3600, "h"), (60, "min"))

# Browsers run a module only under this type, and Windows' registry may give another.
mimetypes.add_type("text/javascript", ".js")


def span(seconds: float) -> str:
    for length, unit in _UNITS:
        if seconds >= length:
            return f"{seconds / length:,.{int(seconds < 10 * length)}f}".removesuffix(".0") + f" {unit}"
    return f"{seconds:.{int(seconds < 10)}f} s"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def ago(moment: datetime | float) -> str:
    seconds = time.time() - (moment.timestamp() if isinstance(moment, datetime) else moment)
    if seconds <= -60:
        return f"in {span(-seconds)}"
    return next((f"{seconds // length:.0f} {unit} ago" for length, unit in _UNITS if seconds >= length), "just now")


_templates = Environment(
    loader=PackageLoader("wild_server.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters |= {"ago": ago, "span": span, "number": "{:,.0f}".format, "credit": show_credit, "counted": counted}


def page(request: Request, name: str, status: int = 200, **values: Any) -> Response:
    def link(**changes: object) -> str:
        """This page with other parameters. None leaves one out."""
        given = {key: value for key, value in changes.items() if value is not None}
        url = request.url.remove_query_params(list(changes)).include_query_params(**given)
        return f"{url.path}?{url.query}".removesuffix("?")

    shared = {"me": request.state.caller, "path": request.url.path, "link": link}
    return HTMLResponse(_templates.get_template(f"{name}.html").render(shared | values), status, _HEADERS)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def handle_as_page(request: Request) -> Response:
            try:
                return await handle(request)
            except HTTPException:
                raise
            except HANDLED as error:
                refusal = as_refused(error)
                if refusal.code != "unauthenticated":
                    return page(request, "refused", refusal.status, problem=str(refusal))
                if "hx-request" in request.headers:
                    return Response(headers={"HX-Redirect": "/sign-in"})
                return RedirectResponse("/sign-in", 303)

        return handle_as_page


def may_change(caller: Caller, job: Row) -> bool:
    """Whether to show a job's controls. The API decides again."""
    return caller.role is Role.ADMIN or job.owner_id == caller.id


def new_router() -> APIRouter:
    return APIRouter(route_class=_PageRoute)


def _having(*roles: Role) -> Callable[..., Caller]:
    def check(site: Here, request: Request) -> Caller:
        request.state.caller = caller = signed_in(site, request)
        if caller.role not in roles:
            raise Refused("forbidden", f"this page needs the role {' or '.join(roles)}, and yours is {caller.role}")
        return caller

    return check


Anyone = Annotated[Caller, Depends(_having(*Role))]
Researcher = Annotated[Caller, Depends(_having(*RESEARCH))]
Admin = Annotated[Caller, Depends(_having(Role.ADMIN))]
Search = Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]
