"""Record where the files are kept, and suit PostgreSQL's storage to a queue."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.create_table(
        "deployment",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("name", name=op.f("pk_deployment")),
    )
    op.drop_index("ix_job_videos_job_id", "job_videos")
    op.create_index("ix_job_videos_in_order", "job_videos", ["job_id", "id"])
    if op.get_bind().dialect.name != "postgresql":
        return
    op.execute("ALTER TABLE answers ALTER content SET STORAGE EXTERNAL")  # PostgreSQL compresses too slowly
    for table in ("units", "attempts"):  # dead rows gather at the head of the queue, however long it is
        op.execute(f"ALTER TABLE {table} SET (autovacuum_vacuum_scale_factor = 0.02)")
