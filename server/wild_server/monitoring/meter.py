"""Timing and logging each request."""

import logging
import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from wild_server.monitoring.logs import REQUESTS


class Meter:
    def __init__(self, app: ASGIApp, requests: Histogram) -> None:
        self._app, self._requests = app, requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, path, status = time.perf_counter(), scope["path"], 499  # as nginx says that the client left first

        async def noting(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            return await self._app(scope, receive, noting)
        except Exception:
            status = 500
            raise
        finally:
            seconds = time.perf_counter() - started
            # A route's name, never its path: a stranger must not be able to add series.
            route = getattr(scope.get("route"), "name", None) or "other"
            self._requests.labels(route, status).observe(seconds)
            if REQUESTS.isEnabledFor(logging.INFO):
                caller = scope.get("state", {}).get("caller")
                fields = {"method": scope["method"], "path": path, "status": status, "seconds": round(seconds, 4)}
                # The query is left out, since that of a sign-in link is a secret.
                REQUESTS.info("request", extra=fields | {"account": caller and caller.name})
