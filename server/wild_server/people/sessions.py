"""A browser's session: its cookie, and the rule that only the coordinator's own pages may act with it."""

from starlette.requests import Request

from wild_server.people.tokens import Caller, authenticate
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.tables import TokenKind

COOKIE = "wildgrid_session"


def signed_in(site: Site, request: Request) -> Caller:
    if request.method not in ("GET", "HEAD"):
        require_own_page(request)
    return authenticate(site, request.cookies.get(COOKIE, ""), TokenKind.SESSION)


def require_own_page(request: Request) -> None:
    """Browsers send Sec-Fetch-Site only to HTTPS and loopback. On a station's plain network, Origin decides."""
    if source := request.headers.get("sec-fetch-site"):
        own = source == "same-origin"
    else:
        origin = request.headers.get("origin")
        own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not own:
        raise Refused("forbidden", "the form came from another site; open the coordinator's own page")
