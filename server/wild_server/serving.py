"""Running the coordinator."""

import asyncio
import gc
import ipaddress
import signal
import socket
import sys
from contextlib import ExitStack, suppress

import uvicorn

from wild_server.api.app import create_app
from wild_server.chores import doing_chores
from wild_server.house import house_volunteer
from wild_server.people.accounts import ensure_account
from wild_server.people.tokens import sign_in_link
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_shared.errors import InputError
from wild_shared.protocol.people import Role

BACKLOG = 16384
"""Connections that may wait to be accepted, as when a fleet reconnects. The system may allow fewer."""


class Server(uvicorn.Server):
    """uvicorn, which first stops `companions` and ends the waiting requests when it is asked to stop."""

    def __init__(self, site: Site) -> None:
        config = uvicorn.Config(
            create_app(site),
            log_config=None,
            access_log=False,
            backlog=BACKLOG,
            ws="none",
            lifespan="off",
            server_header=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=5,
        )
        super().__init__(config)
        self._site, self.companions = site, ExitStack()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.to_thread(self.companions.close)
        self._site.news.close()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> tuple[socket.socket, str]:
    """A listening socket, and the address at which this machine reaches it."""
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=BACKLOG
        )
    except (OSError, TypeError) as error:
        raise InputError(f"cannot listen on {host}:{port} ({error}); choose another --host or --port") from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does this only for sockets it opened
    bound, port = listener.getsockname()[:2]
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
    return listener, f"http://{f'[{local}]' if ':' in local else local}:{port}"


def allow_many_connections() -> None:
    """Each volunteer keeps a connection or two open, and a process starts with room for only 1,024."""
    if sys.platform != "win32":
        import resource

        now, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        for wanted in (most, 10240):  # macOS has no hard limit, yet refuses to go far
            with suppress(ValueError, OSError):
                return resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if wanted < 0 else max(now, wanted), most))
    return None


def serve(site: Site, host: str, port: int, *, house: bool) -> None:
    """Returns after SIGINT or SIGTERM."""
    allow_many_connections()
    listener, address = listen(host, port)
    site.sandbox.warm_up()
    with site.database.write() as db:
        admin = ensure_account(db, site.now(), "admin", Role.ADMIN)
    server = Server(site)
    # uvicorn raises the signal again once it has stopped; this makes that end the block below in good order.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), listener, server.companions:
        # Said before any thread starts, or a line of the log could land inside one of these.
        print(f"Listening on {address}")
        with suppress(Refused):  # the account has its fill of unused links
            print(f"Dashboard (the link works once): {address}{sign_in_link(site, admin).path}")
        if not ipaddress.ip_address(listener.getsockname()[0]).is_loopback:
            print("Other machines can connect. Tokens and footage travel unencrypted unless a proxy adds HTTPS.")
        print(f"Data is in {site.folder}", flush=True)
        server.companions.enter_context(doing_chores(site))
        if house:
            server.companions.enter_context(house_volunteer(site, address))
        gc.freeze()  # or each full collection would walk all that was imported, while every request waits
        gc.set_threshold(20_000)
        server.run([listener])
