"""The `wild-server` command. Each command imports what it needs when it runs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from wild_shared.commands import new_app, run
from wild_shared.errors import InputError

if TYPE_CHECKING:
    from wild_server.site import Site
    from wild_server.storage.address import BucketAddress

app = new_app("Run a Wildgrid coordinator. The other commands work on its data folder, also while it serves.")

CACHE_GB = 20.0
Data = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", envvar="WILD_SERVER_DATA", help="The data folder. [default: in the user's data folder]"
    ),
]
DatabaseUrl = Annotated[
    str | None, typer.Option(metavar="URL", envvar="WILD_DATABASE", help="[default: SQLite in the data folder]")
]
StorageUrl = Annotated[
    str | None,
    typer.Option(
        metavar="URL",
        envvar="WILD_STORAGE",
        help="s3://BUCKET/PREFIX, reached by WILD_S3_ENDPOINT, WILD_S3_ACCESS_KEY and WILD_S3_SECRET_KEY."
        " [default: the data folder]",
    ),
]
AccountName = Annotated[str, typer.Argument(metavar="NAME")]


class RoleName(StrEnum):
    admin = "admin"
    researcher = "researcher"
    volunteer = "volunteer"
    house = "house"


def _folder(data: Path | None) -> Path:
    import platformdirs

    return data or platformdirs.user_data_path("wildgrid", appauthor=False) / "server"


def _address(storage: str | None) -> "BucketAddress | None":
    from wild_server.storage.address import BucketAddress

    return BucketAddress.parse(storage, os.environ) if storage else None


def _require_data(data: Path | None, database: str | None) -> None:
    from wild_server.site import DATABASE_FILE

    if not (database or (_folder(data) / DATABASE_FILE).exists()):
        raise InputError(
            f"{_folder(data)} holds no coordinator's data; give the --data and --database that `serve` was given"
        )


@contextmanager
def _explained() -> Iterator[None]:
    from pydantic import ValidationError
    from sqlalchemy.exc import DBAPIError

    from wild_server.storage.database import fault_of
    from wild_shared.records import first_problem

    try:
        yield
    except ValidationError as error:
        raise typer.BadParameter(first_problem(error)) from None
    except DBAPIError as error:
        raise InputError(f"the database failed ({fault_of(error)}); check that it runs and has free space") from error


@contextmanager
def _opened(
    data: Path | None,
    database: str | None,
    storage: str | None = None,
    *,
    create: bool = False,
    cache_gb: float = CACHE_GB,
) -> Iterator["Site"]:
    from wild_server.site import Site
    from wild_server.storage.presence import present

    if not create:
        _require_data(data, database)
    folder, address = _folder(data), _address(storage)
    with _explained(), present(folder), Site(folder, database, storage=address, cache_bytes=cache_gb * 1e9) as site:
        yield site


@app.command()
def serve(
    data: Data = None,
    host: Annotated[str, typer.Option(metavar="H", help="0.0.0.0 lets other machines connect.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8470,
    database: DatabaseUrl = None,
    storage: StorageUrl = None,
    cache_gb: Annotated[
        float,
        typer.Option(metavar="F", envvar="WILD_CACHE_GB", min=0, max=1e6, help="Disk for copies of a bucket's files."),
    ] = CACHE_GB,
    no_house: Annotated[bool, typer.Option("--no-house", help="Do not compute on this machine.")] = False,
    archive: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            envvar="WILD_ARCHIVES",
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="A folder whose footage researchers may use in place; repeat for more.",
        ),
    ] = None,
    json_logs: Annotated[
        bool, typer.Option("--json-logs", envvar="WILD_JSON_LOGS", help="Log one JSON object a line.")
    ] = False,
    log_requests: Annotated[
        bool, typer.Option("--log-requests", envvar="WILD_LOG_REQUESTS", help="Log every request.")
    ] = False,
) -> None:
    """Serve the REST API and the dashboard until interrupted."""
    from wild_server import serving
    from wild_server.monitoring.logs import start_logging

    start_logging(as_json=json_logs, requests=log_requests)
    with _opened(data, database, storage, create=True, cache_gb=cache_gb) as site:
        site.archives = archive or []
        _ = site.place  # the wrong one ends the command here
        serving.serve(site, host, port, house=not no_house)


@app.command()
def token(
    name: AccountName, role: Annotated[RoleName, typer.Option()], data: Data = None, database: DatabaseUrl = None
) -> None:
    """Print a new token for an account, which is made if need be."""
    from wild_server.people.accounts import grant_token
    from wild_shared.protocol.people import Join, Role

    if name in ("admin", "house") and name != role:
        raise typer.BadParameter(f"the name {name} is kept for that role; choose another")
    with _opened(data, database, create=True) as site:
        print(grant_token(site, Join(name=name, code=None).name, Role(role)))


@app.command()
def invite(
    uses: Annotated[int, typer.Option(metavar="N", help="How many accounts may join with it.")] = 1,
    days: Annotated[float, typer.Option(metavar="F", help="How long it lasts.")] = 14,
    note: Annotated[str, typer.Option(help="Whom it is for.")] = "",
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Print an invitation code for `wild-client join`."""
    from wild_server.people import invitations, tokens
    from wild_shared.protocol.people import NewInvitation

    with _opened(data, database, create=True) as site:
        print(invitations.invite(site, tokens.OPERATOR, NewInvitation(note=note, uses=uses, days=days)).secret)


