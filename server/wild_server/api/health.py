"""Routes for load balancers and monitoring."""

from fastapi import APIRouter, Request
from fastapi.responses import PlainTextResponse, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from wild_server.api.lanes import HEALTH
from wild_server.api.parameters import Here, Researcher
from wild_shared import __version__
from wild_shared.protocol.base import PROTOCOL, Health
from wild_shared.results.features import ARITHMETIC

router = APIRouter(tags=["health"])


@router.get("/health")
async def health(site: Here) -> Health:
    """Needs no token. It fails while the database does."""
    await HEALTH.run(site.database.ping)
    return Health(status="ok", version=__version__, protocol=PROTOCOL, arithmetic=ARITHMETIC)


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request, _: Researcher) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
