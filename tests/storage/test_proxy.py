"""deploy/Caddyfile, run by a real Caddy before a coordinator and its bucket."""

import os
import ssl
import subprocess
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

import httpx
import pytest

from deploy.composing import PRODUCTION, ROOT, SECRETS, need, services
from processes import until
from served import served
from storage.relay import relay
from storage.seaweed import free_ports
from wild_client.connection import Connection

ON_LOOPBACK = "{\nadmin off\nskip_install_trust\nauto_https disable_redirects\nlocal_certs\ndefault_bind 127.0.0.1\n}\n"


@pytest.mark.thorough
def test_links_work_over_https_and_each_clients_own_address_reaches_the_rate_limits(tmp_path, s3, monkeypatch):
    need("caddy")
    domain = f"localhost:{free_ports(1)[0]}"
    settings = services(*PRODUCTION, **SECRETS, WILD_DOMAIN=domain)["coordinator"]["environment"]
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", settings["FORWARDED_ALLOW_IPS"])
    bucket = replace(s3, public_endpoint=settings["WILD_S3_PUBLIC_ENDPOINT"])
    assert bucket.url == settings["WILD_STORAGE"]
    with ExitStack() as stack:
        api = stack.enter_context(served(tmp_path / "data", storage=bucket, clock=lambda: 1e9))
        store = stack.enter_context(relay(s3.endpoint))
        text = (ROOT / "deploy/Caddyfile").read_text()
        text = text.replace("store:8333", store.endpoint).replace("coordinator:8470", api.address)
        (tmp_path / "Caddyfile").write_text(ON_LOOPBACK + text)
        variables = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "WILD_DOMAIN": domain}
        stack.callback(stack.enter_context(subprocess.Popen(["caddy", "run"], cwd=tmp_path, env=variables)).kill)
        authority = until(lambda: next(tmp_path.rglob("root.crt"), None))

        def status(source, path, **headers):
            with suppress(httpx.ConnectError, ssl.SSLError):
                road = httpx.HTTPTransport(ssl.create_default_context(cafile=authority), local_address=source)
                with httpx.Client(transport=road, trust_env=False) as client:
                    return client.get(f"https://{domain}{path}", headers=headers).status_code

        until(lambda: status("127.0.0.1", "/health") == 200)
        tries = [status("127.0.0.2", "/api/v1/me", **{"X-Forwarded-For": f"127.0.1.{n}"}) for n in range(42)]
        assert (tries[0], tries[-1], status("127.0.0.3", "/api/v1/me")) == (401, 429, 401)
        assert status("127.0.0.1", "/wildgrid/files/deployment") == 403

        api.account("researcher").submit(api.clip())
        volunteer = api.account("volunteer")
        path = f"/work/attempts/{volunteer.claim().assignments[0].attempt}/slice"
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        connection = stack.enter_context(closing(Connection(f"https://{domain}", volunteer.token)))
        monkeypatch.setattr(api.site.slices, "path", None)  # so that the coordinator cannot send it itself
        digest = connection.download(path, tmp_path / "slice", by_link=True)

    assert f"/slices/{digest[:2]}/{digest}".encode() in store.heard
