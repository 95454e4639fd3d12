"""Create the tables of policies, sessions and requests."""

from alembic import op
from sqlalchemy import BigInteger, Column, ForeignKey, Integer, Text, UniqueConstraint

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "turncraft_policies",
        Column("id", Text, primary_key=True),
        Column("content", Text, nullable=False),
    )
    op.create_table(
        "turncraft_sessions",
        Column("name", Text, primary_key=True),
        Column("version", Integer, nullable=False),
        Column("policy_id", Text, ForeignKey("turncraft_policies.id"), nullable=False),
        Column("default_seed", BigInteger, nullable=False),
        Column("options", Text),
        Column("state", Text),
    )
    op.create_table(
        "turncraft_requests",
        Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
        Column("session", Text, ForeignKey("turncraft_sessions.name"), nullable=False),
        Column("digest", Text, nullable=False),
        Column("response", Text, nullable=False),
        Column("log_rows", Text, nullable=False),
        UniqueConstraint("session", "digest"),
    )
