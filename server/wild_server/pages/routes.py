"""The dashboard's pages. A browser's session cookie opens these and never the API."""

from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request
from fastapi.responses import HTMLResponse, RedirectResponse, Response
from jinja2 import Environment, PackageLoader, StrictUndefined

from wild_server.api.parameters import After, Here
from wild_server.jobs import views
from wild_server.people import accounts, tokens
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.tables import TokenKind
from wild_shared.protocol.base import MAX_ID
from wild_shared.protocol.people import Role

COOKIE = "wildgrid_session"
JOBS_SHOWN, UNITS_SHOWN, VOLUNTEERS_SHOWN = 20, 24, 50
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}

router = APIRouter()
_templates = Environment(
    loader=PackageLoader("wild_server.pages"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def _ago(moment: datetime) -> str:
    seconds = (datetime.now(UTC) - moment).total_seconds()
    steps = ((86400, "d"), (3600, "h"), (60, "min"))
    return next((f"{seconds // length:.0f} {unit} ago" for length, unit in steps if seconds >= length), "just now")


_templates.filters |= {"ago": _ago, "number": "{:,}".format}


def _page(name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(_templates.get_template(name).render(values), status, _HEADERS)


@router.get("/")
def dashboard(
    site: Here, request: Request, job: Annotated[int | None, Query(ge=1, le=MAX_ID)] = None, after: After = 0
) -> Response:
    try:
        caller = tokens.authenticate(site, request.cookies.get(COOKIE, ""), TokenKind.SESSION)
    except Refused:
        return RedirectResponse("/sign-in", 303)
    with site.database.read() as db:
        now = site.now()
        if caller.role in (Role.VOLUNTEER, Role.HOUSE):
            return _page("volunteer.html", caller=caller, volunteers=[accounts.describe_account(db, now, caller.id)])
        jobs = views.list_jobs(db, now, caller, None, JOBS_SHOWN)
        try:
            chosen = views.describe_job(db, now, caller, job) if job else next(iter(jobs), None)
        except Refused:
            return RedirectResponse("/", 303)
        units = views.list_units(db, caller, chosen.id, after, UNITS_SHOWN + 1) if chosen else []
        volunteers = accounts.leading_volunteers(db, now, VOLUNTEERS_SHOWN)
    paging: dict[str, Any] = {"units": units[:UNITS_SHOWN], "more": len(units) > UNITS_SHOWN, "after": after}
    return _page("dashboard.html", caller=caller, jobs=jobs, chosen=chosen, volunteers=volunteers, **paging)


@router.get("/sign-in")
def sign_in_by_link(site: Here, request: Request, code: str | None = None) -> Response:
    return _sign_in(site, request, code, TokenKind.LINK) if code else _page("sign-in.html", problem=None)


@router.post("/sign-in")
def sign_in_by_token(site: Here, request: Request, token: Annotated[str, Form()]) -> Response:
    _require_own_form(request)
    return _sign_in(site, request, token.strip(), TokenKind.API)


@router.post("/sign-out")
def sign_out(site: Here, request: Request) -> Response:
    _require_own_form(request)
    tokens.close_session(site, request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


def _sign_in(site: Site, request: Request, secret: str, kind: TokenKind) -> Response:
    try:
        session = tokens.open_session(site, secret, kind)
    except Refused as refusal:
        return _page("sign-in.html", refusal.status, problem=str(refusal))
    response = RedirectResponse("/", 303)
    lifetime = tokens.LIFETIME_S[TokenKind.SESSION]
    response.set_cookie(COOKIE, session, lifetime, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response


def _require_own_form(request: Request) -> None:
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise Refused("forbidden", "the form came from another site; open the coordinator's own page")
