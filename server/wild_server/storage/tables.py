"""The schema. A change here needs a migration; a test checks that the two agree. Times are Unix seconds."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlalchemy import CheckConstraint, Column, ForeignKey, Index, Table, UniqueConstraint

from wild_shared.protocol.jobs import AttemptState, Audience, JobState, Replication, UnitState, Verdict
from wild_shared.protocol.labelling import Shelf
from wild_shared.protocol.people import Role, Status
from wild_shared.season.recordings import State

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


class TokenKind(StrEnum):
    API = "api"
    LINK = "link"
    """Signs a browser in, once."""
    SESSION = "session"


def _id() -> Column[int]:
    return Column("id", sa.Integer, primary_key=True)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _count(name: str) -> Column[int]:
    return _required(name, sa.BigInteger, server_default="0")


def _flag(name: str) -> Column[bool]:
    return _required(name, sa.Boolean, server_default=sa.false())


def _choice(name: str, kind: type[StrEnum], *, nullable: bool = False) -> Column[Any]:
    values = sa.Enum(kind, native_enum=False, length=16, values_callable=lambda members: [m.value for m in members])
    return Column(name, values, nullable=nullable)


def _part_of(name: str, target: str, **options: Any) -> Column[Any]:
    """A reference whose row goes when its target does."""
    return Column(name, ForeignKey(target, ondelete="CASCADE"), nullable=False, **options)


def _refers(name: str, target: str, **options: Any) -> Column[Any]:
    """A reference that keeps its target from being deleted."""
    return Column(name, ForeignKey(target), nullable=False, **options)


def _partial(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    return Index(name, *columns, unique=unique, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _progress() -> list[Column[int]]:
    return [_count(name) for name in ("units", "validated", "failed", "frames", "frames_validated", "revision")]


_HASH = sa.String(64)

accounts = Table(
    "accounts",
    metadata,
    _id(),
    _required("name", sa.Text, unique=True),
    _choice("role", Role),
    _choice("status", Status),
    _required("invited", sa.Boolean),
    _required("created", sa.Double),
    # The fields of `scheduling.standing.Standing`.
    _required("quota", sa.Integer),
    *map(_count, ("streak", "failures", "valid", "invalid", "errors", "windows")),
    _required("rests_until", sa.Double, server_default="0"),
    _flag("audited"),
    CheckConstraint("quota >= 1 AND valid >= 0 AND windows >= 0", name="ck_accounts_standing"),
)

tokens = Table(
    "tokens",
    metadata,
    _id(),
    _part_of("account_id", "accounts.id", index=True),
    _required("digest", _HASH, unique=True),
    _choice("kind", TokenKind),
    _required("label", sa.Text),
    _required("created", sa.Double),
    Column("expires", sa.Double),
    Column("parent_id", ForeignKey("tokens.id", ondelete="CASCADE"), index=True),  # revoked with the token that made it
    sqlite_autoincrement=True,
)

invitations = Table(
    "invitations",
    metadata,
    _id(),
    _required("digest", _HASH, unique=True),
    _required("note", sa.Text),
    _required("uses_left", sa.Integer),
    _required("expires", sa.Double),
    CheckConstraint("uses_left >= 0", name="ck_invitations_uses"),
    sqlite_autoincrement=True,
)

machines = Table(
    "machines",
    metadata,
    _id(),
    _part_of("account_id", "accounts.id"),
    _required("key", sa.Text),
    _required("name", sa.Text),
    _required("version", sa.Text),
    _required("devices", sa.JSON),
    _required("last_seen", sa.Double, index=True),
    UniqueConstraint("account_id", "key"),
)

policy = Table(
    "policy", metadata, _id(), _required("content", sa.JSON), CheckConstraint("id = 1", name="ck_policy_one")
)

# Facts about the deployment as a whole, such as which store holds its files.
deployment = Table("deployment", metadata, Column("name", sa.Text, primary_key=True), _required("value", sa.Text))

traffic = Table("traffic", metadata, Column("month", sa.String(7), primary_key=True), _count("sent"))

log = Table(
    "log",
    metadata,
    _id(),
    _required("time", sa.Double),
    *(_required(name, sa.Text) for name in ("actor", "action", "detail")),
)

files = Table("files", metadata, Column("sha256", _HASH, primary_key=True), _required("size", sa.BigInteger))

# Who has shown that they have a file, by sending all of it.
holdings = Table(
    "holdings",
    metadata,
    _part_of("account_id", "accounts.id", primary_key=True),
    _refers("sha256", "files.sha256", primary_key=True, index=True),
    _required("touched", sa.Double),
)

videos = Table(
    "videos",
    metadata,
    _part_of("sha256", "files.sha256", primary_key=True),
    _refers("index_file", "files.sha256", index=True),
)

jobs = Table(
    "jobs",
    metadata,
    _id(),
    _refers("owner_id", "accounts.id"),
    Column("request", _HASH),  # the same request gives the same job, until it is cancelled
    _required("name", sa.Text),
    _required("kind", sa.String(16), server_default="scan"),
    _choice("state", JobState),
    _choice("audience", Audience),
    _choice("replication", Replication),
    _required("priority", sa.Integer, server_default="0"),
    Column("model_file", ForeignKey("files.sha256"), index=True),
    Column("network_file", ForeignKey("files.sha256"), index=True),
    Column("checkpoint_file", ForeignKey("files.sha256"), index=True),  # an order's, as is `frames_done`
    _required("analysis", sa.JSON),
    _required("settings", sa.JSON),
    _required("arithmetic", sa.Integer),
    _required("created", sa.Double),
    Column("finished", sa.Double),
    Column("changed", sa.Double),
    *_progress(),
    *map(_count, ("videos", "reopened", "corrected", "frames_done")),
    UniqueConstraint("owner_id", "request"),
    Index("ix_jobs_state", "state"),
    CheckConstraint("validated >= 0 AND failed >= 0 AND validated + failed <= units", name="ck_jobs_progress"),
    sqlite_autoincrement=True,
)

shares = Table(
    "shares",
    metadata,
    _part_of("job_id", "jobs.id", primary_key=True),
    _part_of("account_id", "accounts.id", primary_key=True),
)

NEVER_MERGED = 2**62
"""The `merged` of an order's videos, whose outputs are delivered whole."""

