"""The coordinator as an ASGI application."""

from functools import partial
from typing import Any

from fastapi import FastAPI, Request
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from wild_server.api import files, health, jobs, library, orders, people, review, seasons, work
from wild_server.api.desks import Desk
from wild_server.api.errors import HANDLED, refusal_for
from wild_server.api.gate import Gate
from wild_server.monitoring.meter import Meter
from wild_server.monitoring.metrics import Metrics
from wild_server.pages import entrance, fleet, research
from wild_server.pages.rendering import page
from wild_server.scheduling.leases import answer_claims
from wild_server.scheduling.reports import record_reports
from wild_server.site import Site
from wild_shared import __version__
from wild_shared.protocol.base import API, Refusal
from wild_shared.protocol.pacing import Bucket

_REFUSALS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Refusal, "description": "Refused, with the cause and the remedy."},
    503: {"model": Refusal, "description": "Storage failed and nothing was recorded. Try again."},
}


def create_app(site: Site) -> FastAPI:
    app = FastAPI(
        title="Wildgrid coordinator",
        summary="Researchers upload footage and create jobs; volunteers' machines claim units and report results.",
        version=__version__,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.site, app.state.uplink = site, Bucket(burst_s=0.25)
    # Heartbeats have a desk of their own, so that they never queue behind those who ask for work.
    app.state.heartbeats = Desk("heartbeats", partial(answer_claims, site), 256)
    app.state.claims = Desk("claims", partial(answer_claims, site), 32)
    app.state.reports = Desk("reports", partial(record_reports, site), 32)
    app.add_middleware(Gate, site=site)
    app.state.metrics = Metrics(site)
    app.add_middleware(Meter, requests=app.state.metrics.requests)
    for kind in HANDLED:
        app.add_exception_handler(kind, _refuse)
    for module in (files, jobs, orders, library, review, seasons, work, people):
        app.include_router(module.router, prefix=API, responses=_REFUSALS)
    app.include_router(health.router, responses=_REFUSALS)
    for pages in (entrance, fleet, research):
        app.include_router(pages.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("wild_server.pages", "static")]))
    return app


async def _refuse(request: Request, error: Exception) -> Response:
    for_a_reader = "text/html" in request.headers.get("accept", "") and not request.url.path.startswith(API)
    if for_a_reader and isinstance(error, HTTPException) and error.status_code == 404:
        return page(request, "refused", 404, problem="there is no page at this address")
    return refusal_for(request, error)
