"""How volunteers join."""

import secrets

import sqlalchemy as sa

from wild_server.people.accounts import add_account, find_account
from wild_server.people.log import record
from wild_server.people.policy import read_policy
from wild_server.people.tokens import Caller, digest_of, issue
from wild_server.refusals import Refused
from wild_server.site import Site
from wild_server.storage.tables import TokenKind, invitations
from wild_shared.protocol.people import Invitation, Join, NewInvitation, Role, Secret

RESERVED_NAMES = frozenset({"admin", "house", "coordinator", "command line"})
"""The coordinator's own accounts, and the actors of its log."""
_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


def invite(site: Site, caller: Caller, request: NewInvitation) -> Secret:
    code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(5)) for _ in range(4))
    values = {"note": request.note, "uses_left": request.uses, "expires": site.now() + request.days * 86400}
    with site.database.write() as db:
        new = invitations.insert().values(digest=digest_of(code), **values).returning(invitations.c.id)
        number = db.execute(new).scalar_one()
        record(db, site.now(), caller.name, "invited", f"invitation {number} for {request.uses}")
    return Secret(id=number, secret=code)


def list_invitations(db: sa.Connection, now: float) -> list[Invitation]:
    """Those that can still be used."""
    return [Invitation(**row) for row in db.execute(sa.select(invitations).where(_usable(now))).mappings()]


def revoke_invitation(site: Site, caller: Caller, number: int) -> None:
    with site.database.write() as db:
        if not db.execute(invitations.delete().where(invitations.c.id == number)).rowcount:
            raise Refused("not_found", f"there is no invitation {number}; list the invitations to see their numbers")
        record(db, site.now(), caller.name, "revoked", f"invitation {number}")


def join(site: Site, request: Join) -> Secret:
    """A new volunteer account, and its first token."""
    with site.database.write() as db:
        now, how = site.now(), "by open sign-up"
        if request.code:
            matching = invitations.update().where(invitations.c.digest == digest_of(request.code.strip().lower()))
            used = matching.where(_usable(now)).values(uses_left=invitations.c.uses_left - 1)
            if (number := db.scalar(used.returning(invitations.c.id))) is None:
                raise Refused("forbidden", "the invitation code is unknown, used up or expired; ask for a new one")
            how = f"with invitation {number}"
        elif not read_policy(db).open_sign_up:
            raise Refused("forbidden", "this coordinator takes volunteers by invitation; ask its admin for a code")
        if request.name.lower() in RESERVED_NAMES or find_account(db, request.name):
            raise Refused("conflict", f"the name {request.name} is taken; choose another with --name")
        account = add_account(db, now, request.name, Role.VOLUNTEER, invited=bool(request.code))
        record(db, now, request.name, "joined", how)
        return issue(db, now, account, TokenKind.API, "joined")


def _usable(now: float) -> sa.ColumnElement[bool]:
    return (invitations.c.uses_left > 0) & (invitations.c.expires > now)