@app.command()
def access(data: Data = None, database: DatabaseUrl = None) -> None:
    """List the accounts, tokens and open invitations."""
    from wild_server.people import accounts, invitations, tokens

    with _opened(data, database) as site, site.database.read() as db:
        after = 0
        while page := accounts.list_accounts(db, site.now(), after, 500):
            after = page[-1].id
            for a in page:
                print(f"account {a.name}: {a.role}, {a.status}, {a.valid} valid, {a.invalid} wrong, {a.errors} errors")
        for t in tokens.list_tokens(db, tokens.OPERATOR):
            print(f"token {t.id}: {t.account}, made {t.created:%Y-%m-%d} {t.label}".rstrip())
        for i in invitations.list_invitations(db, site.now()):
            print(f"invitation {i.id}: {i.uses_left} left until {i.expires:%Y-%m-%d} {i.note}".rstrip())


@app.command()
def revoke(
    token: Annotated[int | None, typer.Option(metavar="N", min=1, max=2**31 - 1)] = None,
    invitation: Annotated[int | None, typer.Option(metavar="N", min=1, max=2**31 - 1)] = None,
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Revoke a token or an invitation, by its number in `wild-server access`."""
    from wild_server.people import invitations, tokens

    if not (token or invitation):
        raise typer.BadParameter("give --token or --invitation")
    with _opened(data, database) as site:
        if token:
            tokens.revoke_token(site, tokens.OPERATOR, token)
        if invitation:
            invitations.revoke_invitation(site, tokens.OPERATOR, invitation)


def _set_status(site: "Site", name: str, status: str) -> None:
    from wild_server.people import accounts, tokens
    from wild_shared.protocol.people import Status

    with site.database.read() as db:
        account = accounts.require_account(db, name)
    print(f"{name} is {accounts.set_status(site, tokens.OPERATOR, account.id, Status(status)).status}")


@app.command()
def suspend(
    name: AccountName,
    void: Annotated[bool, typer.Option("--void", help="Also reopen everything that rests on its answers.")] = False,
    data: Data = None,
    database: DatabaseUrl = None,
    storage: StorageUrl = None,
) -> None:
    """Shut an account out."""
    with _opened(data, database, storage) as site:
        if void:
            _ = site.place  # a unit that is settled anew may need its video's index
        _set_status(site, name, "caught" if void else "suspended")


@app.command()
def reinstate(name: AccountName, data: Data = None, database: DatabaseUrl = None) -> None:
    """Let a suspended or caught account work again."""
    with _opened(data, database) as site:
        _set_status(site, name, "active")


@app.command()
def policy(
    open_sign_up: Annotated[bool | None, typer.Option(help="Let anyone join without an invitation.")] = None,
    monthly_gb: Annotated[str | None, typer.Option(metavar="F|none", help="Footage sent to volunteers.")] = None,
    mbit_per_s: Annotated[str | None, typer.Option(metavar="F|none", help="The rate at which it is sent.")] = None,
    max_upload_gb: Annotated[float | None, typer.Option(metavar="F", help="The largest upload.")] = None,
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Show the policy, after making the changes given."""
    from wild_server.people import tokens
    from wild_server.people.policy import change_policy
    from wild_shared.protocol.people import Policy

    given = {
        "open_sign_up": open_sign_up,
        "monthly_gb": monthly_gb,
        "mbit_per_s": mbit_per_s,
        "max_upload_gb": max_upload_gb,
    }
    change = {name: None if value == "none" else value for name, value in given.items() if value is not None}
    with _opened(data, database, create=True) as site:
        print(change_policy(site, tokens.OPERATOR.name, Policy.model_validate(change)).model_dump_json(indent=2))


@app.command()
def backup(
    target: Annotated[Path, typer.Argument(metavar="BACKUP", help="A new folder, or an earlier backup to update.")],
    data: Data = None,
    database: DatabaseUrl = None,
    storage: StorageUrl = None,
) -> None:
    """Copy the database and its files, as they are at one moment."""
    from wild_server.backup import back_up

    with _opened(data, database, storage) as site:
        print(f"The database and {back_up(site, target)} files are in {target}")


@app.command()
def restore(
    source: Annotated[Path, typer.Argument(metavar="BACKUP")],
    data: Data = None,
    database: DatabaseUrl = None,
    storage: StorageUrl = None,
) -> None:
    """Make a new deployment from a backup, checking every file. The database and the storage must be empty."""
    from wild_server import backup

    with _explained():
        count = backup.restore(source, _folder(data), database, _address(storage))
    print(f"The database and {count} files are restored; the data folder is {_folder(data)}")


@app.command()
def move(
    to_database: Annotated[str | None, typer.Option(metavar="URL", help="An empty PostgreSQL database.")] = None,
    to_storage: Annotated[str | None, typer.Option(metavar="URL", help="An empty s3://BUCKET/PREFIX.")] = None,
    data: Data = None,
    database: DatabaseUrl = None,
) -> None:
    """Move a stopped coordinator from SQLite to PostgreSQL, its files from the data folder to a bucket, or both."""
    from wild_server import moving

    if not (to_database or to_storage):
        raise typer.BadParameter("give --to-database, --to-storage or both")
    _require_data(data, database)
    with _explained():
        moving.move(_folder(data), database, to_database, _address(to_storage))
    if to_storage:
        print(f"The files are in {to_storage}; give it with --storage. {_folder(data) / 'files'} is no longer used.")
    if to_database:
        print("The database is in PostgreSQL; give its URL with --database. The SQLite file is no longer used.")


@app.command("take-over")
def take_over(data: Data = None, database: DatabaseUrl = None, storage: StorageUrl = None) -> None:
    """Give a deployment's files to a copy of its database. Files that the copy does not list are then deleted."""
    from wild_server.storage import pairing
    from wild_server.storage.places import open_place

    with _opened(data, database) as site:
        pairing.take_over(site.database, place := open_place(site.folder, _address(storage)))
    print(f"The files in {place.name} belong to this database; the one that it was copied from can no longer be served")


def main() -> None:
    run(app)