job_videos = Table(
    "job_videos",
    metadata,
    _id(),
    _part_of("job_id", "jobs.id"),
    _required("name", sa.Text),
    _refers("video_file", "files.sha256", index=True),
    Column("problem", sa.Text),
    *_progress(),
    _required("merged", sa.BigInteger, server_default="-1"),  # the revision that `outputs` show
    UniqueConstraint("job_id", "name"),
    Index("ix_job_videos_in_order", "job_id", "id"),
    _partial("ix_job_videos_unmerged", "id", where="merged < revision AND validated + failed = units AND units > 0"),
    sqlite_autoincrement=True,
)

outputs = Table(
    "outputs",
    metadata,
    _part_of("job_video_id", "job_videos.id", primary_key=True),
    Column("name", sa.Text, primary_key=True),
    _refers("file", "files.sha256", index=True),
)

units = Table(
    "units",
    metadata,
    _id(),
    _part_of("job_id", "jobs.id", index=True),
    _part_of("job_video_id", "job_videos.id", index=True),
    _required("span", sa.JSON),
    *map(_count, ("rows", "size", "windows")),
    _count("round"),  # a retry or a wider cut asks anew; only attempts of the present round are judged
    _flag("audit"),
    Column("slice_file", _HASH),
    # What `scheduling.settling` last made of its attempts.
    _choice("state", UnitState),
    Column("accepted", _HASH),  # kept while reopened, to tell whether the answer changes
    _required("wanted", sa.Integer),
    _flag("house_wanted"),
    _count("answers"),
    Column("vendor", sa.Text),  # of its first copy
    Index("ix_units_state", "job_id", "state", "id"),
    _partial("ix_units_wanted", "job_id", "id", where="wanted > 0"),
    _partial("ix_units_half_done", "job_id", "id", where="wanted > 0 AND answers > 0"),
    _partial("ix_units_house_wanted", "id", where="house_wanted"),
    _partial("ix_units_sliced", "slice_file", where="slice_file IS NOT NULL"),
    CheckConstraint("state != 'validated' OR accepted IS NOT NULL", name="ck_units_accepted"),
    CheckConstraint("wanted = 0 OR (wanted > 0 AND state = 'open')", name="ck_units_wanted"),
    sqlite_autoincrement=True,
)

