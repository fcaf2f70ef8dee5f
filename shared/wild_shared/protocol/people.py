"""Accounts, their tokens and invitations, and the admin's policy."""

from datetime import datetime
from enum import StrEnum

from pydantic import Field

from wild_shared.protocol.base import Line, Message, Name, Reply
from wild_shared.protocol.work import DeviceInfo


class Role(StrEnum):
    ADMIN = "admin"
    RESEARCHER = "researcher"
    VOLUNTEER = "volunteer"
    HOUSE = "house"
    """One of the lab's own machines. Its answer stands alone."""


class Status(StrEnum):
    ACTIVE = "active"
    SUSPENDED = "suspended"
    """Shut out; its past answers stand."""
    CAUGHT = "caught"
    """Shut out, and its past answers are void."""


class MachineInfo(Reply):
    name: str
    version: str
    devices: list[DeviceInfo]
    last_seen: datetime
    online: bool


class Account(Reply):
    id: int
    name: str
    role: Role
    status: Status
    invited: bool = Field(description="False for an account from open sign-up.")
    trusted: bool = Field(description="Its answers may stand alone in jobs with adaptive replication.")
    quota: int = Field(description="Attempts that it may hold at once.")
    valid: int
    invalid: int
    errors: int
    credit: float = Field(description="Millions of windows in its validated answers.")
    machines: list[MachineInfo]


class AccountChange(Message):
    status: Status


class Join(Message):
    name: Name
    code: Name | None = Field(None, description="An invitation code; not needed if sign-up is open.")


class NewToken(Message):
    label: Line = ""


class Secret(Reply):
    """Shown once: the coordinator keeps only its hash."""

    id: int
    secret: str


class TokenInfo(Reply):
    id: int
    account: str
    label: str
    created: datetime


class SignInLink(Reply):
    path: str = Field(description="Append it to the coordinator's address. It works once.")


class NewInvitation(Message):
    note: Line = ""
    uses: int = Field(1, ge=1, le=100_000)
    days: float = Field(14, gt=0, le=3650)


class Invitation(Reply):
    id: int
    note: str
    uses_left: int
    expires: datetime


class Policy(Message):
    """What the admin may change while the coordinator runs."""

    open_sign_up: bool = Field(False, description="Anyone who can reach the coordinator may join.")
    monthly_gb: float | None = Field(None, ge=0, le=1e9, description="Footage sent to volunteers in a UTC month.")
    mbit_per_s: float | None = Field(None, ge=0.01, le=1e6, description="The rate at which it is sent, in all.")
    max_upload_gb: float = Field(64, gt=0, le=1e5, description="The largest file that a researcher may upload.")


class LogEntry(Reply):
    id: int
    time: datetime
    actor: str
    action: str
    detail: str


def show_credit(points: float) -> str:
    """A first unit earns a few thousandths."""
    return f"{points:,.3f}" if 0 < points < 1 else f"{points:,.1f}"
