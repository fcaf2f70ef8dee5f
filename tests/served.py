"""A real server on loopback in this process, with clients for its accounts."""

import threading
from contextlib import ExitStack, contextmanager

import httpx

from footage import random_model, write_clip
from lab import claim_body
from wild_server.people.accounts import grant_token
from wild_server.serving import Server, listen
from wild_server.site import Site
from wild_shared.files import sha256
from wild_shared.protocol.base import API
from wild_shared.protocol.people import Role
from wild_shared.protocol.work import Reports, Work


class Client(httpx.Client):
    def ok(self, method, path, **options):
        response = self.request(method, path, **options)
        assert response.is_success, response.text
        is_json = response.content and response.headers["content-type"] == "application/json"
        return response.json() if is_json else response.content

    def upload(self, content):
        assert self.ok("PUT", f"/files/{sha256(content)}", content=content)["complete"]
        return sha256(content)

    def submit(self, video, video_name="clip.mp4", **options):
        videos = [{"name": video_name, "sha256": self.upload(video)}]
        return self.ok(
            "POST", "/jobs", json={"model": self.upload(random_model().to_bytes()), "videos": videos, **options}
        )

    def claim(self, want=1, **fields):
        return Work(**self.ok("POST", "/work/claims", json=claim_body(want=want, **fields).model_dump(mode="json")))

    def report(self, *reports):
        return self.ok("POST", "/work/reports", json=Reports(reports=reports).model_dump(mode="json"))


class Api:
    def __init__(self, site, address, stack):
        self.site, self.address, self._stack = site, address, stack

    def client(self, token=None):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        client = Client(base_url=self.address + API, headers=headers, trust_env=False, verify=False, timeout=60)
        client.token = token
        self._stack.callback(client.close)
        return client

    def account(self, role, name=None):
        return self.client(grant_token(self.site, name or role, Role(role)))

    def clip(self, **options):
        return write_clip(self.site.folder.parent / "clip.mp4", **options).read_bytes()


@contextmanager
def served(folder, database=None, **options):
    with ExitStack() as stack:
        site = stack.enter_context(Site(folder, database, **options))
        listener, address = listen("127.0.0.1", 0)
        server = Server(site)
        thread = threading.Thread(target=server.run, args=[[stack.enter_context(listener)]])
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)
        yield Api(site, address, stack)