attempts = Table(
    "attempts",
    metadata,
    # Time and chance: an id is not used again even after a restore, so an old answer cannot land on a new question.
    Column("id", sa.String(24), primary_key=True),
    _part_of("unit_id", "units.id", index=True),
    _required("round", sa.Integer),
    _refers("account_id", "accounts.id"),
    _refers("machine_id", "machines.id"),
    _required("house", sa.Boolean),
    _required("vendor", sa.Text),
    _choice("state", AttemptState),
    _choice("verdict", Verdict, nullable=True),
    Column("fingerprint", _HASH),
    *map(_flag, ("mismatch", "alone", "overdue")),
    _count("downloads"),  # bytes asked for
    Column("error", sa.Text),
    _required("leased", sa.Double),
    _required("expires", sa.Double),
    Column("ended", sa.Double),
    Index("ix_attempts_account", "account_id", "state", "verdict"),
    _partial("ix_attempts_live", "expires", where="state = 'leased'"),
    _partial(
        "ix_attempts_one_voice",
        *("unit_id", "round", "account_id"),
        where="state = 'leased' OR (state = 'answered' AND NOT house)",
        unique=True,
    ),
    CheckConstraint("(state = 'answered') = (fingerprint IS NOT NULL)", name="ck_attempts_fingerprint"),
    CheckConstraint("(state = 'answered') = (verdict IS NOT NULL)", name="ck_attempts_verdict"),
)

# Each different result once. It is in the database so that it is durable with the attempt that brought it.
answers = Table(
    "answers",
    metadata,
    _part_of("unit_id", "units.id", primary_key=True),
    Column("fingerprint", _HASH, primary_key=True),
    _required("content", sa.LargeBinary),
)

# An account's library. The video's facts are those of `Video`, and `drawing` is a `Drawing`.
entries = Table(
    "entries",
    metadata,
    _id(),
    _part_of("account_id", "accounts.id"),
    _refers("sha256", "files.sha256", index=True),
    _choice("shelf", Shelf),
    _required("name", sa.Text),
    _required("created", sa.Double),
    *(Column(name, sa.Integer) for name in ("width", "height", "frames")),
    Column("duration_s", sa.Double),
    _required("drawing", sa.JSON),
    _count("revision"),
    UniqueConstraint("account_id", "sha256"),
    UniqueConstraint("account_id", "name"),
    sqlite_autoincrement=True,
)

corrections = Table(
    "corrections",
    metadata,
    _id(),
    _part_of("entry_id", "entries.id", index=True),
    _required("reviewer", sa.Text),
    _required("created", sa.Double),
    _required("marks", sa.JSON),
    sqlite_autoincrement=True,
)

# The answers of blind review.
checks = Table(
    "checks",
    metadata,
    _part_of("entry_id", "entries.id", primary_key=True),
    Column("frame", sa.Integer, primary_key=True),
    _choice("state", State),
)

# Frames validated in all jobs, and how many of them since the row before.
pulses = Table("pulses", metadata, _id(), _required("time", sa.Double), *map(_count, ("frames", "gained")))

# A query uses a partial index only if it repeats the index's condition, with no parameter in it.
WANTED = sa.text("units.wanted > 0")
HALF_DONE = sa.text("units.wanted > 0 AND units.answers > 0")
HOUSE_WANTED = sa.text("units.house_wanted")
LIVE = sa.text("attempts.state = 'leased'")
UNMERGED = sa.text("merged < revision AND validated + failed = units AND units > 0")
