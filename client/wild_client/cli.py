"""The `wild-client` command. Each command imports what it needs when it runs."""

import json
import math
import os
import signal
import threading
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from wild_client.options import DEFAULT_SERVER, Server, Token
from wild_shared import commands
from wild_shared.errors import InputError, ServerError

app = commands.new_app("Lend this machine to a Wildgrid coordinator.")

Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", envvar="WILD_CLIENT_DATA", help="The data folder. [default: in the user's data folder]"
    ),
]


@app.command()
def join(
    code: Annotated[str | None, typer.Argument(metavar="[CODE]", help="An invitation, unless sign-up is open.")] = None,
    server: Server = None,
    name: Annotated[str | None, typer.Option(help="Shown to the lab. [default: a made-up one]")] = None,
    token: Annotated[str | None, typer.Option("--token", metavar="TOKEN", help="Join an existing account.")] = None,
    start: Annotated[bool, typer.Option("--run", help="Start computing straight away.")] = False,
    data: Data = None,
) -> None:
    """Make an account, or add this machine to one, and remember it."""
    import secrets

    from wild_client.connection import Connection
    from wild_client.home import Credentials, Home
    from wild_client.manners import read_limits
    from wild_shared.protocol.base import one_line
    from wild_shared.protocol.people import Account, Join, Role, Secret

    home, address = Home(data), (server or DEFAULT_SERVER).rstrip("/")
    limits = read_limits(home.config)
    if not token:
        if joined := home.joined:
            raise InputError(f"this machine has joined {joined.server}; use `wild-client run`, or another --data")
        request = Join(
            name=one_line(name or f"volunteer-{secrets.token_hex(3)}", 100), code=one_line(code or "", 100) or None
        )
        with closing(Connection(address)) as connection:
            token = connection.call("POST", "/join", Secret, request).secret
        home.remember(Credentials(server=address, token=token))
    with closing(Connection(address, token)) as connection:
        account = connection.call("GET", "/me", Account)
    home.remember(Credentials(server=address, token=token))
    cap = (limits.for_the_house() if account.role is Role.HOUSE else limits).monthly_gb
    print(f"Joined {address} as {one_line(account.name)}.")
    print(
        f"Downloads stop at {cap:g} GB a month; a fast machine can use 18 GB an hour."
        if math.isfinite(cap)
        else "Downloads have no cap."
    )
    print(f"That and the other limits are in {home.config}", flush=True)
    if start:
        run(address, token, data)
    else:
        print(f"Start with `wild-client run{f' --data {data}' if data else ''}`.")


@app.command()
def run(
    server: Server = None,
    token: Token = None,
    data: Data = None,
    attached: Annotated[
        bool,
        typer.Option(
            "--attached", help="For a parent program: keep its priority, and stop when standard input closes."
        ),
    ] = False,
) -> None:
    """Compute for the coordinator until interrupted."""
    from filelock import Timeout

    from wild_client.home import Home
    from wild_client.keeper import Keeper, start_logging
    from wild_client.manners import give_way, read_limits

    start_logging()
    home = Home(data)
    credentials = home.credentials(server, token)
    limits = read_limits(home.config)
    if limits.low_priority and (not attached or "low_priority" in limits.model_fields_set):
        give_way()
    try:
        with home.lock.acquire(timeout=1):
            keeper = Keeper(home.folder, credentials.server, credentials.token)
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, lambda *_: keeper.stop())
            if attached:
                threading.Thread(target=_at_end_of_input, args=[keeper.stop], daemon=True).start()
            raise typer.Exit(keeper.run())
    except Timeout:
        raise InputError(f"a client already runs in {home.folder}; stop it, or give another --data") from None


def _at_end_of_input(act: Callable[[], None]) -> None:
    while os.read(0, 4096):
        pass
    act()


@app.command()
def status(
    server: Server = None,
    token: Token = None,
    data: Data = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a JSON object.")] = False,
) -> None:
    """Say what this machine is doing, what it has downloaded, and how its account stands."""
    from wild_client.connection import Connection
    from wild_client.home import Home
    from wild_client.manners import read_limits
    from wild_shared.protocol.base import one_line
    from wild_shared.protocol.people import Account, Role, show_credit

    home = Home(data)
    activity, limits, paused = home.activity, read_limits(home.config), home.pause_file.exists()
    account = None
    try:
        credentials = home.credentials(server, token)
        with closing(Connection(credentials.server, credentials.token)) as connection:
            account = connection.call("GET", "/me", Account)
        standing = f"{one_line(account.name)}: {account.valid:,} units validated, credit {show_credit(account.credit)}"
        limits = limits.for_the_house() if account.role is Role.HOUSE else limits
    except (InputError, ServerError) as error:
        standing = str(error)
    if as_json:
        facts = {"running": activity is not None, "paused": paused, "downloaded": home.downloaded}
        details = {
            "account": account and account.model_dump(mode="json"),
            **(activity.model_dump() if activity else {}),
        }
        print(json.dumps(facts | details, indent=2))
        return
    print(f"State:      {activity.doing if activity else 'not running, and paused' if paused else 'not running'}")
    if activity:
        print(f"Devices:    {', '.join(activity.devices) or 'none'}")
        print(f"Work:       {activity.held} units held, {activity.unsent} to send")
        print(f"This run:   {activity.units:,} units, {activity.frames:,} frames")
    cap = f" of {limits.monthly_gb:g}" if math.isfinite(limits.monthly_gb) else ""
    print(f"Downloaded: {home.downloaded / 1e9:.2f}{cap} GB this month")
    print(f"Account:    {standing}")
    print(f"Limits:     {home.config}")


@app.command()
def pause(data: Data = None) -> None:
    """Give back unfinished work and take no more, also after a restart."""
    from wild_client.home import Home

    Home(data).pause_file.touch()
    print("Paused. `wild-client resume` goes on.")


@app.command()
def resume(data: Data = None) -> None:
    """Undo `pause`."""
    from wild_client.home import Home

    home = Home(data)
    home.pause_file.unlink(missing_ok=True)
    print("Resumed." if home.running else "No longer paused. Start the client with `wild-client run`.")


@app.command("token")
def another_token(server: Server = None, token: Token = None, data: Data = None) -> None:
    """Print a token with which another machine joins this account: `wild-client join --token`."""
    from wild_client.connection import Connection
    from wild_client.home import Home
    from wild_shared.protocol.people import NewToken, Secret

    credentials = Home(data).credentials(server, token)
    with closing(Connection(credentials.server, credentials.token)) as connection:
        print(connection.call("POST", "/tokens", Secret, NewToken(label="another machine")).secret)


def main() -> None:
    commands.run(app)
