"""Tokens, sign-in links and browser sessions. Only their hashes are stored."""

import secrets
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from wild_server.people.log import record
from wild_server.refusals import Refused, or_refusal
from wild_server.site import Site
from wild_server.storage.batching import among
from wild_server.storage.database import Row
from wild_server.storage.tables import TokenKind, accounts, tokens
from wild_shared.files import sha256
from wild_shared.protocol.people import Role, Secret, SignInLink, Status, TokenInfo

LIFETIME_S = {TokenKind.LINK: 24 * 3600, TokenKind.SESSION: 30 * 86400}
MOST_TOKENS = 1000

_CALLER = (
    sa.select(*accounts.c["id", "name", "role", "invited"], tokens.c.id.label("token"), accounts.c.status)
    .add_columns(tokens.c.digest)
    .join(tokens)
    .where(among(tokens.c.digest), tokens.c.kind == sa.bindparam("kind"))
    .where(tokens.c.expires.is_(None) | (tokens.c.expires > sa.bindparam("now")))
)


class Caller(NamedTuple):
    id: int
    name: str
    role: Role
    invited: bool
    token: int | None = None


OPERATOR = Caller(0, "command line", Role.ADMIN, True)
"""Whoever can open the coordinator's data folder."""


def digest_of(secret: str) -> str:
    """Secrets are long and random, so a slow hash would add nothing."""
    return sha256(secret.encode(errors="replace"))


def require_active(status: Status) -> None:
    if status is Status.SUSPENDED:
        raise Refused("forbidden", "this account is suspended; ask the coordinator's admin")
    if status is Status.CAUGHT:
        remedy = "test the machine with `wild devices`, then ask the admin to reinstate the account"
        raise Refused("forbidden", f"this account gave results that proved wrong; {remedy}")


def issue(
    db: sa.Connection, now: float, account: int, kind: TokenKind, label: str = "", parent: int | None = None
) -> Secret:
    mine = tokens.c.account_id == account
    db.execute(tokens.delete().where(mine, tokens.c.expires < now))
    if db.execute(sa.select(sa.func.count()).where(mine, tokens.c.kind == kind)).scalar_one() >= MOST_TOKENS:
        raise Refused("conflict", f"the account has {MOST_TOKENS} tokens; revoke some")
    secret = f"wild_{secrets.token_urlsafe(32)}"
    expires = now + LIFETIME_S[kind] if kind in LIFETIME_S else None
    values = {"digest": digest_of(secret), "kind": kind, "label": label, "expires": expires, "parent_id": parent}
    new = tokens.insert().values(account_id=account, created=now, **values).returning(tokens.c.id)
    return Secret(id=db.execute(new).scalar_one(), secret=secret)


def authenticate(site: Site, secret: str, kind: TokenKind = TokenKind.API) -> Caller:
    with site.database.read() as db:
        return _look_up(db, site.now(), secret, kind)


def authenticate_all(site: Site, api_tokens: Sequence[str]) -> list[Caller | Refused]:
    digests = list(map(digest_of, api_tokens))
    with site.database.read() as db:
        rows = db.execute(_CALLER, {"keys": digests, "kind": TokenKind.API, "now": site.now()}).all()
    known = {row.digest: row for row in rows}
    return [or_refusal(_caller, known.get(digest), TokenKind.API) for digest in digests]


def _look_up(db: sa.Connection, now: float, secret: str, kind: TokenKind) -> Caller:
    return _caller(db.execute(_CALLER, {"keys": [digest_of(secret)], "kind": kind, "now": now}).first(), kind)


def _caller(row: Row, kind: TokenKind) -> Caller:
    if row is None and kind is TokenKind.LINK:
        raise Refused("unauthenticated", "the link has been used or has expired; get another with `wild dashboard`")
    if row is None:
        raise Refused("unauthenticated", "the token is missing, unknown or revoked; ask the admin for one")
    require_active(row.status)
    return Caller._make(row[:-2])


def sign_in_link(site: Site, account: int, token: int | None = None) -> SignInLink:
    with site.database.write() as db:
        return SignInLink(path=f"/sign-in?code={issue(db, site.now(), account, TokenKind.LINK, parent=token).secret}")


def open_session(site: Site, secret: str, kind: TokenKind) -> str:
    """Trade a link or an API token for a browser session, which ends when the token behind it is revoked."""
    with site.database.write() as db:
        caller = _look_up(db, site.now(), secret, kind)
        parent = caller.token
        if kind is TokenKind.LINK:
            parent = db.scalar(tokens.delete().where(tokens.c.id == caller.token).returning(tokens.c.parent_id))
        return issue(db, site.now(), caller.id, TokenKind.SESSION, parent=parent).secret


def close_session(site: Site, secret: str) -> None:
    with site.database.write() as db:
        db.execute(tokens.delete().where(tokens.c.digest == digest_of(secret), tokens.c.kind == TokenKind.SESSION))


def add_token(site: Site, caller: Caller, label: str) -> Secret:
    with site.database.write() as db:
        secret = issue(db, site.now(), caller.id, TokenKind.API, label)
        record(db, site.now(), caller.name, "token", f"token {secret.id} for {caller.name}")
    return secret


def list_tokens(db: sa.Connection, caller: Caller, after: int = 0, limit: int | None = None) -> list[TokenInfo]:
    query = sa.select(*tokens.c["id", "label", "created"], accounts.c.name.label("account")).join(accounts)
    query = query.where(_controlled_by(caller), tokens.c.id > after).order_by(tokens.c.id).limit(limit)
    return [TokenInfo(**row) for row in db.execute(query).mappings()]


def revoke_token(site: Site, caller: Caller, token: int) -> None:
    with site.database.write() as db:
        if not db.execute(tokens.delete().where(tokens.c.id == token, _controlled_by(caller))).rowcount:
            raise Refused("not_found", f"you have no token {token}; list the tokens to see their numbers")
        record(db, site.now(), caller.name, "revoked", f"token {token}")


def _controlled_by(caller: Caller) -> sa.ColumnElement[bool]:
    own = sa.true() if caller.role is Role.ADMIN else tokens.c.account_id == caller.id
    return own & (tokens.c.kind == TokenKind.API)
