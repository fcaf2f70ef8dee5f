"""Lists of the accounts that compute: the admin's, and the leaderboard."""

from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa

from wild_server.people.accounts import describe_accounts
from wild_server.people.machines import ONLINE_S
from wild_server.scheduling.standing import TRUST_STREAK
from wild_server.storage.database import Row
from wild_server.storage.tables import accounts, machines
from wild_shared.protocol.people import Account, Role, Status

Group = Literal["all", "online", "trusted", "faulty", "shut out"]
_BY_CREDIT = (accounts.c.windows.desc(), accounts.c.id)
_RANKED = (accounts.c.role == Role.VOLUNTEER) & (accounts.c.status == Status.ACTIVE) & (accounts.c.windows > 0)


def find_volunteers(
    db: sa.Connection, now: float, name: str, group: Group, offset: int, limit: int
) -> tuple[int, list[Account]]:
    """How many match, and a page of them with the most credit first."""
    groups = {
        "all": sa.true(),
        "online": accounts.c.id.in_(sa.select(machines.c.account_id).where(machines.c.last_seen > now - ONLINE_S)),
        "trusted": accounts.c.streak >= TRUST_STREAK,
        "faulty": accounts.c.invalid + accounts.c.errors > 0,
        "shut out": accounts.c.status != Status.ACTIVE,
    }
    computing = accounts.c.role.in_([Role.VOLUNTEER, Role.HOUSE])
    matching = (computing, groups[group], accounts.c.name.icontains(name, autoescape=True))
    page = sa.select(accounts).where(*matching).order_by(*_BY_CREDIT).offset(offset).limit(limit)
    return db.execute(sa.select(sa.func.count()).where(*matching)).scalar_one(), describe_accounts(db, now, page)


def leaders(db: sa.Connection, limit: int) -> Sequence[Row]:
    """Only what any volunteer may know of another."""
    return db.execute(
        sa.select(*accounts.c["id", "name", "windows"]).where(_RANKED).order_by(*_BY_CREDIT).limit(limit)
    ).all()


def rank_of(db: sa.Connection, account: int) -> int | None:
    if not (windows := db.scalar(sa.select(accounts.c.windows).where(accounts.c.id == account, _RANKED))):
        return None
    ahead = (accounts.c.windows > windows) | ((accounts.c.windows == windows) & (accounts.c.id < account))
    return 1 + db.execute(sa.select(sa.func.count()).where(_RANKED, ahead)).scalar_one()
