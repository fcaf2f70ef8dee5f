"""Creating, listing and shutting out accounts."""

from collections import defaultdict

import sqlalchemy as sa

from wild_server.people.log import record
from wild_server.people.machines import ONLINE_S
from wild_server.people.tokens import OPERATOR, Caller, issue
from wild_server.refusals import Refused
from wild_server.scheduling.settling import Settlement
from wild_server.scheduling.standing import FIRST_QUOTA, TRUST_STREAK
from wild_server.site import Site
from wild_server.storage.database import Row
from wild_server.storage.tables import TokenKind, accounts, machines, tokens
from wild_shared.protocol.people import Account, MachineInfo, Role, Status


def find_account(db: sa.Connection, name: str) -> Row:
    return db.execute(sa.select(accounts).where(accounts.c.name == name)).first()


def require_account(db: sa.Connection, name: str) -> Row:
    if account := find_account(db, name):
        return account
    raise Refused("not_found", f"there is no account named {name}; check the spelling")


def add_account(db: sa.Connection, now: float, name: str, role: Role, *, invited: bool = True) -> int:
    values = {"name": name, "role": role, "status": Status.ACTIVE, "invited": invited, "quota": FIRST_QUOTA}
    return int(db.execute(accounts.insert().values(created=now, **values).returning(accounts.c.id)).scalar_one())


def ensure_account(db: sa.Connection, now: float, name: str, role: Role) -> int:
    """An account keeps its role: a volunteer who chose a name must not rise by it."""
    account = find_account(db, name)
    if account and account.role is not role:
        raise Refused("conflict", f"the account {name} has the role {account.role}; choose another name")
    return account.id if account else add_account(db, now, name, role)


def grant_token(site: Site, name: str, role: Role, label: str = "", *, replace: bool = False) -> str:
    """A new token for an account, which is made if need be. With `replace`, older ones of that label are revoked."""
    with site.database.write() as db:
        account = ensure_account(db, site.now(), name, role)
        if replace:
            db.execute(tokens.delete().where(tokens.c.account_id == account, tokens.c.label == label))
        token = issue(db, site.now(), account, TokenKind.API, label)
        record(db, site.now(), OPERATOR.name, "token", f"token {token.id} for {name} ({role})")
    return token.secret


def set_status(site: Site, caller: Caller, account: int, status: Status) -> Account:
    """Reinstating an account that was caught does not revive its answers."""
    with site.announcing() as db:
        name = describe_account(db, site.now(), account).name
        if account == caller.id:
            raise Refused("conflict", "you cannot change your own status; ask another admin")
        if status is Status.ACTIVE:
            db.execute(accounts.update().where(accounts.c.id == account).values(status=status, rests_until=0))
        else:
            settlement = Settlement(site, db)
            settlement.shut_out(account, status)
            settlement.close()
        record(db, site.now(), caller.name, status.value, name)
        return describe_account(db, site.now(), account)


def describe_account(db: sa.Connection, now: float, account: int) -> Account:
    for found in describe_accounts(db, now, sa.select(accounts).where(accounts.c.id == account)):
        return found
    raise Refused("not_found", f"there is no account {account}; list the accounts to see their numbers")


def list_accounts(db: sa.Connection, now: float, after: int, limit: int) -> list[Account]:
    page = sa.select(accounts).where(accounts.c.id > after).order_by(accounts.c.id).limit(limit)
    return describe_accounts(db, now, page)


def describe_accounts(db: sa.Connection, now: float, query: sa.Select[Row]) -> list[Account]:
    rows = db.execute(query).mappings().all()
    owned = defaultdict(list)
    theirs = sa.select(machines).where(machines.c.account_id.in_([row["id"] for row in rows]))
    for machine in db.execute(theirs.order_by(-machines.c.last_seen)).mappings():
        owned[machine["account_id"]].append(MachineInfo(**machine, online=machine["last_seen"] > now - ONLINE_S))
    return [
        Account(**row, trusted=row["streak"] >= TRUST_STREAK, credit=row["windows"] / 1e6, machines=owned[row["id"]])
        for row in rows
    ]
