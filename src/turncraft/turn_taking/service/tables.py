"""The database schema. Each change needs a revision in `migrations/versions`."""

from sqlalchemy import (
    BigInteger,
    Column,
    ForeignKey,
    Integer,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

# The prefix lets the tables share a database with a platform's own.
VERSION_TABLE = "turncraft_version"
METADATA = MetaData()

POLICIES = Table(
    "turncraft_policies",
    METADATA,
    Column("id", Text, primary_key=True),
    Column("content", Text, nullable=False),
)

SESSIONS = Table(
    "turncraft_sessions",
    METADATA,
    Column("name", Text, primary_key=True),
    # Incremented by each update, for optimistic concurrency control.
    Column("version", Integer, nullable=False),
    Column("policy_id", Text, ForeignKey(POLICIES.c.id), nullable=False),
    # The seed to use if the client gives none.
    Column("default_seed", BigInteger, nullable=False),
    # JSON: the arguments of the start request. Null if another request started the session.
    Column("options", Text),
    # JSON: the result of `Tutor.to_dict`. Null once the session has ended.
    Column("state", Text),
)

# One row for each applied request. It is both the log and the record that detects a retry.
REQUESTS = Table(
    "turncraft_requests",
    METADATA,
    # SQLite generates a key only for the type INTEGER, which has 64 bits there.
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("session", Text, ForeignKey(SESSIONS.c.name), nullable=False),
    Column("digest", Text, nullable=False),
    Column("response", Text, nullable=False),
    Column("log_rows", Text, nullable=False),
    UniqueConstraint("session", "digest"),
)
