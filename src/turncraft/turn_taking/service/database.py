"""Connects to SQLite or PostgreSQL, and migrates the schema. Only this file knows the dialects."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from sqlite3 import Connection as SQLiteConnection

from sqlalchemy import URL, Connection, Engine, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, DBAPIError
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.migration import MigrationContext
lazy from alembic.script import ScriptDirectory

from turncraft.errors import DISK_FULL_MESSAGE, InputError
from turncraft.turn_taking.service.tables import VERSION_TABLE

TIMEOUT_SECONDS = 10
# Connections per process. SQLite has one writer, so more would only poll for its lock.
POOL_SIZES = {"sqlite": 1, "postgresql": 8}
_POSTGRESQL_DEFAULTS = {
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "tcp_user_timeout": str(1000 * TIMEOUT_SECONDS),
}
# An arbitrary key for PostgreSQL's advisory lock.
_MIGRATION_LOCK_KEY = 0x7475726E


def parse_database_url(database: str) -> URL:
    """Return the URL of `database`, which is an SQLite file's path, or a URL."""
    if "://" not in database:
        return URL.create("sqlite", database=str(Path(database).expanduser().absolute()))
    try:
        url = make_url(database)
    except ArgumentError, ValueError:
        url = URL.create("invalid")
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg", query=_POSTGRESQL_DEFAULTS | {**url.query})
    if url.get_backend_name() == "sqlite" and url.database:
        return parse_database_url(url.database)
    # The value may contain a password, so the message omits it.
    raise InputError(
        "--database must be an SQLite file's path, or a URL such as postgresql://user@host/name."
    )


def create_database_engine(database: str, syncs_commits: bool = True) -> Engine:
    """Return a connection pool for `database`. It connects on first use, and after a disconnect.

    Without `syncs_commits`, an SQLite commit survives a killed process but not a power failure.
    """
    url = parse_database_url(database)
    pool_size = POOL_SIZES[url.get_backend_name()]
    options = {"pool_size": pool_size, "max_overflow": 0, "hide_parameters": True}
    if url.get_backend_name() == "postgresql":
        try:
            return create_engine(
                url, pool_pre_ping=True, isolation_level="READ COMMITTED", **options
            )
        except ModuleNotFoundError:
            raise InputError('PostgreSQL needs the server extra: pip install ".[server]"') from None
    engine = create_engine(url, connect_args={"timeout": TIMEOUT_SECONDS}, **options)

    @event.listens_for(engine, "connect")
    def set_synchronous_mode(connection: SQLiteConnection, _: object) -> None:
        connection.execute(f"PRAGMA synchronous = {'FULL' if syncs_commits else 'NORMAL'}")

    return engine


@contextmanager
def open_database(database: str, syncs_commits: bool = True) -> Iterator[Engine]:
    """Yield an engine for a command, and raise a database error in the block as `InputError`."""
    engine = create_database_engine(database, syncs_commits)
    try:
        yield engine
    except DBAPIError as error:
        if _get_sqlite_error_name(error) == "SQLITE_FULL":
            raise InputError(DISK_FULL_MESSAGE) from None
        name = format_database_name(engine)
        raise InputError(f"The database {name} cannot be used: {describe_error(error)}.") from None
    finally:
        engine.dispose()


def format_database_name(engine: Engine) -> str:
    """Return the path or URL of the database, without a password."""
    if engine.dialect.name == "sqlite":
        return str(engine.url.database)
    return engine.url.set(drivername="postgresql", query={}).render_as_string()


def describe_error(error: Exception) -> str:
    """Return the first line of the driver's message, which quotes no row."""
    return str(getattr(error, "orig", error)).partition("\n")[0] or type(error).__name__


def upgrade_schema(engine: Engine) -> None:
    """Create or migrate the tables in one transaction. Several processes may call it at once."""
    with engine.connect() as connection:
        if engine.dialect.name == "sqlite":
            _enable_write_ahead_log(connection)
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK_KEY})")
        read_schema_revision(connection)
        command.upgrade(_create_alembic_config(connection), "head")
        connection.commit()


def _enable_write_ahead_log(connection: Connection) -> None:
    """Let an export read while the service writes. The setting persists in the file."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    # SQLite's busy timeout does not apply to this statement.
    while True:
        try:
            connection.exec_driver_sql("PRAGMA journal_mode = WAL").close()
            return
        except DBAPIError as error:
            if _get_sqlite_error_name(error) != "SQLITE_BUSY" or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def _get_sqlite_error_name(error: DBAPIError) -> str | None:
    return getattr(error.orig, "sqlite_errorname", None)


def read_schema_revision(connection: Connection) -> str | None:
    """Return the schema's revision, or None if it has none. Raise `InputError` if it is too new."""
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    revision = context.get_current_revision()
    scripts = ScriptDirectory.from_config(_create_alembic_config(connection)).walk_revisions()
    if revision not in (None, *(script.revision for script in scripts)):
        raise InputError(
            f"The database {format_database_name(connection.engine)} has schema revision "
            f"{revision}, which a newer turncraft wrote. Upgrade turncraft."
        )
    return revision


def _create_alembic_config(connection: Connection) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__package__}:migrations")
    return config
