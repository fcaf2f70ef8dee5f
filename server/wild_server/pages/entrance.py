"""Signing in and out, and the one page that needs no session."""

from typing import Annotated

from fastapi import Form, Request
from fastapi.responses import RedirectResponse, Response

from wild_server.api.parameters import Here
from wild_server.pages.rendering import new_router, page
from wild_server.people import tokens
from wild_server.people.policy import read_policy
from wild_server.people.sessions import COOKIE, require_own_page
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.tables import TokenKind

router = new_router()


@router.get("/sign-in")
def sign_in_by_link(site: Here, request: Request, code: str | None = None) -> Response:
    return _sign_in(site, request, code, TokenKind.LINK) if code else page(request, "sign-in", problem=None)


@router.post("/sign-in")
def sign_in_by_token(site: Here, request: Request, token: Annotated[str, Form()]) -> Response:
    require_own_page(request)
    return _sign_in(site, request, token.strip(), TokenKind.API)


@router.post("/sign-out")
def sign_out(site: Here, request: Request) -> Response:
    require_own_page(request)
    tokens.close_session(site, request.cookies.get(COOKIE, ""))
    response = RedirectResponse("/sign-in", 303)
    response.delete_cookie(COOKIE)
    return response


@router.get("/join")
def how_to_join(site: Here, request: Request) -> Response:
    with site.database.read() as db:
        return page(request, "join", open_sign_up=read_policy(db).open_sign_up)


def _sign_in(site: Site, request: Request, secret: str, kind: TokenKind) -> Response:
    try:
        session = tokens.open_session(site, secret, kind)
    except Refused as refusal:
        return page(request, "sign-in", refusal.status, problem=str(refusal))
    response = RedirectResponse("/", 303)
    lifetime = tokens.LIFETIME_S[TokenKind.SESSION]
    response.set_cookie(COOKIE, session, lifetime, httponly=True, samesite="lax", secure=request.url.scheme == "https")
    return response
