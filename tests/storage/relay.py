"""A second loopback address for a server, which notes what it is sent and can be cut off."""

import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress

import httpx


class _Passing(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.server.behind)) as far:
            while True:
                source = select.select([self.request, far], [], [])[0][0]
                if not (chunk := source.recv(1 << 16)) or self.server.cut:
                    return
                if source is self.request:
                    self.server.heard += chunk
                (far if source is self.request else self.request).sendall(chunk)


@contextmanager
def relay(endpoint):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Passing) as server:
        server.daemon_threads, server.block_on_close = True, False
        server.behind, server.cut, server.heard = httpx.URL(endpoint).port, False, bytearray()
        server.endpoint = f"http://127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield server
        server.shutdown()
