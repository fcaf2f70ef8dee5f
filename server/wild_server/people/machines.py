"""Which machines each account has, and when each was last heard from."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from wild_server.refusals import Refused
from wild_server.storage.batching import among, update_rows
from wild_server.storage.tables import machines
from wild_shared.protocol.work import Machine

SEEN_S = 30.0
"""`last_seen` is written no more often, so that most heartbeats write nothing."""
ONLINE_S = 3 * SEEN_S
MOST_MACHINES = 1000

_KNOWN = sa.select(*machines.c["account_id", "key", "id", "last_seen"]).where(
    among(machines.c.account_id),
    among(machines.c.key + "", "names"),  # + "": do not look up every pair of an account and a key
)
_COUNT = sa.select(sa.func.count()).where(machines.c.account_id == sa.bindparam("account"))
_NEW = machines.insert().returning(machines.c.id)


class Register:
    """The machines that call in one transaction, which has locked their accounts. `close` it."""

    def __init__(self, db: sa.Connection, now: float, calling: Sequence[tuple[int, Machine]]) -> None:
        self._db, self._now = db, now
        wanted = {"keys": list({account for account, _ in calling}), "names": list({m.key for _, m in calling})}
        self._known = {
            (account, key): (number, seen) for account, key, number, seen in db.execute(_KNOWN, wanted).all()
        }
        self._changed: dict[int, dict[str, Any]] = {}

    def check_in(self, account: int, machine: Machine) -> int:
        """The machine's number."""
        if (account, machine.key) not in self._known:
            if self._db.execute(_COUNT, {"account": account}).scalar_one() >= MOST_MACHINES:
                raise Refused("forbidden", f"the account has {MOST_MACHINES} machines; keep each machine's data folder")
            values = machine.model_dump() | {"last_seen": self._now, "account_id": account}
            self._known[account, machine.key] = self._db.execute(_NEW, values).scalar_one(), self._now
        number, seen = self._known[account, machine.key]
        if seen <= self._now - SEEN_S:
            self._changed[number] = machine.model_dump(exclude={"key"}) | {"id": number, "last_seen": self._now}
        return int(number)

    def close(self) -> None:
        update_rows(self._db, machines, list(self._changed.values()))


def count_online(db: sa.Connection, now: float) -> int:
    return db.execute(sa.select(sa.func.count()).where(machines.c.last_seen > now - ONLINE_S)).scalar_one()
